#include <array>
#include <cerrno>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/core/files_in_use.h>
#include <etlens/core/system.h>

namespace etlens {
namespace {

[[noreturn]] void fail_to_read(const std::string& path) {
  throw Error(format("cannot read it: {}", std::strerror(errno)),
              "Check the path and its permissions", path);
}

struct Unmapper {
  size_t size;

  void operator()(void* start) const {
    remove_mapping(start);
    munmap(start, size);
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

}  // namespace

File open_file(const std::string& path) {
  const auto close = [](std::FILE* stream) { std::fclose(stream); };
  const std::unique_ptr<std::FILE, decltype(close)> stream(std::fopen(path.c_str(), "rb"), close);
  struct stat status {};
  if (!stream || fstat(fileno(stream.get()), &status) != 0) fail_to_read(path);
  if (!S_ISREG(status.st_mode)) return {path, read_to_end(stream.get(), path)};

  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {path, {}};
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(stream.get()), 0);
  if (address == MAP_FAILED) fail_to_read(path);
  const std::shared_ptr<void> mapping(address, Unmapper{size});
  add_mapping(address, size, path);
  return {path, Bytes(address, size, mapping)};
}

void release_pages(const Bytes& bytes) {
  constexpr size_t kWorthACall = 1 << 16;
  if (bytes.size() < kWorthACall || std::get_deleter<Unmapper>(bytes.owner()) == nullptr) return;
  static const auto kPageSize = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % kPageSize;
  discard_pages(bytes.data() - into_page, bytes.size() + into_page);
}

}  // namespace etlens
