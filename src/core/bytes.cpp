#include <cstdlib>

#include <etlens/core/bytes.h>
#include <etlens/core/error.h>
#include <etlens/core/limits.h>

namespace etlens {

uint64_t checked_add(uint64_t a, uint64_t b) {
  uint64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size {} + {} is impossibly large", a, b);
  return sum;
}

uint64_t checked_multiply(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "the size {} x {} is impossibly large", a, b);
  return product;
}

std::shared_ptr<std::byte> allocate_zeroed(size_t size) {
  constexpr size_t kCacheLine = 64;
  require_within_largest_block(size);
  // calloc leaves large blocks untouched, so pages that nobody uses cost nothing. But to clear a
  // block that it reuses, jemalloc hands the pages back, and faulting them in again is slow.
  constexpr size_t kLargeBlock = 8 << 20;
  const bool is_large = size >= kLargeBlock;
  const size_t padded = checked_add(size, kCacheLine);
  void* block = is_large ? std::calloc(padded, 1) : std::malloc(padded);
  if (block == nullptr) fail("there is not enough memory for {}", byte_size(size));
  const std::shared_ptr<void> owner(block, std::free);
  const auto address = reinterpret_cast<uintptr_t>(block);
  std::byte* start = static_cast<std::byte*>(block) + (align_up(address, kCacheLine) - address);
  if (!is_large) std::memset(start, 0, size);
  return {owner, start};
}

Bytes Bytes::copy_of(const void* data, size_t size) {
  const auto copy = allocate_zeroed(size);
  if (size > 0) std::memcpy(copy.get(), data, size);
  return {copy.get(), size, copy};
}

void Bytes::check(uint64_t offset, uint64_t size, std::string_view what) const {
  require(contains(offset, size),
          "truncated or damaged: {} needs {} bytes at offset {}, but there are only {} in all",
          what, size, offset, size_);
}

}  // namespace etlens
