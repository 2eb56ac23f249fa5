// Files and folders. Paths are UTF-8. A call that fails returns null or false, and sets errno.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace etlens::os {

/// On the system's usual disks.
#if defined(_WIN32) || defined(__APPLE__)
constexpr bool kNamesIgnoreCase = true;
#else
constexpr bool kNamesIgnoreCase = false;
#endif

struct StreamCloser {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};

/// It is binary, and no child inherits it.
using Stream = std::unique_ptr<std::FILE, StreamCloser>;

/// The same under each of a file's names.
using FileIdentity = std::pair<uint64_t, uint64_t>;

struct FileStatus {
  bool is_regular = false;
  bool is_pipe = false;
  uint64_t size = 0;
  FileIdentity identity;
};

std::optional<FileStatus> status_of(const std::string& path);
std::optional<FileStatus> status_of(std::FILE* stream);

/// A symbolic link, or on Windows also a junction. MinGW's std::filesystem sees neither.
bool is_link(const std::string& path);

bool may_write(const std::string& path);

/// Whether a write failed with `error` because a disk or a quota is full.
bool lacks_room(int error);

Stream open_to_read(const std::string& path);

/// For a device or a pipe. It creates nothing.
Stream open_to_write(const std::string& path);

/// Writes to a descriptor, and closes it in the end. Null for a negative one.
Stream adopt_descriptor(int descriptor);

/// Writes where an open descriptor does, at the position that the two share.
Stream share_descriptor(int descriptor);

/// For reading and writing. It goes away however the process ends.
Stream create_scratch_file();

// Where there are signals, the next five take no lock and allocate nothing.

/// Returns a descriptor, or -1 as when `path` exists. If `replaced` exists, the new file gets its
/// owner and permissions, as far as this user and the file system allow.
int create_file(const std::string& path, const std::string& replaced);
bool create_folder(const std::string& path);
bool rename_file(const std::string& from, const std::string& to);
bool remove_file(const std::string& path);
bool remove_folder(const std::string& path);

struct TemporaryFolder {
  std::string path;
  const char* variable;  // Of the environment, by which a user chooses another.
};

TemporaryFolder temporary_folder();

/// A new one in the temporary folder, which only this user can read.
std::optional<std::string> create_private_folder();

/// For reading. The mapping outlives the stream.
const std::byte* map_file(std::FILE* stream, size_t size);
void unmap_file(std::span<const std::byte> mapping);

/// Hands back the memory behind a part of a mapping, which stays readable.
void discard_pages(std::span<const std::byte> part);

}  // namespace etlens::os
