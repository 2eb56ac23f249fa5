// What the operators that make and move elements share.
#pragma once

#include <bitset>

#include <etlens/ops/elements.h>
#include <etlens/ops/operator.h>
#include <etlens/ops/views.h>

namespace etlens::movement {

/// The shape rule for a result like the first argument.
void shape_like_self(const Call& call);

/// The shape rule for a result whose sizes are the first argument.
void shape_from_size(const Call& call);

/// Throws if `dims` names a dimension twice.
std::bitset<Dims::kMaxRank> distinct_dims(const Dims& dims, size_t rank);

/// A tensor of no dimensions as a vector of one, and any other as it is.
Tensor at_least_1d(const Tensor& tensor);

/// The offset of the element at `position` in row-major order. Throws if there is none.
int64_t offset_at(const Tensor& tensor, int64_t position);

/// Sets each element of `to` to that of `from` at the row-major position `source_of(position)`.
template <class SourceOf>
void copy_by_position(const Tensor& to, const Tensor& from, SourceOf source_of) {
  int64_t position = 0;
  for_each_offset<1>({&to}, [&](const auto& at) {
    copy_element(to, at[0], from, offset_at(from, source_of(position++)));
  });
}

/// Sets each element of `to` to that of `from` whose coordinates are `source_of(dim, coordinate)`.
template <class SourceOf>
void copy_by_coordinates(const Tensor& to, const Tensor& from, SourceOf source_of) {
  for_each_index(to.sizes, [&](const Dims& index) {
    int64_t offset = 0;
    for (size_t dim = 0; dim < index.size(); ++dim) {
      const int64_t source = source_of(dim, index[dim]);
      require(source >= 0 && source < from.sizes[dim], "dimension {} has no index {}", dim, source);
      offset += source * from.strides[dim];
    }
    copy_element(to, offset_of(to, index), from, offset);
  });
}

/// The operator that copies the view which `kView` gives.
template <ViewRule kView>
Operator view_operator(std::string name, std::string_view graph_overload,
                       std::string_view signature) {
  const ShapeRule shape = [](const Call& call) {
    const Tensor view = kView(call);
    call.shape_result(0, view.dtype, view.sizes);
  };
  const Kernel kernel = [](const Call& call) { copy_elements(call.result(), kView(call)); };
  return {std::move(name), graph_overload, signature, shape, kernel, nullptr, kView};
}

// Tensors that choose elements of another: indices and masks.

/// These throw for a tensor of another dtype.
void require_indices(const Tensor& tensor);
void require_mask(const Tensor& tensor);

bool is_mask(const Tensor& tensor);

/// For a tensor without data, the most that there can be.
int64_t count_nonzero(const Tensor& tensor);

/// `position` counts the elements of the tensor of indices in row-major order.
[[noreturn]] void fail_on_index(int64_t index, int64_t position, size_t dim, int64_t size);

/// Adds an element of `from` to one of `to`. Integers wrap, and bools are or-ed.
void accumulate_element(const Tensor& to, int64_t to_offset, const Tensor& from,
                        int64_t from_offset);

/// `copy_element` or `accumulate_element`.
using UpdateElement = void (*)(const Tensor&, int64_t, const Tensor&, int64_t);

/// Calls `visit(value, position)` for each element of a tensor of integers, in row-major order.
template <class Visit>
void for_each_integer(const Tensor& tensor, Visit visit) {
  int64_t position = 0;
  for_each_offset<1>({&tensor},
                     [&](const auto& at) { visit(load_integer(tensor, at[0]), position++); });
}

/// Restarts the numbers that rand, randn and dropout draw on this thread. Each thread starts from
/// the seed 0, so a run repeats exactly. The numbers are not those that PyTorch draws.
void seed_random_operators(uint64_t seed);

}  // namespace etlens::movement
