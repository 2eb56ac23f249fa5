// Converting to and from levels, and the operators on levels that have no weights.
#include <cmath>

#include <etlens/ops/families.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/filters.h>
#include <etlens/ops/tuned/fused_checks.h>
#include <etlens/ops/tuned/quantized.h>
#include <etlens/ops/tuned/runs.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

using simd::LevelRange;

// Whether each of the integers is a value of `dtype`, which must be int8 or uint8.
bool are_bytes(DType dtype, std::initializer_list<int64_t> integers) {
  const int64_t least = dtype == DType::Int8 ? INT8_MIN : 0;
  return (dtype == DType::Int8 || dtype == DType::UInt8) && std::min(integers) >= least &&
         std::max(integers) <= least + UINT8_MAX;
}

bool has_literal_parameters(const Call& call) {
  return std::holds_alternative<double>(call.slot(1).content) &&
         std::holds_alternative<int64_t>(call.slot(2).content);
}

bool tuned_quantize(const Call& call) {
  if (!are_floats({&call.tensor(0)}) || !has_literal_parameters(call) ||
      !are_bytes(call.result().dtype, {call.integer(2), call.integer(3), call.integer(4)})) {
    return false;
  }
  const auto factor = static_cast<float>(1 / call.real(1));
  const LevelRange range{static_cast<int32_t>(call.integer(2)),
                         static_cast<int32_t>(call.integer(3)),
                         static_cast<int32_t>(call.integer(4))};
  map_run_by_run(call.workspace(), call.result(), call.tensor(0),
                 [&](std::byte* to, const std::byte* from, int64_t count) {
                   integer_kernels().quantize(reinterpret_cast<const float*>(from), factor, range,
                                              to, count);
                 });
  return true;
}

bool tuned_dequantize(const Call& call) {
  const Tensor& levels = call.tensor(0);
  if (!are_floats({&call.result()}) || !has_literal_parameters(call) ||
      !are_bytes(levels.dtype, {call.integer(2)})) {
    return false;
  }
  const simd::Scaling scaling{static_cast<float>(call.real(1)),
                              static_cast<int32_t>(call.integer(2))};
  map_run_by_run(call.workspace(), call.result(), levels,
                 [&](std::byte* to, const std::byte* from, int64_t count) {
                   integer_kernels().dequantize(from, levels.dtype == DType::Int8, scaling,
                                                reinterpret_cast<float*>(to), count);
                 });
  return true;
}

void shape_levels(const Call& call, const Dims& sizes) {
  require_dtype(&call.tensor(0), DType::Int8, "input");
  shape_result_as(call, DType::Int8, sizes);
}

void binary_levels_shape(const Call& call) {
  require_dtype(&call.tensor(1), DType::Int8, "second input");
  shape_levels(call, broadcast_sizes(call.tensor(0).sizes, call.tensor(1).sizes));
}

template <class Formula, class Kernel>
void map_two(const Call& call, const Formula& formula, LevelRange range, Kernel kernel) {
  if (call.result().numel() == 0) return;
  Runs::write(call.workspace(), call.result(), [&](const Tensor& target) {
    const Runs runs(call.workspace(), target, {&call.tensor(0), &call.tensor(1)});
    runs.for_each(1, [&](const Loops::Pointers& at, int64_t count) {
      const auto input = [&](size_t index) {
        return simd::LevelRun{reinterpret_cast<const int8_t*>(at[index + 1]), runs.repeats(index)};
      };
      kernel(formula, range, input(0), input(1), reinterpret_cast<int8_t*>(at[0]), count);
    });
  });
}

// It gives the larger factor 21 bits.
int64_t fixed_point_shift(float x_ratio, float y_ratio) {
  return int64_t{20} - std::ilogb(std::max(std::abs(x_ratio), std::abs(y_ratio)));
}

void integer_add(const Call& call) {
  const auto x_ratio = static_cast<float>(call.real(4));
  const auto y_ratio = static_cast<float>(call.real(5));
  require(suits_fixed_point(x_ratio, y_ratio), "it cannot scale by {} and {}", x_ratio, y_ratio);
  const auto shift = static_cast<int>(fixed_point_shift(x_ratio, y_ratio));
  const auto x_factor = static_cast<int32_t>(std::rint(std::ldexp(x_ratio, shift)));
  const auto y_factor = static_cast<int32_t>(std::rint(std::ldexp(y_ratio, shift)));
  const int32_t bias =
      (1 << (shift - 1)) - x_factor * level_at(call, 2) - y_factor * level_at(call, 3);
  map_two(call, simd::FixedPointSum{bias, x_factor, y_factor, shift}, level_range_at(call, 6),
          integer_kernels().add);
}

