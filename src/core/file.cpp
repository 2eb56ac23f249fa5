#include <array>
#include <cerrno>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/core/progress.h>

namespace etlens {
namespace {

[[noreturn]] void fail_to_read(const std::string& path) {
  throw Error(format("cannot read it: {}", std::strerror(errno)),
              "Check the path and its permissions", path);
}

struct Unmapper {
  size_t size;

  void operator()(void* start) const { munmap(start, size); }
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
  return {path, Bytes(address, size, mapping)};
}

void release_pages(const Bytes& bytes) {
  constexpr size_t kWorthACall = 1 << 16;
  if (bytes.size() < kWorthACall || std::get_deleter<Unmapper>(bytes.owner()) == nullptr) return;
  static const auto kPageSize = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % kPageSize;
  madvise(const_cast<std::byte*>(bytes.data()) - into_page, bytes.size() + into_page,
          MADV_DONTNEED);
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat status {};
  const bool is_special = stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  if (!is_special) temporary_path_ = format("{}.{}.partial", path_, getpid());
  stream_ = std::fopen((is_special ? path_ : temporary_path_).c_str(), "wb");
  if (stream_ == nullptr) fail_to_write();
  if (S_ISFIFO(status.st_mode) || isatty(fileno(stream_)) != 0) finish_progress();
}

OutputFile::~OutputFile() {
  if (stream_ != nullptr) std::fclose(stream_);
  if (!temporary_path_.empty()) std::remove(temporary_path_.c_str());
}

void OutputFile::write(const void* data, size_t size) {
  if (size > 0 && std::fwrite(data, 1, size, stream_) != size) fail_to_write();
}

void OutputFile::close() {
  const bool has_failed = std::ferror(stream_) != 0;
  if (std::fclose(std::exchange(stream_, nullptr)) != 0 || has_failed) fail_to_write();
}

void OutputFile::commit() {
  if (stream_ != nullptr) close();
  if (temporary_path_.empty()) return;
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) fail_to_write();
  temporary_path_.clear();
}

void OutputFile::fail_to_write() const {
  throw Error(format("cannot write it: {}", std::strerror(errno)),
              "Check that its folder exists, is writable and has room", path_);
}

void write_file(const std::string& path, std::string_view content) {
  OutputFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace etlens
