// Maxima and averages over windows, which slide or adapt to the size of the result.
#include <cmath>
#include <limits>

#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>

namespace etlens::layers {
namespace {

// The input positions that one window covers along one axis.
struct Reach {
  int64_t begin;
  int64_t end;
  int64_t step;
  int64_t padded_length;
};

using Box = std::array<Reach, 3>;

// The checked arguments of a call.
struct Pooling {
  size_t rank = 0;  // Of a window.
  Axes axes{};
  bool is_adaptive = false;
  bool counts_padding = false;
  std::optional<int64_t> divisor = std::nullopt;

  Axis& axis(size_t index) { return axes[axes.size() - rank + index]; }

  Reach reach(const Axis& along, int64_t output) const {
    if (is_adaptive) {
      const int64_t begin = output * along.input / along.output;
      const int64_t end = ((output + 1) * along.input + along.output - 1) / along.output;
      return {begin, end, 1, end - begin};
    }
    const int64_t begin = output * along.stride - along.padding;
    const int64_t end = std::min(begin + along.extent(), along.input + along.padding);
    const int64_t skipped = begin < 0 ? (along.dilation - 1 - begin) / along.dilation : 0;
    return {begin + skipped * along.dilation, std::min(end, along.input), along.dilation,
            end - begin};
  }

  int64_t position(int64_t z, int64_t y, int64_t x) const {
    return (z * axes[1].input + y) * axes[2].input + x;
  }

