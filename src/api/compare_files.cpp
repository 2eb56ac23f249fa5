#include <algorithm>
#include <filesystem>

#include <etlens/api/compare_files.h>
#include <etlens/core/error.h>
#include <etlens/core/optional.h>
#include <etlens/formats/bpte/bpte.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/formats/pt2/pt2_reader.h>

namespace etlens {
namespace {

using FileList = std::vector<const InputFile*>;

// A file of one kind for each of two builds. Either may be null.
struct FilePair {
  const InputFile* reference = nullptr;
  const InputFile* subject = nullptr;
};

bool is_same_path(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code ignored;
  return std::filesystem::equivalent(a, b, ignored);
}

bool share_a_folder(const File& a, const File& b) {
  const auto folder_of = [](const File& file) {
    return std::filesystem::path(file.name).parent_path() / ".";
  };
  return is_same_path(folder_of(a), folder_of(b));
}

// Whether `file` lies with one trace, and not with the other.
bool lies_with(const File& file, const InputFile* trace, const InputFile* other) {
  return share_a_folder(file, trace->file) && !share_a_folder(file, other->file);
}

bool is_named_after(const File& file, const InputFile* one, const InputFile* other) {
  const auto stem = [](const File& each) { return std::filesystem::path(each.name).stem(); };
  return stem(file) == stem(one->file) && stem(file) != stem(other->file);
}

// In a folder, a file gives way to itself if it was also named, and a bundle to a program.
bool gives_way(const InputFile& input, const InputFile& other) {
  if (!input.is_from_folder) return false;
  if (input.kind == FileKind::Bundle && other.kind == FileKind::Program) {
    return share_a_folder(input.file, other.file);
  }
  return !other.is_from_folder && is_same_path(input.file.name, other.file.name);
}

// In the order given. Of more than two, those that were named win.
FileList at_most_two(const InputFiles& files, std::initializer_list<FileKind> kinds) {
  FileList all;
  for (const InputFile& input : files.all()) {
    if (std::find(kinds.begin(), kinds.end(), input.kind) != kinds.end()) all.push_back(&input);
  }
  FileList found;
  FileList named;
  for (const InputFile* input : all) {
    const auto wins = [&](const InputFile* other) { return gives_way(*input, *other); };
    if (std::none_of(all.begin(), all.end(), wins)) found.push_back(input);
    if (!input->is_from_folder) named.push_back(input);
  }
  if (found.size() <= 2) return found;
  if (!named.empty() && named.size() <= 2) return named;
  throw Error(
      format("each is {}, but only two builds can be compared", description_of(*kinds.begin())),
      "Name just those that you mean",
      join(found, ", ", [](const InputFile* input) { return input->file.name; }));
}

// By folder where that tells, and else in order. A lone file is by default the subject's.
FilePair paired(const FileList& found, const FilePair& traces) {
  if (found.empty()) return {};
  const auto [reference, subject] = traces;
  FilePair pair{found.size() == 2 ? found.front() : nullptr, found.back()};
  if (lies_with(pair.subject->file, reference, subject) ||
      (pair.reference != nullptr && lies_with(pair.reference->file, subject, reference))) {
    std::swap(pair.reference, pair.subject);
  }
  return pair;
}

struct TwoBuilds {
  InputFiles reference;
  InputFiles subject;
  const InputFile* bundle = nullptr;  // Its test cases serve both.
};

// `anchors` are two traces, or else two programs.
TwoBuilds split_builds(const InputFiles& files, const FilePair& anchors) {
  const bool is_traced = anchors.subject->kind == FileKind::Trace;
  FilePair records = paired(at_most_two(files, {FileKind::Record}), anchors);
  if (records.subject == nullptr) std::swap(records.reference, records.subject);
  if (records.subject == nullptr && is_traced) files.fail_for_lack_of(FileKind::Record);
  const FilePair programs =
      !is_traced ? anchors
                 : paired(at_most_two(files, {FileKind::Program, FileKind::Bundle}), anchors);
  const FilePair bundles = paired(at_most_two(files, {FileKind::Bundle}), anchors);
  // A program gets every .ptd but those that lie with the other build, or have its name.
  const auto files_of = [&](auto own, auto other) {
    FileList chosen{is_traced ? anchors.*own : nullptr, records.*own, programs.*own};
    for (const InputFile& input : files.all()) {
      if (input.kind != FileKind::Weights || programs.*own == nullptr) continue;
      const bool is_others = lies_with(input.file, anchors.*other, anchors.*own) ||
                             is_named_after(input.file, anchors.*other, anchors.*own);
      if (!is_others) chosen.push_back(&input);
    }
    return files.subset(chosen);
  };
  return {files_of(&FilePair::reference, &FilePair::subject),
          files_of(&FilePair::subject, &FilePair::reference),
          bundles.subject != nullptr ? bundles.subject : bundles.reference};
}

bool is_quantized(const Record& record) {
  bool found = false;
  for (const Record::MethodEntry& method : record.methods()) {
    const Graph& graph = record.shared_graph(method.graph_name)->graph;
    graph.for_each_node([&](const Node& node, const Graph&) {
      found |= node.op.find("quantize") != std::string::npos;
    });
    // Or only weights are narrowed.
    const auto has = [&](const std::vector<Argument>& ports, DType dtype) {
      return std::ranges::any_of(value_names(ports), [&](std::string_view name) {
        return graph.type_of(name) != nullptr && graph.type_of(name)->dtype == dtype;
      });
    };
    found |= has(graph.inputs, DType::Float16) && has(graph.outputs, DType::Float32);
  }
  return found;
}

// The reference and the subject, if two were named, or came with two folders. Beside a program, a
// bundle only adds inputs.
FileList two_programs(const InputFiles& files) {
  FileList found = at_most_two(files, {FileKind::Program});
  if (found.empty()) found = at_most_two(files, {FileKind::Bundle});
  if (found.size() != 2 || found[0]->is_from_folder != found[1]->is_from_folder) return {};
  return found[0]->is_from_folder && share_a_folder(found[0]->file, found[1]->file) ? FileList()
                                                                                    : found;
}

}  // namespace

InputSet read_input_set(const std::string& folder, std::string method) {
  return {folder, read_npy_folder(folder, "input"), read_npy_folder(folder, "expected"),
          std::move(method)};
}

CompareFiles::CompareFiles(const Request& request, Needs needs)
    : files_(request.files, {FileKind::Trace, FileKind::Record, FileKind::Program, FileKind::Bundle,
                             FileKind::Weights, FileKind::Export}) {
  const auto has = [&](FileKind kind) {
    return std::ranges::count(files_.all(), kind, &InputFile::kind) > 0;
  };
  if (request.runs_programs && !has(FileKind::Program) && !has(FileKind::Bundle)) {
    files_.fail_for_lack_of(FileKind::Program);
  }
  if (request.runs_programs && (files_.is_named(FileKind::Trace) || !request.values.empty())) {
    throw Error("--on makes a trace of its own, but one was given", "Leave out one of the two");
  }
  if ((needs == Needs::Outputs || request.runs_programs) && !files_.is_named(FileKind::Trace) &&
      request.values.empty() && (has(FileKind::Program) || has(FileKind::Bundle))) {
    FileList others;
    for (const InputFile& input : files_.all()) {
      if (input.kind != FileKind::Trace) others.push_back(&input);
    }
    files_ = files_.subset(others);
  }
  const FileList traces = at_most_two(files_, {FileKind::Trace});
  const FileList programs =
      traces.empty() && needs != Needs::Anything ? two_programs(files_) : FileList();
  if (!request.values.empty() && request.values.size() != traces.size()) {
    throw Error(format("--values names {} for {}", counted(request.values.size(), "debug buffer"),
                       counted(traces.size(), "trace")),
                "Give it once for each trace, in the same order");
  }
  Warn warn;
  if (needs == Needs::Anything) warn = [&](std::string_view text) { warnings_.emplace_back(text); };
  const auto load = [&](const InputFiles& files, size_t trace) {
    LoadedBuild build = files.load(request.values.empty() ? "" : request.values[trace], warn);
    if (build.trace && build.trace->debug_buffer) files_.protect(build.trace->debug_buffer->name);
    return build;
  };

  std::optional<TwoBuilds> two;
  if (const FileList& pair = programs.empty() ? traces : programs; pair.size() == 2) {
    two = split_builds(files_, {pair[0], pair[1]});
    reference_ = load(two->reference, 0);
    subject_ = load(two->subject, 1);
    if (two->bundle != nullptr) bundle_ = read_bpte(two->bundle->file);
    sources_.reference = reference_.view();
    if (!reference_.record) sources_.reference->record = pointer_to(subject_.record);
    sources_.needs_reference = needs != Needs::Anything;
  } else {
    subject_ = load(files_, 0);
    if (needs != Needs::Anything) {
      if (!subject_.trace && !subject_.program) files_.fail_for_lack_of(FileKind::Trace);
      if (!subject_.record && needs == Needs::Comparison && !subject_.trace &&
          files_.is_named(FileKind::Export)) {
        throw Error("there is no record (ETRecord) to check its operators with",
                    "Pass one, or check the outputs alone with --min-snr",
                    subject_.program->file_name);
      }
      if (!subject_.record && (needs == Needs::Comparison || subject_.trace))
        files_.fail_for_lack_of(FileKind::Record);
    }
    if (const File* file = files_.find(FileKind::Bundle)) bundle_ = read_bpte(*file);
  }
  sources_.subject = subject_.view();
  sources_.bundle = pointer_to(bundle_);
  load_exported(needs);
  builds_.push_back(two ? two->subject : files_);
  if (two) builds_.push_back(two->reference);
  list_used(builds_.front());
  add_calls(request.calls,
            /*reads_later=*/!programs.empty() || (needs == Needs::Outputs && traces.empty()));
}

void CompareFiles::add_calls(const std::vector<GivenCall>& calls, bool reads_later) {
  for (const GivenCall& call : calls) {
    if (call.folder.empty()) {
      sources_.inputs.emplace_back(call.set).method = call.method;
      continue;
    }
    for (const std::string& folder : call_folders(call.folder)) {
      sources_.inputs.push_back(
          reads_later ? InputSet{.name = folder, .method = call.method, .is_unread = true}
                      : read_input_set(folder, call.method));
      files_.protect_test_case(folder);
    }
  }
}

void CompareFiles::list_used(const InputFiles& subject_files) {
  const auto add = [&](const InputFiles& files, FileKind kind) {
    if (const File* file = files.find(kind)) used_.push_back({*file, kind});
  };
  add(subject_files, FileKind::Program);
  if (used_.empty()) add(subject_files, FileKind::Bundle);
  add(subject_files, FileKind::Record);
  if (exported_) add(files_, FileKind::Export);
  std::copy_if(subject_files.all().begin(), subject_files.all().end(), std::back_inserter(used_),
               [](const InputFile& input) { return input.kind == FileKind::Weights; });
  add(subject_files, FileKind::Trace);
  if (subject_.trace && subject_.trace->debug_buffer)
    used_.push_back({*subject_.trace->debug_buffer});
}

// A folder's .pt2 says no more than the record beside it, unless that one is quantized.
void CompareFiles::load_exported(Needs needs) {
  const auto is_beside_record = [&](const InputFile& input) {
    return input.kind == FileKind::Export &&
           share_a_folder(input.file, {subject_.record->file_name()});
  };
  const std::vector<InputFile>& all = files_.all();
  if (needs == Needs::Outputs && !sources_.reference) {
    if (files_.find(FileKind::Export) == nullptr) return;
    sources_.needs_reference = true;
  } else if (!subject_.record && !sources_.reference) {
    // Nothing ties its nodes to instructions, so it serves only when it is alone.
    if (subject_.program || subject_.trace) return;
    if (files_.find(FileKind::Export) == nullptr) files_.fail_for_lack_of(FileKind::Program);
  } else if (files_.is_named(FileKind::Export)) {
    if (sources_.reference) {
      const std::string_view kind = subject_.trace ? "traces" : "programs";
      throw Error(format("it cannot be the reference, since the first of the two {} is", kind),
                  format("Leave out this file, or one of the {}", kind),
                  files_.find(FileKind::Export)->name);
    }
    sources_.needs_reference = needs == Needs::Comparison;
  } else if (sources_.reference || std::none_of(all.begin(), all.end(), is_beside_record) ||
             !is_quantized(*subject_.record)) {
    return;
  }
  const File& file = *files_.find(FileKind::Export);
  sources_.exported = &exported_.emplace(read_pt2(file));
  exported_->file_name = file.name;
}

}  // namespace etlens
