// One call of an operator, as its shape rule and its kernels see it.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include <etlens/core/error.h>
#include <etlens/ops/slot.h>
#include <etlens/ops/workspace.h>

namespace etlens {

/// A number as Python passes it.
using Scalar = std::variant<bool, int64_t, double>;

template <class T>
T scalar_as(const Scalar& scalar);

/// Arguments are numbered as in the operator's signature. They come from a file, so each accessor
/// throws if it finds another kind of value. None of them allocates.
///
/// Tensors are aligned for their dtype and have data, except when only shapes are inferred. They
/// may have any strides, including zero for arguments.
class Call {
 public:
  Call(std::span<Slot* const> arguments, std::span<Slot* const> results, Workspace& workspace)
      : arguments_(arguments), results_(results), workspace_(&workspace) {}

  bool is_none(size_t index) const { return std::holds_alternative<None>(slot(index).content); }
  bool is_tensor(size_t index) const { return std::holds_alternative<Tensor>(slot(index).content); }

  const Tensor& tensor(size_t index) const { return get<Tensor>(slot(index), index, "a tensor"); }
  const Tensor* optional_tensor(size_t index) const {
    return is_none(index) ? nullptr : &tensor(index);
  }

  Scalar scalar(size_t index) const;
  int64_t integer(size_t index) const { return get<int64_t>(slot(index), index, "an integer"); }
  bool flag(size_t index) const { return scalar_as<double>(scalar(index)) != 0; }
  double real(size_t index) const { return scalar_as<double>(scalar(index)); }
  DType dtype(size_t index) const { return dtype_from_code(integer(index)); }

  std::optional<int64_t> optional_integer(size_t index) const {
    return is_none(index) ? std::nullopt : std::optional(integer(index));
  }
  std::optional<double> optional_real(size_t index) const {
    return is_none(index) ? std::nullopt : std::optional(real(index));
  }

  /// None gives the empty text, and the empty list.
  std::string_view text(size_t index) const;
  /// A list of bools is one of zeros and ones.
  std::span<const double> reals(size_t index) const;

  /// A list of at most 16 integers. None gives the empty list, and a lone integer a list of one.
  Dims integers(size_t index) const;

  /// For lists of any length.
  size_t list_size(size_t index) const { return list(index).size(); }
  int64_t integer_item(size_t index, size_t item) const;
  const Tensor& tensor_item(size_t index, size_t item) const;
  const Tensor* optional_tensor_item(size_t index, size_t item) const;

  /// The tensors of a list of results count one by one. An in-place operator's result is its self.
  size_t result_count() const { return results_.size(); }
  const Tensor& result(size_t index = 0) const;

  /// For shape rules. `dtype` is what PyTorch would give; a program's own choice stays, so a kernel
  /// converts to whatever `result(index).dtype` is.
  void shape_result(size_t index, DType dtype, const Dims& sizes) const {
    result_slot(index).resize(dtype, sizes);
  }

  /// For prim ops, which set scalars and make aliases.
  Slot& slot(size_t index) const { return *arguments_[index]; }
  Slot& result_slot(size_t index = 0) const;

  Workspace& workspace() const { return *workspace_; }

 private:
  template <class T>
  static const T& get(const Slot& slot, size_t index, std::string_view wanted) {
    const T* value = std::get_if<T>(&slot.content);
    if (value == nullptr) [[unlikely]] {
      fail_on_kind(slot, index, wanted);
    }
    return *value;
  }

  [[noreturn]] static void fail_on_kind(const Slot& slot, size_t index, std::string_view wanted);
  const Slot::List& list(size_t index) const;
  const Slot& item_slot(size_t index, size_t item) const;

  std::span<Slot* const> arguments_;
  std::span<Slot* const> results_;
  Workspace* workspace_;
};

/// As x86 does it, and so PyTorch there: NaN, and what does not fit, give the least integer.
inline int64_t truncate_to_integer(double number) {
  return number >= -0x1p63 && number < 0x1p63 ? static_cast<int64_t>(number) : INT64_MIN;
}

template <class T>
T scalar_as(const Scalar& scalar) {
  if (const auto* real = std::get_if<double>(&scalar)) {
    if constexpr (std::is_floating_point_v<T>) return static_cast<T>(*real);
    return static_cast<T>(truncate_to_integer(*real));
  }
  const auto* integer = std::get_if<int64_t>(&scalar);
  return static_cast<T>(integer != nullptr ? *integer : int64_t{std::get<bool>(scalar)});
}

}  // namespace etlens
