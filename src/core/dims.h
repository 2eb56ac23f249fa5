// Sizes, strides and dimension orders.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace etlens {

/// One integer per dimension. It lives inline, so reshaping a tensor never allocates.
class Dims {
 public:
  static constexpr size_t kMaxRank = 16;  // The same as in ExecuTorch's runtime.

  Dims() = default;
  Dims(std::initializer_list<int64_t> items) : Dims(of(items)) {}

  template <class Range>
  static Dims of(const Range& items) {
    Dims dims;
    for (const auto item : items) dims.push_back(item);
    return dims;
  }

  static Dims filled(size_t rank, int64_t item) {
    Dims dims;
    while (dims.size() < rank) dims.push_back(item);
    return dims;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* begin() { return items_.data(); }
  int64_t* end() { return begin() + size_; }
  const int64_t* begin() const { return items_.data(); }
  const int64_t* end() const { return begin() + size_; }
  int64_t& operator[](size_t index) { return items_[index]; }
  int64_t operator[](size_t index) const { return items_[index]; }
  int64_t& back() { return items_[size_ - 1]; }
  int64_t back() const { return items_[size_ - 1]; }

  /// Throws beyond kMaxRank.
  void push_back(int64_t item) {
    if (size_ == kMaxRank) fail_on_rank();
    items_[size_++] = item;
  }

  void insert(size_t index, int64_t item) {
    push_back(item);
    std::rotate(begin() + index, end() - 1, end());
  }

  void erase(size_t index) {
    std::copy(begin() + index + 1, end(), begin() + index);
    --size_;
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  [[noreturn]] static void fail_on_rank();

  std::array<int64_t, kMaxRank> items_{};
  size_t size_ = 0;
};

/// "[2, 3]".
std::string to_string(const Dims& dims);

/// The product of `sizes`. Throws if one is negative, or if no memory could hold that many.
int64_t element_count(const Dims& sizes);

/// The index of the element at `position` in row-major order.
Dims index_at(int64_t position, const Dims& sizes);

/// 0, 1, ... rank - 1: the dimension order of a contiguous tensor.
Dims identity_order(size_t rank);
bool is_dim_order(const Dims& order, size_t rank);

/// Strides, in elements, of a dense tensor whose dimensions lie in `order`, outermost first.
Dims dense_strides(const Dims& sizes, const Dims& order);
Dims contiguous_strides(const Dims& sizes);

}  // namespace etlens
