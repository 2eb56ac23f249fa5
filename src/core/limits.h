// Bounds on what a file can make etlens do, far above real models. docs/limits.md lists them.
#pragma once

#include <cstdint>
#include <string_view>

namespace etlens {

constexpr uint64_t kMebibyte = uint64_t{1} << 20;
constexpr uint64_t kGibibyte = uint64_t{1} << 30;

/// The most bytes in one tensor, arena or other block of memory. The environment variable
/// ETLENS_MAX_BLOCK_BYTES sets it; it is read once.
uint64_t largest_block();

/// Throws if `size` is above that.
void require_within_largest_block(uint64_t size);

/// Counts the bytes that a reader copies out of a file, and throws once they pass a limit. A file
/// may refer to one of its parts many times over, so a small one could otherwise fill all memory.
class ExpansionLimit {
 public:
  /// `what` is plural, like "its names and lists", and must outlive this.
  ExpansionLimit(uint64_t bytes, std::string_view what) : limit_(bytes), what_(what) {}

  /// For copies out of a file of that size.
  static ExpansionLimit for_copies(uint64_t file_size, std::string_view what) {
    return {64 * kMebibyte + 16 * file_size, what};
  }

  void count(uint64_t bytes) {
    if (bytes > limit_ - counted_) refuse();
    counted_ += bytes;
  }

 private:
  [[noreturn]] void refuse() const;

  uint64_t limit_;
  uint64_t counted_ = 0;
  std::string_view what_;
};

}  // namespace etlens
