#include <filesystem>
#include <map>
#include <set>

#include <etlens/api/trace_set.h>
#include <etlens/core/os/files.h>
#include <etlens/core/progress.h>
#include <etlens/trace/labels.h>

namespace etlens {
namespace {

namespace fs = std::filesystem;

// A trace whose start is damaged is known only by its name.
bool has_name_of_trace(const fs::path& path) {
  return path.extension() == ".etdp" || path.extension() == ".etdump";
}

FileKind kind_or_trace(const FileSource& source) {
  const FileKind kind = kind_of(open_source(source));
  const bool is_damaged = kind == FileKind::Unknown && has_name_of_trace(name_of_source(source));
  return is_damaged ? FileKind::Trace : kind;
}

bool is_of_a_build(FileKind kind) {
  return kind == FileKind::Record || kind == FileKind::Program || kind == FileKind::Bundle;
}

struct Listing {
  std::vector<fs::path> files;
  std::vector<fs::path> folders;
};

// Without hidden folders, and the "._" twins that macOS leaves on foreign disks.
Listing listing_of(const fs::path& folder) {
  Listing listing;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem); !problem && entry != fs::directory_iterator();
       entry.increment(problem)) {
    std::error_code ignored;
    const std::string name = entry->path().filename().string();
    if (entry->is_directory(ignored)) {
      if (!name.starts_with('.')) listing.folders.push_back(*entry);
    } else if (!name.starts_with("._") && (entry->is_regular_file(ignored) ||
                                           (has_name_of_trace(name) && !entry->exists(ignored)))) {
      listing.files.push_back(*entry);
    }
  }
  if (problem) {
    throw Error("cannot list it: " + problem.message(), "Check its permissions", folder.string());
  }
  std::ranges::sort(listing.files);
  std::ranges::sort(listing.folders);
  return listing;
}

fs::path folder_around(const FileSource& source) {
  std::error_code ignored;
  return fs::absolute(name_of_source(source), ignored).lexically_normal().parent_path();
}

// Traces that differ only in their times are of about one size, and quickest to read in a row.
void sort_by_size(std::vector<FileSource>& traces) {
  std::map<std::string, uintmax_t> sizes;
  for (const FileSource& trace : traces) {
    std::error_code ignored;
    sizes[name_of_source(trace)] = fs::file_size(name_of_source(trace), ignored);
  }
  std::ranges::stable_sort(traces, {},
                           [&](const FileSource& trace) { return sizes[name_of_source(trace)]; });
}

class TraceFinder {
 public:
  explicit TraceFinder(const std::vector<FileSource>& sources) {
    std::vector<Sorted> named;
    for (const FileSource& source : sources) {
      if (!is_folder(source)) named.push_back({source, kind_or_trace(source)});
    }
    add_named(named);
    names_traces_ = !traces_.empty();
    for (const FileSource& source : sources) {
      if (is_folder(source)) walk(std::get<std::string>(source));
    }
  }

  TraceSet finish() && {
    std::map<fs::path, std::vector<FileSource>> traces_by_build;
    for (FileSource& trace : traces_) traces_by_build[build_of(trace)].push_back(std::move(trace));
    // Files that lie with no trace serve the traces that lie with none, which the empty path keys.
    // So do those of the only build, if traces were named beside its folder.
    const bool is_only_build = names_traces_ && builds_.size() == 1;
    std::vector<FileSource> spare;
    for (const auto& [folder, files] : builds_) {
      if ((is_only_build || !traces_by_build.contains(folder)) && given_folders_.contains(folder))
        spare.insert(spare.end(), files.begin(), files.end());
    }
    builds_[{}] = std::move(spare);
    for (auto& [folder, traces] : traces_by_build) {
      sort_by_size(traces);
      for (FileSource& trace : traces)
        set_.traces.push_back({std::move(trace), set_.builds.size()});
      std::vector<FileSource>& build = set_.builds.emplace_back(for_all_);
      build.insert(build.end(), builds_[folder].begin(), builds_[folder].end());
    }
    return std::move(set_);
  }

 private:
  struct Sorted {
    FileSource source;
    FileKind kind;
  };

  void add_named(const std::vector<Sorted>& named) {
    std::map<FileKind, size_t> counts;
    std::set<std::string> buffers;
    std::set<fs::path> extensions;
    for (const auto& [source, kind] : named) {
      ++counts[kind];
      if (kind != FileKind::Trace) continue;
      buffers.insert(buffer_path_beside(name_of_source(source)));
      extensions.insert(fs::path(name_of_source(source)).extension());
    }
    for (const auto& [source, kind] : named) {
      const std::string& name = name_of_source(source);
      const bool is_unknown = kind == FileKind::Unknown;
      if (kind == FileKind::Trace ||
          (is_unknown && extensions.contains(fs::path(name).extension()))) {
        add_trace(source);
      } else if (is_of_a_build(kind) && counts[kind] > 1) {
        given_folders_.insert(folder_around(source));
        add_to_build(source);
      } else if (!is_unknown || !buffers.contains(name)) {
        for_all_.push_back(source);
        kinds_for_all_.insert(kind);
        set_.inputs.add(name);
      }
    }
  }

