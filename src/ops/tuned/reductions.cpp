// Sums, means, maxima and `any` over dimensions.
#include <bitset>

#include <etlens/ops/families.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/loops.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

// A reduction of an [outer, length, inner] input to an [outer, inner] result, both in row-major
// order. It follows the input's memory where the reduced dimensions lie together there.
struct Folding {
  Folding(const Call& call, bool needs_rows) : input(call.tensor(0)), result(call.result()) {
    std::bitset<Dims::kMaxRank> is_reduced;
    for (const int64_t dim : call.integers(1)) is_reduced.set(wrap_dim(dim, input.rank()));
    if (is_reduced.none()) is_reduced.set();
    for (size_t dim = 0; result.rank() < input.rank(); ++dim) {
      if (is_reduced[dim]) result = unsqueezed(result, dim);
    }

    // The reduced dimensions gather where the innermost of them is.
    Dims before;
    Dims reduced;
    Dims after;
    for (const int64_t dim : memory_order(input)) {
      if (input.sizes[dim] == 1 || (needs_rows && !is_reduced[dim])) {
        before.push_back(dim);
      } else if (!is_reduced[dim]) {
        after.push_back(dim);
      } else {
        for (const int64_t kept : std::exchange(after, {})) before.push_back(kept);
        reduced.push_back(dim);
      }
    }
    Dims order;
    const auto append = [&](const Dims& dims) {
      int64_t count = 1;
      for (const int64_t dim : dims) {
        order.push_back(dim);
        count *= input.sizes[dim];
      }
      return count;
    };
    outer = append(before);
    length = append(reduced);
    inner = append(after);
    input = staged(call.workspace(), permuted(input, order));
    result = permuted(result, order);
  }

  Tensor input;
  Tensor result;
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

bool reduce_floats(const Call& call, simd::Reduction reduction, bool takes_mean) {
  if (!are_floats({&call.tensor(0), &call.result()})) return false;
  constexpr int64_t kColumnsPerTask = 256;
  Workspace& workspace = call.workspace();
  const Folding fold(call, /*needs_rows=*/false);
  const int64_t strips = ceil_divide(fold.inner, kColumnsPerTask);
  const int64_t cost = fold.length * std::min(fold.inner, kColumnsPerTask);
  write_staged(workspace, fold.result, Layout::Contiguous, [&](const Tensor& result) {
    parallel_for(workspace, fold.outer * strips, cost, [&](int64_t index) {
      const int64_t column = index % strips * kColumnsPerTask;
      const int64_t columns = std::min(kColumnsPerTask, fold.inner - column);
      const float* from =
          floats_of(fold.input) + index / strips * fold.length * fold.inner + column;
      float* to = floats_of(result) + index / strips * fold.inner + column;
      if (fold.inner == 1) {
        *to = kernels().reduce_row(reduction, from, fold.length);
      } else {
        kernels().reduce_columns(reduction, from, fold.inner, fold.length, columns, to);
      }
      for (int64_t i = 0; takes_mean && i < columns; ++i) to[i] /= static_cast<float>(fold.length);
    });
  });
  return true;
}

bool tuned_sum(const Call& call) { return reduce_floats(call, simd::Reduction::Sum, false); }
bool tuned_mean(const Call& call) { return reduce_floats(call, simd::Reduction::Sum, true); }
bool tuned_amax(const Call& call) { return reduce_floats(call, simd::Reduction::Max, false); }

bool tuned_any(const Call& call) {
  // To `any`, an empty list of dimensions means none of them, and not all.
  if (call.tensor(0).dtype != DType::Bool || call.result().dtype != DType::Bool ||
      call.tensor(0).numel() == 0 || call.integers(1).empty()) {
    return false;
  }
  const Folding fold(call, /*needs_rows=*/true);
  write_staged(call.workspace(), fold.result, Layout::Contiguous, [&](const Tensor& result) {
    parallel_for(call.workspace(), fold.outer, fold.length, [&](int64_t row) {
      const std::byte* first = fold.input.data + row * fold.length;
      const bool is_any = std::any_of(first, first + fold.length,
                                      [](std::byte item) { return item != std::byte{0}; });
      result.data[row] = std::byte{is_any};
    });
  });
  return true;
}

}  // namespace

void tune_reductions(OperatorTable& table) {
  table.tune("aten::sum.IntList_out", tuned_sum);
  table.tune("aten::mean.out", tuned_mean);
  table.tune("aten::amax.out", tuned_amax);
  table.tune("aten::any.out", tuned_any);
  table.tune("aten::any.dims_out", tuned_any);
}

}  // namespace etlens::tuned