  template <class Visit>
  void for_each_position(const Box& box, Visit visit) const {
    for (int64_t z = box[0].begin; z < box[0].end; z += box[0].step) {
      for (int64_t y = box[1].begin; y < box[1].end; y += box[1].step) {
        for (int64_t x = box[2].begin; x < box[2].end; x += box[2].step) visit(position(z, y, x));
      }
    }
  }
};

using PoolingRule = Pooling (*)(const Call&);

Pooling pooling_over(const Tensor& input, size_t rank) {
  require(input.rank() == rank + 1 || input.rank() == rank + 2,
          "its input should have {} or {} dimensions, but has {}", rank + 1, rank + 2,
          input.rank());
  Pooling pooling{rank};
  for (size_t i = 0; i < rank; ++i) {
    pooling.axis(i).input = bounded(input.sizes[input.rank() - rank + i], 1, "input's size");
  }
  return pooling;
}

Pooling sliding_pooling(const Call& call, const Dims& dilation, bool ceil_mode) {
  const size_t rank = dilation.size();
  Pooling pooling = pooling_over(call.tensor(0), rank);
  const Dims kernel = per_axis(call, 1, rank, 1, "kernel size");
  const Dims stride = call.integers(2).empty() ? kernel : per_axis(call, 2, rank, 1, "stride");
  const Dims padding = per_axis(call, 3, rank, 0, "padding");
  for (size_t i = 0; i < rank; ++i) {
    Axis& axis = pooling.axis(i);
    axis = {axis.input, 0, kernel[i], stride[i], padding[i], dilation[i]};
    require(axis.padding <= axis.extent() / 2,
            "its padding is {}, but should be at most half of a window of {}", axis.padding,
            axis.extent());
    axis.output = axis.window_count(ceil_mode);
  }
  return pooling;
}

template <size_t kRank>
Pooling max_pooling(const Call& call) {
  return sliding_pooling(call, per_axis(call, 4, kRank, 1, "dilation"), call.flag(5));
}

template <size_t kRank>
Pooling average_pooling(const Call& call) {
  Pooling pooling = sliding_pooling(call, Dims::filled(kRank, 1), call.flag(4));
  pooling.counts_padding = call.flag(5);
  pooling.divisor = call.optional_integer(6);
  require(pooling.divisor != 0, "its divisor is zero");
  return pooling;
}

template <size_t kRank>
Pooling adaptive_pooling(const Call& call) {
  Pooling pooling = pooling_over(call.tensor(0), kRank);
  pooling.is_adaptive = true;
  const Dims outputs = per_axis(call, 1, kRank, 0, "output size");
  for (size_t i = 0; i < kRank; ++i) pooling.axis(i).output = outputs[i];
  return pooling;
}

// Calls `visit(plane, box, index)` for each element of the result, with its row-major index.
template <class T, class Visit>
void for_each_window(const Call& call, const Pooling& pooling, Visit visit) {
  if (call.result().numel() == 0) return;
  const Tensor& input = call.tensor(0);
  const Axes& axes = pooling.axes;
  const std::span<T> plane =
      call.workspace().scratch<T>(count_from(input.sizes, input.rank() - pooling.rank));
  int64_t index = 0;
  for (int64_t first = 0; first < input.numel(); first += std::ssize(plane)) {
    read_dense(input, first, plane);
    for_each_output(axes, [&](int64_t z, int64_t y, int64_t x) {
      const Box box{pooling.reach(axes[0], z), pooling.reach(axes[1], y),
                    pooling.reach(axes[2], x)};
      visit(plane, box, index++);
    });
  }
}

// The first of equal maxima wins, but the last NaN.
template <class T, PoolingRule kRule>
void pool_maxima(const Call& call) {
  const Pooling pooling = kRule(call);
  using Limits = std::numeric_limits<T>;
  const std::span<T> maxima = call.workspace().scratch<T>(call.result().numel());
  const std::span<int64_t> places = call.workspace().scratch<int64_t>(maxima.size());
  for_each_window<T>(call, pooling, [&](std::span<T> plane, const Box& box, int64_t index) {
    T best = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    int64_t place = -1;
    pooling.for_each_position(box, [&](int64_t at) {
      if (place < 0 || plane[at] > best || std::isnan(plane[at])) {
        best = plane[at];
        place = at;
      }
    });
    maxima[index] = best;
    places[index] = place;
  });
  write_dense(call.result(0), 0, maxima);
  write_dense(call.result(1), 0, places);
}

void pool_averages(const Call& call, const Pooling& pooling) {
  const std::span<double> averages = call.workspace().scratch<double>(call.result().numel());
  const auto average = [&](std::span<double> plane, const Box& box, int64_t index) {
    double sum = 0;
    pooling.for_each_position(box, [&](int64_t at) { sum += plane[at]; });
    double count = 1;
    for (const Reach& reach : box) {
      count *= static_cast<double>(pooling.counts_padding ? reach.padded_length
                                                          : reach.end - reach.begin);
    }
    averages[index] = sum / (pooling.divisor ? static_cast<double>(*pooling.divisor) : count);
  };
  for_each_window<double>(call, pooling, average);
  write_dense(call.result(), 0, averages);
}

template <PoolingRule kRule>
void pooled_shape(const Call& call) {
  const Pooling pooling = kRule(call);
  const Tensor& input = call.tensor(0);
  call.shape_result(0, input.dtype, with_outputs(input.sizes, pooling.axes, pooling.rank));
}

template <PoolingRule kRule>
Operator averages(std::string name, std::string_view signature) {
  return {std::move(name), "default", signature, pooled_shape<kRule>,
          [](const Call& call) { pool_averages(call, kRule(call)); }};
}

template <PoolingRule kRule>
Operator maxima(std::string name, std::string_view signature) {
  const ShapeRule shape = [](const Call& call) {
    pooled_shape<kRule>(call);
    call.shape_result(1, DType::Int64, call.result(0).sizes);
  };
  return {std::move(name), "default", signature, shape,
          by_dtype<pool_maxima<double, kRule>, pool_maxima<int64_t, kRule>>};
}

void max_pool_backward_shape(const Call& call) {
  const Tensor& gradient = call.tensor(0);
  const Tensor& input = call.tensor(1);
  pooling_over(input, 2);
  require_rank(gradient, input.rank(), "gradient");
  Dims sizes = gradient.sizes;
  std::copy(input.sizes.begin(), input.sizes.end() - 2, sizes.begin());
  require_sizes(&gradient, sizes, "gradient");
  require_sizes(&call.tensor(7), sizes, "tensor of indices");
  call.shape_result(0, input.dtype, input.sizes);
}

// Each gradient goes to the element that was its window's maximum.
void max_pool_backward_kernel(const Call& call) {
  const Dims& sizes = call.tensor(1).sizes;
  const int64_t pixels = count_from(sizes, sizes.size() - 2);
  const int64_t windows = count_from(call.tensor(0).sizes, sizes.size() - 2);
  const std::span<double> gradients = dense<double>(call, call.tensor(0));
  const std::span<int64_t> places = dense<int64_t>(call, call.tensor(7));
  const std::span<double> sums = dense_or<double>(call, nullptr, call.result().numel(), 0);
  for (int64_t i = 0; i < std::ssize(gradients); ++i) {
    require(places[i] >= -1 && places[i] < pixels, "a plane of {} has no index {}", pixels,
            places[i]);
    if (places[i] >= 0) sums[i / windows * pixels + places[i]] += gradients[i];
  }
  write_dense(call.result(), 0, sums);
}

template <size_t kRank>
void add_pooling_of_rank(OperatorTable& table) {
  using namespace traits;
  // These are static because a table keeps only views of signatures.
  static const std::string window =
      format("Tensor self, int[] kernel_size, int[] stride=[], int[] padding={}",
             kRank == 2 ? "[0,0]" : "[0,0,0]");
  static const std::string max_signature =
      format("{}, int[] dilation={}, bool ceil_mode=False -> Tensor, Tensor", window,
             kRank == 2 ? "[1,1]" : "[1,1,1]");
  static const std::string average_signature =
      window +
      ", bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None -> Tensor";
  constexpr Indexing kIndexing = kRank == 2 ? Indexing::LastTwoDims : Indexing::LastThreeDims;
  const auto maximum = table.group(kMaxPool.with(kIndexing).with(Layout::LikeOperands));
  maximum.add(maxima<max_pooling<kRank>>(format("aten::max_pool{}d_with_indices.out", kRank),
                                         max_signature));
  maximum.add(maxima<adaptive_pooling<kRank>>(format("aten::adaptive_max_pool{}d.out", kRank),
                                              "Tensor self, int[] output_size -> Tensor, Tensor"));
  const auto average = table.group(kOther.with(Layout::LikeOperands));
  average.add(
      averages<average_pooling<kRank>>(format("aten::avg_pool{}d.out", kRank), average_signature));
  average.add(averages<adaptive_pooling<kRank>>(format("aten::_adaptive_avg_pool{}d.out", kRank),
                                                "Tensor self, int[] output_size -> Tensor"));
}

}  // namespace

void add_pooling(OperatorTable& table) {
  add_pooling_of_rank<2>(table);
  add_pooling_of_rank<3>(table);
  table.group(traits::kOther)
      .add({"aten::max_pool2d_with_indices_backward.grad_input", "default",
            "Tensor grad_output, Tensor self, int[] kernel_size, int[] stride, int[] padding, "
            "int[] dilation, bool ceil_mode, Tensor indices -> Tensor",
            max_pool_backward_shape, max_pool_backward_kernel});
}

}  // namespace etlens::layers
