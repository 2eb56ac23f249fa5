// Input files, which are mapped, and output files, which appear whole or not at all.
#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

#include <etlens/core/bytes.h>

namespace etlens {

/// A file's bytes, and the name by which errors call it.
struct File {
  std::string name;
  Bytes bytes;
};

/// Maps a file, so that only the pages that are used get read. A pipe is read to its end.
File open_file(const std::string& path);

/// Hands back the memory behind a part of a mapped file. The bytes stay readable.
void release_pages(const Bytes& bytes);

/// Writes beside `path`, and takes that name only on `commit`. Until then the old file, if there is
/// one, stays as it was. A device or a pipe is written directly.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(const void* data, size_t size);
  void write(std::string_view text) { write(text.data(), text.size()); }

  /// Throws if any write has failed. After this, `commit` has only to rename the file.
  void close();
  void commit();

 private:
  friend Bytes map_scratch_file(const std::function<void(OutputFile&)>& write);

  OutputFile() = default;
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  std::string temporary_path_;  // Empty when there is nothing to rename or remove.
  std::FILE* stream_ = nullptr;
};

void write_file(const std::string& path, std::string_view content);

/// What `write` writes, kept out of memory in a temporary file that has no name.
Bytes map_scratch_file(const std::function<void(OutputFile&)>& write);

/// A new folder among the temporary files, which only this user can read.
std::string make_private_folder();

}  // namespace etlens