void integer_mul(const Call& call) {
  const simd::ScaledProduct product{level_at(call, 2), level_at(call, 3),
                                    static_cast<float>(call.real(4))};
  map_two(call, product, level_range_at(call, 5), integer_kernels().multiply);
}

void integer_lookup_shape(const Call& call) {
  require_dtype(&call.tensor(1), DType::Int8, "table");
  layers::require_sizes(&call.tensor(1), {256}, "table");
  shape_levels(call, call.tensor(0).sizes);
}

void integer_lookup(const Call& call) {
  if (call.result().numel() == 0) return;
  const int8_t* const table = levels_of(staged(call.workspace(), call.tensor(1))) - INT8_MIN;
  const int8_t min = table[INT8_MIN];
  const int8_t max = table[INT8_MAX];
  bool only_clamps = min <= max;
  for (int level = INT8_MIN; only_clamps && level <= INT8_MAX; ++level) {
    only_clamps = table[level] == std::clamp<int>(level, min, max);
  }
  map_run_by_run(call.workspace(), call.result(), call.tensor(0),
                 [&](std::byte* to, const std::byte* from, int64_t count) {
                   const auto* levels = reinterpret_cast<const int8_t*>(from);
                   auto* results = reinterpret_cast<int8_t*>(to);
                   if (only_clamps)
                     return integer_kernels().clamp(levels, min, max, results, count);
                   std::transform(levels, levels + count, results,
                                  [table](int8_t level) { return table[level]; });
                 });
}

// Calls `write_row(image, y, row)` for each row of a result that is made from one image.
template <class WriteRow>
void for_each_result_row(const Call& call, const WriteRow& write_row) {
  if (call.result().numel() == 0) return;
  Workspace& workspace = call.workspace();
  const Tensor input = staged(workspace, call.tensor(0));
  const int64_t image_size = input.numel() / input.sizes[0];
  write_staged(workspace, call.result(), Layout::Contiguous, [&](const Tensor& result) {
    const int64_t height = result.sizes[1];
    const int64_t row_size = result.sizes[2] * result.sizes[3];
    parallel_for(workspace, result.sizes[0] * height, 2 * row_size, [&](int64_t row) {
      write_row(levels_of(input) + row / height * image_size, row % height,
                levels_of(result) + row * row_size);
    });
  });
}

PaddedWindow pooling_window(const Call& call) {
  layers::require_rank(call.tensor(0), 4, "input");
  return {call, 2, call.tensor(0).sizes, layers::per_axis(call, 1, 2, 1, "kernel size")};
}

void integer_max_pool_shape(const Call& call) {
  const Dims windows = pooling_window(call).counts;
  shape_levels(call, {call.tensor(0).sizes[0], windows[0], windows[1], call.tensor(0).sizes[3]});
}

void integer_max_pool(const Call& call) {
  const PaddedWindow window = pooling_window(call);
  const int64_t channels = call.result().sizes[3];
  for_each_result_row(call, [&](const int8_t* image, int64_t y, int8_t* row) {
    integer_kernels().pool_max(
        {nullptr, window.vertical, window.horizontal, channels, y, window.counts[1]}, image, row);
  });
}

void integer_mean_shape(const Call& call) {
  Dims sizes = call.tensor(0).sizes;
  require(sizes.size() >= 3, "it needs three dimensions or more");
  for (const size_t dim : {sizes.size() - 2, sizes.size() - 3}) {
    layers::bounded(sizes[dim], 1, "input's size");
    sizes[dim] = 1;
    if (!call.flag(1)) sizes.erase(dim);
  }
  shape_levels(call, sizes);
}

void integer_mean(const Call& call) {
  if (call.result().numel() == 0) return;
  Workspace& workspace = call.workspace();
  const Tensor input = staged(workspace, call.tensor(0));
  const int64_t size = layers::count_from(input.sizes, input.rank() - 3);
  const int64_t channels = input.sizes.back();
  const int32_t zero_point = level_at(call, 2);
  const auto ratio = static_cast<float>(call.real(3));
  const LevelRange range = level_range_at(call, 4);
  write_staged(workspace, call.result(), Layout::Contiguous, [&](const Tensor& result) {
    parallel_for(workspace, input.numel() / size, size, [&](int64_t image) {
      integer_kernels().average(levels_of(input) + image * size, size / channels, channels,
                                zero_point, ratio, range, levels_of(result) + image * channels);
    });
  });
}

