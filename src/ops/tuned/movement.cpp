// Operators that only move elements, of any dtype. `invoke` itself copies those with a view rule.
#include <bit>
#include <cstring>

#include <etlens/ops/elements.h>
#include <etlens/ops/families.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/loops.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

template <size_t kSource>
bool copy_argument(const Call& call) {
  const DType from = call.tensor(kSource).dtype;
  const DType to = call.result().dtype;
  if (from != to && !converts_quickly(to, from)) return false;
  copy(call.workspace(), call.result(), call.tensor(kSource));
  return true;
}

bool tuned_full(const Call& call) {
  fill(call.workspace(), call.result(), call.scalar(1));
  return true;
}

bool tuned_view_copy(const Call& call) {
  Workspace& workspace = call.workspace();
  const Tensor& self = call.tensor(0);
  const Tensor& result = call.result();
  if (result.numel() == 0) return false;
  if (const auto from = reshaped(self, result.sizes)) {
    copy(workspace, result, *from);
  } else if (const auto to = reshaped(result, self.sizes)) {
    copy(workspace, *to, self);
  } else {
    copy(workspace, result, *reshaped(staged(workspace, self), result.sizes));
  }
  return true;
}

bool tuned_cat(const Call& call) {
  const Tensor& result = call.result();
  if (result.numel() == 0) return false;
  for (size_t i = 0; i < call.list_size(0); ++i) {
    if (call.tensor_item(0, i).dtype != result.dtype) return false;
  }
  const size_t dim = existing_dim(call.integer(1), result.rank());
  int64_t start = 0;
  for (size_t i = 0; i < call.list_size(0); ++i) {
    const Tensor& part = call.tensor_item(0, i);
    if (part.numel() == 0) continue;
    copy(call.workspace(), narrowed(result, dim, start, part.sizes[dim]), part);
    start += part.sizes[dim];
  }
  return true;
}

bool tuned_split(const Call& call) {
  const Tensor& self = call.tensor(0);
  const size_t dim = existing_dim(call.integer(2), self.rank());
  int64_t start = 0;
  for (size_t i = 0; i < call.result_count(); ++i) {
    const Tensor& piece = call.result(i);
    const Tensor part = narrowed(self, dim, start, piece.sizes[dim]);
    if (part.sizes != piece.sizes) fail("two of its results are the same value");
    copy(call.workspace(), piece, part);
    start += piece.sizes[dim];
  }
  return true;
}

bool tuned_constant_pad(const Call& call) {
  const Tensor& self = call.tensor(0);
  if (call.list_size(1) > Dims::kMaxRank) return false;
  const Dims pad = call.integers(1);
  if (std::ranges::any_of(pad, [](int64_t amount) { return amount < 0; })) return false;
  Dims start = Dims::filled(self.rank(), 0);
  for (size_t i = 0; i < pad.size() / 2; ++i) start[self.rank() - 1 - i] = pad[2 * i];
  copy_padded(call.workspace(), call.result(), self, start, call.scalar(2));
  return true;
}

// An index that is out of range is left for the plain kernel to explain.
bool tuned_embedding(const Call& call) {
  const Tensor& weight = call.tensor(0);
  const Tensor& result = call.result();
  if (weight.dtype != result.dtype || result.numel() == 0 || !result.is_contiguous()) return false;
  const Tensor& indices = call.tensor(1);
  const std::span<int64_t> rows = call.workspace().scratch<int64_t>(indices.numel());
  size_t count = 0;
  for_each_offset<1>({&indices},
                     [&](const auto& at) { rows[count++] = load_integer(indices, at[0]); });
  const auto is_valid = [&](int64_t row) { return row >= 0 && row < weight.sizes[0]; };
  if (!std::ranges::all_of(rows, is_valid) || !selected(weight, 0, 0).is_contiguous()) {
    return false;
  }
  const size_t row_bytes = result.nbytes() / rows.size();
  const size_t row_step = weight.strides[0] * size_of(weight.dtype);
  parallel_for(call.workspace(), std::ssize(rows), result.sizes.back(), [&](int64_t i) {
    std::memmove(result.data + i * row_bytes, weight.data + rows[i] * row_step, row_bytes);
  });
  return true;
}

}  // namespace

void tune_movement(OperatorTable& table) {
  table.tune("aten::_to_copy.out", copy_argument<0>);
  table.tune("dim_order_ops::_to_dim_order_copy.out", copy_argument<0>);
  table.tune("aten::copy.out", copy_argument<1>);
  table.tune("aten::copy_", copy_argument<1>);
  table.tune("aten::full.out", tuned_full);
  table.tune("aten::full_like.out", tuned_full);
  table.tune("aten::view_copy.out", tuned_view_copy);
  table.tune("aten::cat.out", tuned_cat);
  table.tune("aten::split_copy.Tensor_out", tuned_split);
  table.tune("aten::split_with_sizes_copy.out", tuned_split);
  table.tune("aten::constant_pad_nd.out", tuned_constant_pad);
  table.tune("aten::embedding.out", tuned_embedding);
}

}  // namespace etlens::tuned
