#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fcntl.h>
#include <map>
#include <set>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

#include <etlens/core/files_in_use.h>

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
    while (is_locked.test_and_set(std::memory_order_acquire)) sched_yield();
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
  LockedFiles() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &old_mask_);
    files_in_use().lock();
  }
  LockedFiles(const LockedFiles&) = delete;
  LockedFiles& operator=(const LockedFiles&) = delete;
  ~LockedFiles() {
    files_in_use().is_locked.clear(std::memory_order_release);
    pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  }

  FilesInUse* operator->() const { return &files_in_use(); }

 private:
  sigset_t old_mask_{};
};

template <class Create>
int create_unfinished(const std::string& path, Create create) {
  UnfinishedPaths added{path};
  const LockedFiles files;
  const int result = create();
  if (result >= 0) files->unfinished.merge(added);
  return result;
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

int create_unfinished_file(const std::string& path, mode_t mode) {
  return create_unfinished(
      path, [&] { return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode); });
}

int create_unfinished_folder(const std::string& path) {
  return create_unfinished(path, [&] { return mkdir(path.c_str(), 0777); });
}

size_t finish_together(std::span<const Renaming> renamings) {
  std::vector<UnfinishedPaths::node_type> finished;
  finished.reserve(renamings.size());
  const LockedFiles files;
  for (const auto& [from, to] : renamings) {
    if (from != to && std::rename(from.c_str(), to.c_str()) != 0) break;
    finished.push_back(files->unfinished.extract(from));
  }
  return finished.size();
}

void remove_unfinished(const std::string& path) {
  UnfinishedPaths::node_type removed;
  const LockedFiles files;
  removed = files->unfinished.extract(path);
  if (removed) std::remove(path.c_str());
}

void remove_all_unfinished() {
  files_in_use().lock();
  const UnfinishedPaths& paths = files_in_use().unfinished;
  for (const std::string& path : paths) unlink(path.c_str());
  // Backwards, so that a folder comes after those inside it.
  for (auto path = paths.end(); path != paths.begin();) rmdir((--path)->c_str());
}

}  // namespace etlens
