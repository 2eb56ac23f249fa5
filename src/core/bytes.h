// Checked views of bytes. Every offset and size that comes from a file goes through these.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace etlens {

static_assert(std::endian::native == std::endian::little, "ExecuTorch's files are little-endian");

/// These throw instead of wrapping around.
uint64_t checked_add(uint64_t a, uint64_t b);
uint64_t checked_multiply(uint64_t a, uint64_t b);

/// The least multiple of `alignment` that is at least `size`.
template <class T>
constexpr T align_up(T size, std::type_identity_t<T> alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

/// A T from memory of any alignment.
template <class T>
T load_unaligned(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

/// It asks whether each byte equals the next, which is far faster than a search.
inline bool is_all_zeros(std::string_view bytes) {
  return bytes.empty() || (bytes[0] == 0 && bytes.starts_with(bytes.substr(1)));
}

/// Zeroed memory, aligned to a cache line.
std::shared_ptr<std::byte> allocate_zeroed(size_t size);

/// A read-only range of bytes that keeps its storage alive. Copies and slices share the storage.
class Bytes {
 public:
  Bytes() = default;
  Bytes(const void* data, size_t size, std::shared_ptr<const void> owner)
      : data_(static_cast<const std::byte*>(data)), size_(size), owner_(std::move(owner)) {}

  /// An aligned copy.
  static Bytes copy_of(const void* data, size_t size);
  static Bytes copy_of(std::string_view text) { return copy_of(text.data(), text.size()); }

  const std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const std::shared_ptr<const void>& owner() const { return owner_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_), size_}; }

  bool contains(uint64_t offset, uint64_t size) const {
    return offset <= size_ && size <= size_ - offset;
  }

  bool has_at(uint64_t offset, std::string_view magic) const {
    return contains(offset, magic.size()) && text().substr(offset, magic.size()) == magic;
  }

  /// `what` names the range in the error that is thrown when it does not fit.
  Bytes slice(uint64_t offset, uint64_t size, std::string_view what) const {
    check(offset, size, what);
    return {data_ + offset, static_cast<size_t>(size), owner_};
  }

  template <class T>
  T read(uint64_t offset, std::string_view what) const {
    check(offset, sizeof(T), what);
    return load_unaligned<T>(data_ + offset);
  }

 private:
  void check(uint64_t offset, uint64_t size, std::string_view what) const;

  const std::byte* data_ = nullptr;
  size_t size_ = 0;
  std::shared_ptr<const void> owner_;
};

}  // namespace etlens
