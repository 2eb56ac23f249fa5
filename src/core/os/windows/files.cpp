#include <array>
#include <atomic>
#include <fcntl.h>
#include <mutex>
#include <vector>

#include <etlens/core/os/files.h>
#include <etlens/core/os/windows/win32.h>
#include <etlens/core/text.h>

namespace etlens::os {
namespace {

// Shared in every way, so that others may rename or remove it while it is open, as on POSIX.
Handle open_handle(const std::string& path, DWORD access, DWORD disposition, DWORD flags = 0) {
  constexpr DWORD kSharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const std::wstring name = wide(path);
  Handle file = owned(CreateFileW(name.c_str(), access, kSharing, nullptr, disposition, flags, {}));
  std::error_code ignored;
  if (!file && errno == EACCES && std::filesystem::is_directory(name, ignored)) errno = EISDIR;
  return file;
}

int descriptor_of(Handle file) {
  return file ? _open_osfhandle(reinterpret_cast<intptr_t>(file.release()), _O_NOINHERIT) : -1;
}

Stream stream_of(Handle file, const char* mode) {
  return Stream(file ? _fdopen(descriptor_of(std::move(file)), mode) : nullptr);
}

uint64_t joined(DWORD high, DWORD low) { return uint64_t{high} << 32 | low; }

std::optional<FileStatus> status_of_handle(HANDLE file) {
  const DWORD type = GetFileType(file);
  if (type != FILE_TYPE_DISK) return FileStatus{.is_pipe = type == FILE_TYPE_PIPE};
  BY_HANDLE_FILE_INFORMATION facts{};
  if (!succeeded(GetFileInformationByHandle(file, &facts))) return std::nullopt;
  return FileStatus{
      .is_regular = (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0,
      .size = joined(facts.nFileSizeHigh, facts.nFileSizeLow),
      .identity = {facts.dwVolumeSerialNumber, joined(facts.nFileIndexHigh, facts.nFileIndexLow)}};
}

// Calls `create` with new names in the temporary folder, until one is not taken.
template <class Create>
auto create_temporary(Create create) {
  static std::atomic<uint64_t> count = 0;
  while (true) {
    auto made =
        create(format("{}etlens-{}-{}", temporary_folder().path, GetCurrentProcessId(), count++));
    if (made || errno != EEXIST) return made;
  }
}

bool move_file(const std::string& from, const std::string& to) {
  return succeeded(MoveFileExW(wide(from).c_str(), wide(to).c_str(), MOVEFILE_REPLACE_EXISTING));
}

// Files that were replaced while they were mapped. They can go only once they no longer are.
struct ReplacedFiles {
  std::mutex mutex;
  std::vector<std::string> paths;
};

void remove_replaced_files(const std::optional<std::string>& another = std::nullopt) {
  static auto* const kFiles = new ReplacedFiles;  // A mapping may outlive main.
  const std::lock_guard lock(kFiles->mutex);
  std::error_code ignored;
  if (another) kFiles->paths.push_back(std::filesystem::absolute(*another, ignored).string());
  std::erase_if(kFiles->paths, remove_file);
}

}  // namespace

std::optional<FileStatus> status_of(const std::string& path) {
  const Handle file = open_handle(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
  return file ? status_of_handle(file.get()) : std::nullopt;
}

std::optional<FileStatus> status_of(std::FILE* stream) {
  return status_of_handle(handle_of(stream));
}

bool is_link(const std::string& path) {
  const DWORD attributes = GetFileAttributesW(wide(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
}

bool may_write(const std::string& path) {
  constexpr int kWriting = 2;
  return _waccess(wide(path).c_str(), kWriting) == 0;
}

bool lacks_room(int error) { return error == ENOSPC || error == EFBIG; }

Stream open_to_read(const std::string& path) {
  return stream_of(open_handle(path, GENERIC_READ, OPEN_EXISTING), "rb");
}

Stream open_to_write(const std::string& path) {
  return stream_of(open_handle(path, GENERIC_WRITE, OPEN_EXISTING), "wb");
}

Stream adopt_descriptor(int descriptor) {
  return Stream(descriptor >= 0 ? _fdopen(descriptor, "wb") : nullptr);
}

Stream share_descriptor(int descriptor) { return adopt_descriptor(_dup(descriptor)); }

// A new file inherits the permissions of its folder.
int create_file(const std::string& path, const std::string& /*replaced*/) {
  return descriptor_of(open_handle(path, GENERIC_WRITE, CREATE_NEW));
}

Stream create_scratch_file() {
  return create_temporary([](const std::string& path) {
    return stream_of(
        open_handle(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE),
        "w+b");
  });
}

bool create_folder(const std::string& path) {
  return succeeded(CreateDirectoryW(wide(path).c_str(), nullptr));
}

// A mapped file cannot be replaced, but it can step aside.
bool rename_file(const std::string& from, const std::string& to) {
  if (move_file(from, to)) return true;
  const std::string aside = from + ".old";
  if (errno != EACCES || !status_of(to).value_or(FileStatus()).is_regular ||
      !move_file(to, aside)) {
    return false;
  }
  if (!move_file(from, to)) {
    move_file(aside, to);
    return false;
  }
  remove_replaced_files(aside);
  return true;
}

bool remove_file(const std::string& path) { return succeeded(DeleteFileW(wide(path).c_str())); }

bool remove_folder(const std::string& path) {
  return succeeded(RemoveDirectoryW(wide(path).c_str()));
}

TemporaryFolder temporary_folder() {
  std::array<wchar_t, MAX_PATH + 1> path{};
  GetTempPathW(path.size(), path.data());
  return {std::filesystem::path(path.data()).generic_string(), "TMP"};
}

// The temporary folder is already each user's own.
std::optional<std::string> create_private_folder() {
  return create_temporary([](const std::string& path) {
    return create_folder(path) ? std::optional(path) : std::nullopt;
  });
}

const std::byte* map_file(std::FILE* stream, size_t size) {
  const Handle section =
      owned(CreateFileMappingW(handle_of(stream), nullptr, PAGE_READONLY, 0, 0, nullptr));
  if (!section) return nullptr;
  const void* start = MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, size);
  return succeeded(start != nullptr) ? static_cast<const std::byte*>(start) : nullptr;
}

void unmap_file(std::span<const std::byte> mapping) {
  UnmapViewOfFile(mapping.data());
  remove_replaced_files();
}

// To unlock pages that are not locked takes them out of the working set.
void discard_pages(std::span<const std::byte> part) {
  VirtualUnlock(const_cast<std::byte*>(part.data()), part.size());
}

}  // namespace etlens::os