  // False for a file that was found before.
  bool is_new(const FileSource& source) {
    const auto* path = std::get_if<std::string>(&source);
    if (path == nullptr) return true;
    // One file may be linked into several folders, and then has the labels of each.
    set_.inputs.add(*path);
    return is_new_place(folder_around(source), fs::path(*path).filename());
  }

  // A folder is the same under any link to it.
  bool is_new_place(const fs::path& folder, const fs::path& name = {}) {
    const std::optional<os::FileStatus> status = os::status_of(folder.string());
    return !status || places_.emplace(status->identity, name).second;
  }

  void add_trace(const FileSource& source) {
    if (is_new(source)) traces_.push_back(source);
    phase_.advance();
  }

  void add_to_build(const FileSource& source) {
    if (is_new(source)) builds_[folder_around(source)].push_back(source);
  }

  void walk(const fs::path& root) {
    given_folders_.insert(folder_around((root / "file").string()));
    for (std::vector<fs::path> waiting{root}; !waiting.empty();) {
      const fs::path folder = std::move(waiting.back());
      waiting.pop_back();
      if (!is_new_place(folder)) continue;
      noting_failure([&] {
        const Listing listing = listing_of(folder);
        waiting.insert(waiting.end(), listing.folders.rbegin(), listing.folders.rend());
        for (const fs::path& file : listing.files)
          noting_failure([&] { add_found(file.generic_string()); });
      });
    }
  }

  void add_found(const std::string& path) {
    const FileKind kind = kind_or_trace(path);
    if (kind == FileKind::Trace) add_trace(path);
    if (is_of_a_build(kind) && !kinds_for_all_.contains(kind)) add_to_build(path);
  }

  template <class Work>
  void noting_failure(Work work) {
    try {
      work();
    } catch (const Error& error) {
      set_.unreadable.push_back(error);
    }
  }

  fs::path build_of(const FileSource& trace) const {
    for (fs::path folder = folder_around(trace);; folder = folder.parent_path()) {
      if (builds_.contains(folder)) return folder;
      if (!folder.has_relative_path()) return {};
    }
  }

  Phase phase_{"finding traces"};
  TraceSet set_;
  std::vector<FileSource> traces_;
  bool names_traces_ = false;
  std::vector<FileSource> for_all_;
  std::set<FileKind> kinds_for_all_;
  std::map<fs::path, std::vector<FileSource>> builds_;  // By folder.
  std::set<fs::path> given_folders_;
  std::set<std::pair<os::FileIdentity, fs::path>> places_;
};

}  // namespace

std::vector<FileSource> TraceSet::files_of(const FoundTrace& trace) const {
  std::vector<FileSource> files = builds[trace.build];
  files.push_back(trace.source);
  return files;
}

std::vector<FileSource> with_pipes_read(std::vector<FileSource> sources) {
  for (FileSource& source : sources) {
    const auto* path = std::get_if<std::string>(&source);
    std::error_code ignored;
    if (path != nullptr && fs::is_other(*path, ignored)) source = open_file(*path);
  }
  return sources;
}

ShallowCount count_shallow(const std::vector<FileSource>& sources) {
  ShallowCount count;
  size_t in_folders = 0;
  const auto add = [&](const FileSource& source, size_t& traces) {
    const FileKind kind = kind_or_trace(source);
    traces += kind == FileKind::Trace ? 1 : 0;
    count.has_other_files |= kind != FileKind::Trace && kind != FileKind::Unknown;
  };
  for (const FileSource& source : sources) {
    if (!is_folder(source)) {
      add(source, count.traces);
      continue;
    }
    const Listing listing = listing_of(std::get<std::string>(source));
    for (const fs::path& folder : listing.folders)
      count.has_labelled_folders |= label_of_folder(folder.filename().string()).has_value();
    for (const fs::path& file : listing.files) {
      try {
        add(file.generic_string(), in_folders);
      } catch (const Error&) {  // Whatever reads the files reports it.
        in_folders += has_name_of_trace(file) ? 1 : 0;
      }
    }
  }
  if (count.traces == 0) count.traces = in_folders;
  return count;
}

TraceSet find_traces(const std::vector<FileSource>& sources) {
  return TraceFinder(sources).finish();
}

}  // namespace etlens
