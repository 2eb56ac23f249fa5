#include <array>
#include <cerrno>
#include <cstring>

#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/core/files_in_use.h>
#include <etlens/core/os/files.h>

namespace etlens {
namespace {

[[noreturn]] void fail_to_read(const std::string& path) {
  throw Error(format("cannot read it: {}", std::strerror(errno)),
              "Check the path and its permissions", path);
}

struct Unmapper {
  size_t size;

  void operator()(const std::byte* start) const {
    remove_mapping(start);
    os::unmap_file({start, size});
  }
};

Bytes read_to_end(std::FILE* stream, const std::string& path) {
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), stream)) {
    content.append(chunk.data(), count);
  }
  if (std::ferror(stream) != 0) fail_to_read(path);
  return Bytes::copy_of(content);
}

Bytes contents_of(std::FILE* stream, const std::string& path) {
  const std::optional<os::FileStatus> status = os::status_of(stream);
  if (!status) fail_to_read(path);
  if (!status->is_regular) return read_to_end(stream, path);

  const size_t size = status->size;
  if (size == 0) return {};
  const std::byte* start = os::map_file(stream, size);
  if (start == nullptr) fail_to_read(path);
  const std::shared_ptr<const std::byte> mapping(start, Unmapper{size});
  add_mapping(start, size, path);
  return {start, size, mapping};
}

[[noreturn]] void fail_in_temporary_folder(std::string_view what) {
  const std::string cause = format("cannot make {} in it: {}", what, std::strerror(errno));
  const os::TemporaryFolder folder = os::temporary_folder();
  throw Error(cause, format("Set {} to a folder that you can write to", folder.variable),
              folder.path);
}

}  // namespace

File open_file(const std::string& path) {
  const os::Stream stream = os::open_to_read(path);
  if (!stream) fail_to_read(path);
  return {path, contents_of(stream.get(), path)};
}

void release_pages(const Bytes& bytes) {
  constexpr size_t kWorthACall = 1 << 16;
  if (bytes.size() < kWorthACall || std::get_deleter<Unmapper>(bytes.owner()) == nullptr) return;
  os::discard_pages({bytes.data(), bytes.size()});
}

Bytes map_scratch_file(const std::function<void(OutputFile&)>& write) {
  OutputFile file;
  file.path_ = os::temporary_folder().path;
  file.stream_ = os::create_scratch_file().release();
  if (file.stream_ == nullptr) fail_in_temporary_folder("a file");
  write(file);
  if (std::fflush(file.stream_) != 0) file.fail_to_write();
  return contents_of(file.stream_, file.path_);
}

std::string make_private_folder() {
  const std::optional<std::string> path = os::create_private_folder();
  if (!path) fail_in_temporary_folder("a folder");
  return *path;
}

}  // namespace etlens
