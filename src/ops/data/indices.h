// Tensors that choose elements of another: indices and masks.
#pragma once

#include <etlens/ops/elements.h>

namespace etlens::movement {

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

}  // namespace etlens::movement
