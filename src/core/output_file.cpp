#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/core/os/files.h>
#include <etlens/core/os/processes.h>
#include <etlens/core/os/terminal.h>
#include <etlens/core/output_group.h>
#include <etlens/core/progress.h>

namespace etlens {
namespace {

namespace fs = std::filesystem;

thread_local OutputGroup* current_group = nullptr;
ReplacementCheck replacement_check = nullptr;
std::atomic<bool> has_opened_standard_output = false;

[[noreturn]] void fail_to_write_to(const std::string& path) {
  if (errno == EFAULT) {  // The bytes to write were those of a mapped file.
    throw Error("an input was cut short while this was being written",
                "Wait until nothing is writing to the inputs, and try again", path);
  }
  const int cause = errno;
  throw Error(format("cannot write it: {}", std::strerror(cause)),
              os::lacks_room(cause) ? "Make room, or write to another disk"
                                    : "Check that its folder exists, and that both are writable",
              path);
}

// For /dev/fd/3, say.
std::optional<int64_t> descriptor_named(const fs::path& path) {
  const std::optional<int64_t> number = parse_integer(path.filename().string());
  if (!number) return std::nullopt;
  std::error_code problem;
  const fs::path folder = fs::canonical(path.parent_path(), problem);
  return !problem && folder == fs::canonical("/dev/fd", problem) ? number : std::nullopt;
}

// Follows symbolic links, also to a file that does not exist yet.
std::string link_target(const std::string& path) {
  constexpr int kMostLinks = 40;
  fs::path target = path;
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(target, is_no_link);
    if (is_no_link || descriptor_named(target)) return target.string();
    target = target.parent_path() / next;
  }
  errno = ELOOP;
  fail_to_write_to(path);
}

// The name is short, as the target's may be the longest allowed.
os::Stream create_beside(const std::string& target, std::string& created_path) {
  static std::atomic<uint64_t> count = 0;
  while (true) {
    const std::string name = format("etlens-{}-{}.partial", os::process_id(), count++);
    std::string path = fs::path(target).replace_filename(name).string();
    const int descriptor = create_unfinished_file(path, target);
    if (descriptor < 0 && errno == EEXIST) continue;
    os::Stream stream = os::adopt_descriptor(descriptor);
    if (stream) {
      created_path = std::move(path);
    } else {
      remove_unfinished(path);
    }
    return stream;
  }
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  constexpr int kStandardOutput = 1;
  const std::string target = link_target(path_);
  const std::optional<int64_t> descriptor = descriptor_named(target);
  const std::optional<os::FileStatus> old = os::status_of(path_);
  os::Stream stream;
  if (descriptor) {
    // To open it anew would lose its position, and with that what `>>` is meant to keep.
    stream = os::share_descriptor(static_cast<int>(*descriptor));
    if (descriptor == kStandardOutput) has_opened_standard_output = true;
  } else if (old ? !old->is_regular : errno != ENOENT || path_.empty()) {
    stream = os::open_to_write(path_);
  } else if (!old || os::may_write(path_)) {
    if (current_group != nullptr) current_group->admit(path_, target);
    stream = create_beside(target, temporary_path_);
  }
  if (!stream) fail_to_write();
  if ((old && old->is_pipe) || os::is_terminal(stream.get())) finish_progress();
  stream_ = stream.release();
}

OutputFile::~OutputFile() {
  if (stream_ != nullptr) std::fclose(stream_);
  if (!temporary_path_.empty()) remove_unfinished(temporary_path_);
}

void OutputFile::write(const void* data, size_t size) {
  constexpr size_t kPieceSize = 1 << 20;
  for (size_t done = 0; done < size; done += kPieceSize) {
    std::string_view piece(static_cast<const char*>(data) + done,
                           std::min(kPieceSize, size - done));
    // Zeros become a hole, so that a sparse input does not fill the disk.
    if (piece.size() == kPieceSize && !temporary_path_.empty() && is_all_zeros(piece) &&
        fseeko(stream_, kPieceSize - 1, SEEK_CUR) == 0) {
      piece.remove_prefix(kPieceSize - 1);
    }
    if (std::fwrite(piece.data(), 1, piece.size(), stream_) != piece.size()) fail_to_write();
  }
}

void OutputFile::close() {
  const bool has_failed = std::ferror(stream_) != 0;
  if (std::fclose(std::exchange(stream_, nullptr)) != 0 || has_failed) fail_to_write();
}

void OutputFile::commit() {
  if (stream_ != nullptr) close();
  if (temporary_path_.empty()) return;
  if (replacement_check != nullptr) replacement_check(path_, temporary_path_);
  OutputGroup group;
  group.outermost_->waiting_.push_back({temporary_path_, link_target(path_)});
  temporary_path_.clear();
  group.commit();
}

void OutputFile::fail_to_write() const { fail_to_write_to(path_); }

void write_file(const std::string& path, std::string_view content) {
  OutputFile file(path);
  file.write(content);
  file.commit();
}

OutputGroup::OutputGroup(ProtectedInputs inputs)
    : outermost_(current_group != nullptr ? current_group : this), inputs_(std::move(inputs)) {
  current_group = outermost_;
}

OutputGroup::~OutputGroup() {
  if (outermost_ == this) current_group = nullptr;
  for (; !waiting_.empty(); waiting_.pop_back()) remove_unfinished(waiting_.back().from);
}

void OutputGroup::make_folder(const std::string& path) {
  fs::path folder;
  for (const fs::path& part : fs::path(path)) {
    folder /= part;
    const std::string name = folder.string();
    // Writing the first file says what is wrong.
    if (create_unfinished_folder(name)) outermost_->waiting_.push_back({name, name});
  }
}

void OutputGroup::admit(const std::string& path, const std::string& target) {
  inputs_.require_none_at(path);
  std::error_code problem;
  std::string full = fs::weakly_canonical(fs::absolute(target, problem), problem).string();
  if (os::kNamesIgnoreCase) full = lower_case(full);
  if (!problem && !targets_.insert(full).second) {
    throw Error("two outputs have the same name", "Give them a file each", path);
  }
}

void OutputGroup::commit() {
  const size_t finished = finish_together(waiting_);
  if (finished < waiting_.size()) fail_to_write_to(waiting_[finished].to);
  waiting_.clear();
}

void check_outputs_with(ReplacementCheck check) { replacement_check = check; }

bool is_standard_output_taken() { return has_opened_standard_output; }

}  // namespace etlens