void integer_resize_shape(const Call& call) {
  layers::require_rank(call.tensor(0), 4, "input");
  const Dims& image = call.tensor(0).sizes;
  layers::bounded(std::min(image[1], image[2]), 1, "input's size");
  const Dims size = layers::per_axis(call, 1, 2, 1, "size");
  shape_levels(call, {image[0], size[0], size[1], image[3]});
}

// The two inputs that a position of a resized axis lies between.
struct Neighbours {
  static constexpr int32_t kOne = 1 << 11;

  Neighbours(int64_t position, int64_t inputs, int64_t outputs, bool aligns_corners) {
    const int64_t margin = aligns_corners && outputs != 1 ? 1 : 0;
    const float step = static_cast<float>(inputs - margin) / static_cast<float>(outputs - margin);
    const float offset = aligns_corners ? 0 : step / 2 - 0.5F;
    const float place = std::max(static_cast<float>(position) * step + offset, 0.0F);
    first = std::min(static_cast<int64_t>(place), inputs - 1);
    second = std::min(first + 1, inputs - 1);
    weight = static_cast<int32_t>(std::rint((place - std::floor(place)) * kOne));
  }

  int32_t between(int32_t a, int32_t b) const { return a * kOne + (b - a) * weight; }

  int64_t first;
  int64_t second;
  int32_t weight;
};

void integer_resize(const Call& call) {
  const Dims from = call.tensor(0).sizes;
  const Dims to = call.result().sizes;
  const int64_t channels = from[3];
  const bool aligns_corners = call.flag(2);
  for_each_result_row(call, [&](const int8_t* image, int64_t y, int8_t* row) {
    const Neighbours down(y, from[1], to[1], aligns_corners);
    const int8_t* const above = image + down.first * from[2] * channels;
    const int8_t* const below = image + down.second * from[2] * channels;
    for (int64_t x = 0; x < to[2]; ++x) {
      const Neighbours across(x, from[2], to[2], aligns_corners);
      const int64_t left = across.first * channels;
      const int64_t right = across.second * channels;
      for (int64_t i = 0; i < channels; ++i) {
        const int32_t sum = down.between(across.between(above[left + i], above[right + i]),
                                         across.between(below[left + i], below[right + i]));
        *row++ = static_cast<int8_t>((sum + (1 << 21)) >> 22);
      }
    }
  });
}

}  // namespace

bool suits_fixed_point(float x_ratio, float y_ratio) {
  if (!std::isnormal(x_ratio) || !std::isnormal(y_ratio)) return false;
  const int64_t shift = fixed_point_shift(x_ratio, y_ratio);
  return shift >= 1 && shift <= 30;
}

void add_quantized_maps(OperatorTable& table) {
  using namespace traits;
  table.tune("quantized_decomposed::quantize_per_tensor.out", tuned_quantize);
  table.tune("quantized_decomposed::dequantize_per_tensor.out", tuned_dequantize);
  table.group(kArithmetic.with(Rounding::Quantizing))
      .add({
          {"etlens::integer_add.out", "default",
           "Tensor x, Tensor y, int x_zero_point, int y_zero_point, float x_ratio, float y_ratio, "
           "int[] range -> Tensor",
           binary_levels_shape, integer_add},
          {"etlens::integer_mul.out", "default",
           "Tensor x, Tensor y, int x_zero_point, int y_zero_point, float ratio, int[] range -> "
           "Tensor",
           binary_levels_shape, integer_mul},
      });
  table.group(kOther.with(etlens::Layout::LikeOperands))
      .add({"etlens::integer_lookup.out", "default", "Tensor input, Tensor table -> Tensor",
            integer_lookup_shape, integer_lookup});
  table.group(kOther.with(Rounding::Quantizing))
      .add({
          {"etlens::integer_max_pool.out", "default",
           "Tensor input, int[] kernel_size, int[] stride, int[] padding, int[] dilation -> Tensor",
           integer_max_pool_shape, integer_max_pool},
          {"etlens::integer_mean.out", "default",
           "Tensor input, bool keepdim, int input_zero_point, float ratio, int[] range -> Tensor",
           integer_mean_shape, integer_mean},
          {"etlens::integer_resize.out", "default",
           "Tensor input, int[] size, bool align_corners -> Tensor", integer_resize_shape,
           integer_resize},
      });
}

}  // namespace etlens::tuned
