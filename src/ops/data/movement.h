// What the operators that move elements share.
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

}  // namespace etlens::movement
