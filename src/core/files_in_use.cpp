#include <atomic>
#include <map>
#include <set>
#include <thread>
#include <vector>

#include <etlens/core/files_in_use.h>
#include <etlens/core/os/files.h>
#include <etlens/core/os/signals.h>

namespace etlens {
namespace {

struct MappedRange {
  size_t size;
  std::string file_name;
};

using MappedRanges = std::map<uintptr_t, MappedRange>;
using UnfinishedPaths = std::set<std::string>;

struct FilesInUse {
  std::atomic_flag is_locked;
  MappedRanges mappings;
  UnfinishedPaths unfinished;

  void lock() {
    while (is_locked.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
  }
};

// Never destroyed, as a mapping or a signal may come after the end of main.
FilesInUse& files_in_use() {
  static auto* const kFiles = new FilesInUse;
  return *kFiles;
}

[[maybe_unused]] const FilesInUse& made_before_any_signal = files_in_use();

// No handler runs on the thread that holds it, and one on another thread waits. That thread may
// have been stopped inside malloc, so nodes are made before locking and freed after.
class LockedFiles {
 public:
  LockedFiles() { files_in_use().lock(); }
  LockedFiles(const LockedFiles&) = delete;
  LockedFiles& operator=(const LockedFiles&) = delete;
  ~LockedFiles() { files_in_use().is_locked.clear(std::memory_order_release); }

  FilesInUse* operator->() const { return &files_in_use(); }

 private:
  os::BlockedSignals blocked_;
};

// Under one lock, so that no signal comes between making the path and listing it.
template <class Create>
bool create_unfinished(const std::string& path, Create create) {
  UnfinishedPaths added{path};
  const LockedFiles files;
  const bool is_made = create();
  if (is_made) files->unfinished.merge(added);
  return is_made;
}

}  // namespace

void add_mapping(const void* start, size_t size, std::string file_name) {
  MappedRanges added;
  added[reinterpret_cast<uintptr_t>(start)] = {size, std::move(file_name)};
  LockedFiles()->mappings.merge(added);
}

void remove_mapping(const void* start) {
  [[maybe_unused]] const auto removed =
      LockedFiles()->mappings.extract(reinterpret_cast<uintptr_t>(start));
}

const char* file_mapped_at(const void* address) {
  const auto place = reinterpret_cast<uintptr_t>(address);
  const LockedFiles files;
  const auto after = files->mappings.upper_bound(place);
  if (after == files->mappings.begin()) return nullptr;
  const auto& [start, range] = *std::prev(after);
  return place - start < range.size ? range.file_name.c_str() : nullptr;
}

int create_unfinished_file(const std::string& path, const std::string& replaced) {
  int descriptor = -1;
  create_unfinished(path, [&] {
    descriptor = os::create_file(path, replaced);
    return descriptor >= 0;
  });
  return descriptor;
}

bool create_unfinished_folder(const std::string& path) {
  return create_unfinished(path, [&] { return os::create_folder(path); });
}

size_t finish_together(std::span<const Renaming> renamings) {
  std::vector<UnfinishedPaths::node_type> finished;
  finished.reserve(renamings.size());
  const LockedFiles files;
  for (const auto& [from, to] : renamings) {
    if (from != to && !os::rename_file(from, to)) break;
    finished.push_back(files->unfinished.extract(from));
  }
  return finished.size();
}

void remove_unfinished(const std::string& path) {
  UnfinishedPaths::node_type removed;
  const LockedFiles files;
  removed = files->unfinished.extract(path);
  if (removed && !os::remove_file(path)) os::remove_folder(path);
}

void remove_all_unfinished() {
  files_in_use().lock();
  const UnfinishedPaths& paths = files_in_use().unfinished;
  for (const std::string& path : paths) os::remove_file(path);
  // Backwards, so that a folder comes after those inside it.
  for (auto path = paths.end(); path != paths.begin();) os::remove_folder(*--path);
}

}  // namespace etlens
