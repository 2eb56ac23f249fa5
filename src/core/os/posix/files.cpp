#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <sys/mman.h>
#include <sys/stat.h>

#include <etlens/core/os/files.h>
#include <etlens/core/os/posix/descriptor.h>

namespace etlens::os {
namespace {

FileStatus converted(const struct stat& status) {
  return {S_ISREG(status.st_mode),
          S_ISFIFO(status.st_mode),
          static_cast<uint64_t>(status.st_size),
          {status.st_dev, status.st_ino}};
}

Stream stream_on(Descriptor descriptor, const char* mode) {
  Stream stream(descriptor.is_open() ? fdopen(descriptor.number(), mode) : nullptr);
  if (stream) descriptor.release();
  return stream;
}

void copy_owner_and_mode(const struct stat& old, int descriptor) {
  const bool has_group = fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                         fchown(descriptor, static_cast<uid_t>(-1), old.st_gid) == 0;
  fchmod(descriptor, old.st_mode & (S_IRWXU | S_IRWXO | (has_group ? S_IRWXG : 0)));
}

std::string temporary_pattern() {
  return std::filesystem::absolute(temporary_folder().path) / "etlens-XXXXXX";
}

}  // namespace

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? std::optional(converted(status)) : std::nullopt;
}

std::optional<FileStatus> status_of(std::FILE* stream) {
  struct stat status {};
  return fstat(fileno(stream), &status) == 0 ? std::optional(converted(status)) : std::nullopt;
}

bool is_link(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
}

bool may_write(const std::string& path) {
  return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

bool lacks_room(int error) { return error == ENOSPC || error == EDQUOT || error == EFBIG; }

Stream open_to_read(const std::string& path) {
  return stream_on(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), "rb");
}

Stream open_to_write(const std::string& path) {
  return adopt_descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
}

Stream adopt_descriptor(int descriptor) { return stream_on(Descriptor(descriptor), "wb"); }

Stream share_descriptor(int descriptor) {
  return adopt_descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

int create_file(const std::string& path, const std::string& replaced) {
  struct stat old {};
  const bool replaces = stat(replaced.c_str(), &old) == 0;
  Descriptor file(
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666));
  if (replaces && file.is_open()) copy_owner_and_mode(old, file.number());
  return file.release();
}

Stream create_scratch_file() {
  std::string path = temporary_pattern();
  Descriptor file = not_inherited(mkstemp(path.data()));
  if (file.is_open()) remove_file(path);
  return stream_on(std::move(file), "w+b");
}

bool create_folder(const std::string& path) { return mkdir(path.c_str(), 0777) == 0; }

bool rename_file(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

bool remove_file(const std::string& path) { return unlink(path.c_str()) == 0; }
bool remove_folder(const std::string& path) { return rmdir(path.c_str()) == 0; }

TemporaryFolder temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return {chosen != nullptr && *chosen != '\0' ? chosen : "/tmp", "TMPDIR"};
}

std::optional<std::string> create_private_folder() {
  std::string path = temporary_pattern();
  return mkdtemp(path.data()) != nullptr ? std::optional(path) : std::nullopt;
}

const std::byte* map_file(std::FILE* stream, size_t size) {
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(stream), 0);
  return start != MAP_FAILED ? static_cast<const std::byte*>(start) : nullptr;
}

void unmap_file(std::span<const std::byte> mapping) {
  munmap(const_cast<std::byte*>(mapping.data()), mapping.size());
}

// glibc ignores POSIX's form of this advice.
void discard_pages(std::span<const std::byte> part) {
  static const auto kPageSize = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t into_page = reinterpret_cast<uintptr_t>(part.data()) % kPageSize;
  madvise(const_cast<std::byte*>(part.data()) - into_page, part.size() + into_page, MADV_DONTNEED);
}

}  // namespace etlens::os
