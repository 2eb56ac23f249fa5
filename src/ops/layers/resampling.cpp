// Resizing an image, and sampling it at the positions that a grid gives, from -1 to 1. Each filter
// for resizing is separable, so rows are resized first and columns after.
#include <cmath>

#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/resampling.h>
#include <etlens/ops/layers/shapes.h>

namespace etlens::layers {
namespace {

// How one dimension is resized.
struct Resizing {
  int64_t input = 0;
  int64_t output = 0;
  double step = 0;  // In the input, from one output to the next.
  bool aligns_corners = false;
  bool is_double = false;

  // PyTorch finds positions in float unless the image is of doubles, and the results show it.
  double rounded(double position) const {
    return is_double ? position : static_cast<float>(position);
  }

  // `position`, truncated and brought within 0 to `last`.
  static int64_t index_at(double position, int64_t last) {
    return position > 0 ? static_cast<int64_t>(std::min(position, static_cast<double>(last))) : 0;
  }
};

// Height and width.
using Resizings = std::array<Resizing, 2>;
using ResizingRule = Resizings (*)(const Call&);
using ScaleFactors = std::array<std::optional<double>, 2>;

// The result's size is the second argument or, if that is None, comes from the factors.
Resizings resizings(const Call& call, bool aligns_corners, const ScaleFactors& factors) {
  const Tensor& image = call.tensor(0);
  require_rank(image, 4, "input");
  const Dims outputs = call.is_none(1) ? Dims() : per_axis(call, 1, 2, 1, "output size");
  Resizings both;
  for (size_t i = 0; i < both.size(); ++i) {
    const int64_t input = bounded(image.sizes[2 + i], 1, "input's size");
    const double factor = factors[i].value_or(0);
    const int64_t output = bounded(
        outputs.empty() ? truncate_to_integer(static_cast<double>(input) * factor) : outputs[i], 1,
        "output size");
    const int64_t corner = aligns_corners ? 1 : 0;
    const double step = factor > 0 && !aligns_corners
                            ? 1 / factor
                            : static_cast<double>(input - corner) /
                                  static_cast<double>(std::max<int64_t>(output - corner, 1));
    both[i] = {input, output, 0, aligns_corners, image.dtype == DType::Float64};
    both[i].step = output == corner ? 0 : both[i].rounded(step);
  }
  return both;
}

ScaleFactors listed_factors(const Call& call, size_t index) {
  require(call.is_none(1) != call.is_none(index),
          "it needs an output size or scale factors, and not both");
  if (call.is_none(index)) return {};
  const std::span<const double> factors = call.reals(index);
  require(factors.size() == 2, "it needs 2 scale factors, but has {}", factors.size());
  return {factors[0], factors[1]};
}

Resizings nearest_resizings(const Call& call) {
  return resizings(call, false, listed_factors(call, 2));
}

Resizings bilinear_resizings(const Call& call) {
  return resizings(call, call.flag(2), listed_factors(call, 3));
}

Resizings antialiased_resizings(const Call& call) {
  return resizings(call, call.flag(2), {call.optional_real(3), call.optional_real(4)});
}

template <ResizingRule kRule>
void upsample_shape(const Call& call) {
  const Resizings both = kRule(call);
  const Tensor& image = call.tensor(0);
  call.shape_result(0, image.dtype,
                    {image.sizes[0], image.sizes[1], both[0].output, both[1].output});
}

// The weights of consecutive inputs, from the `first` on, that make one output.
struct Blend {
  int64_t first;
  std::span<double> weights;
};

// `room` holds one weight more than there are inputs.
using Filter = Blend (*)(const Resizing&, int64_t output, std::span<double> room);

Blend nearest_filter(const Resizing& along, int64_t output, std::span<double> room) {
  room[0] = 1;
  if (along.output == 2 * along.input) return {output / 2, room.first(1)};
  const float position = static_cast<float>(output) * static_cast<float>(along.step);
  return {Resizing::index_at(position, along.input - 1), room.first(1)};
}

Blend linear_filter(const Resizing& along, int64_t output, std::span<double> room) {
  const double shift = along.aligns_corners ? 0 : 0.5;
  const double position = along.rounded(along.step * (static_cast<double>(output) + shift) - shift);
  const int64_t first = Resizing::index_at(position, along.input - 1);
  const bool is_last = first == along.input - 1;
  room[1] = is_last ? 0 : std::clamp(position - static_cast<double>(first), 0.0, 1.0);
  room[0] = 1 - room[1];
  return {first, room.first(is_last ? 1 : 2)};
}

double triangle(double x) { return x < 1 ? 1 - x : 0; }

// Keys's cubic, with a = -1/2.
double cubic_bump(double x) {
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// When shrinking, the curve is widened until every input counts.
template <double (*kCurve)(double), int kRadius>
Blend antialiased_filter(const Resizing& along, int64_t output, std::span<double> room) {
  const double width = std::max(along.step, 1.0);
  const double center = along.rounded(along.step * (static_cast<double>(output) + 0.5));
  const int64_t first = Resizing::index_at(center - kRadius * width + 0.5, along.input);
  const int64_t end = Resizing::index_at(center + kRadius * width + 0.5, along.input);
  const std::span<double> weights = room.first(std::max<int64_t>(end - first, 0));
  double total = 0;
  for (int64_t at = first; at < end; ++at) {
    weights[at - first] = kCurve(std::abs(static_cast<double>(at) + 0.5 - center) / width);
    total += weights[at - first];
  }
  for (double& weight : weights) weight /= total != 0 ? total : 1;
  return {first, weights};
}

// Resizes the middle dimension of `from`, which is [any, along.input, inner].
std::span<double> resize(const Call& call, std::span<double> from, const Resizing& along,
                         int64_t inner, Filter filter) {
  if (along.input == along.output) return from;
  const int64_t outer = std::ssize(from) / along.input / inner;
  const std::span<double> to =
      call.workspace().scratch<double>(element_count({outer, along.output, inner}));
  const std::span<double> room = call.workspace().scratch<double>(along.input + 1);
  const bool is_bytes = call.tensor(0).dtype == DType::UInt8;
  for (int64_t output = 0; output < along.output; ++output) {
    const Blend blend = filter(along, output, room);
    for (int64_t line = 0; line < outer; ++line) {
      for (int64_t i = 0; i < inner; ++i) {
        double sum = 0;
        for (int64_t k = 0; k < std::ssize(blend.weights); ++k) {
          sum += blend.weights[k] * from[(line * along.input + blend.first + k) * inner + i];
        }
        to[(line * along.output + output) * inner + i] =
            is_bytes ? std::clamp(std::floor(sum + 0.5), 0.0, 255.0) : sum;
      }
    }
  }
  return to;
}

template <ResizingRule kRule, Filter kFilter>
void upsample_kernel(const Call& call) {
  if (call.result().numel() == 0) return;
  const auto [height, width] = kRule(call);
  const std::span<double> image = dense<double>(call, call.tensor(0));
  const std::span<double> widened = resize(call, image, width, 1, kFilter);
  write_dense(call.result(), 0, resize(call, widened, height, width.output, kFilter));
}

// For a filter of one or two weights.
std::span<Source> sources_of(const Call& call, const Resizing& along, Filter filter) {
  const std::span<Source> sources = call.workspace().scratch<Source>(along.output);
  std::array<double, 2> room{};
  for (int64_t output = 0; output < along.output; ++output) {
    sources[output] = along.input == along.output
                          ? Source{output, 0}
                          : Source{filter(along, output, room).first, static_cast<float>(room[1])};
  }
  return sources;
}

// Both are numbered as in PyTorch.
enum class Interpolation { Bilinear, Nearest, Bicubic };
enum class Outside { Zeros, Border, Reflection };

// The pixels along one dimension that make a sample. One outside the image has the index -1.
struct Neighbours {
  size_t count;
  std::array<int64_t, 4> indices;
  std::array<double, 4> weights;
};

// Keys's cubic, with a = -3/4, at a distance of at most 2.
double cubic_weight(double x) {
  return x <= 1 ? (1.25 * x - 2.25) * x * x + 1 : ((-0.75 * x + 3.75) * x - 6) * x + 3;
}

// Samples along one dimension.
struct Sampler {
  double size;
  Interpolation interpolation;
  Outside outside;
  bool aligns_corners;

  // The coordinates -1 and 1 lie at `origin()` and `origin() + length()`.
  double origin() const { return aligns_corners ? 0 : -0.5; }
  double length() const { return aligns_corners ? size - 1 : size; }

  double brought_inside(double position) const {
    if (outside == Outside::Zeros) return position;
    if (outside == Outside::Reflection && length() > 0) {
      position = origin() + std::abs(std::remainder(position - origin(), 2 * length()));
    }
    return position > 0 ? std::min(position, size - 1) : 0;
  }

  int64_t index_of(double pixel) const {
    return pixel >= 0 && pixel < size ? static_cast<int64_t>(pixel) : -1;
  }

  Neighbours neighbours(double coordinate) const {
    double position = origin() + (coordinate + 1) / 2 * length();
    if (interpolation != Interpolation::Bicubic) position = brought_inside(position);
    if (interpolation == Interpolation::Nearest) return {1, {index_of(std::rint(position))}, {1}};
    const double below = std::floor(position);
    const double part = position - below;
    if (interpolation == Interpolation::Bilinear) {
      return {2, {index_of(below), index_of(below + 1)}, {1 - part, part}};
    }
    Neighbours four{4, {}, {}};
    for (size_t i = 0; i < four.count; ++i) {
      const double distance = static_cast<double>(i) - 1;
      four.indices[i] = index_of(brought_inside(below + distance));
      four.weights[i] = cubic_weight(std::abs(distance - part));
    }
    return four;
  }
};

Sampler sampler_along(const Call& call, size_t dim) {
  return {static_cast<double>(call.tensor(0).sizes[dim]),
          static_cast<Interpolation>(call.integer(2)), static_cast<Outside>(call.integer(3)),
          call.flag(4)};
}

double sample(const double* plane, int64_t width, const Neighbours& rows,
              const Neighbours& columns) {
  double sum = 0;
  for (size_t i = 0; i < rows.count; ++i) {
    for (size_t j = 0; j < columns.count; ++j) {
      const bool is_inside = rows.indices[i] >= 0 && columns.indices[j] >= 0;
      const double pixel = is_inside ? plane[rows.indices[i] * width + columns.indices[j]] : 0;
      sum += pixel * rows.weights[i] * columns.weights[j];
    }
  }
  return sum;
}

void grid_sampler_shape(const Call& call) {
  const Tensor& image = call.tensor(0);
  const Tensor& grid = call.tensor(1);
  require_rank(image, 4, "input");
  require_rank(grid, 4, "grid");
  require_sizes(&grid, {image.sizes[0], grid.sizes[1], grid.sizes[2], 2}, "grid");
  bounded(image.sizes[2], 1, "input's height");
  bounded(image.sizes[3], 1, "input's width");
  for (const int64_t mode : {call.integer(2), call.integer(3)}) {
    require(mode >= 0 && mode <= 2, "a mode should be 0, 1 or 2, but is {}", mode);
  }
  call.shape_result(0, image.dtype, {image.sizes[0], image.sizes[1], grid.sizes[1], grid.sizes[2]});
}

void grid_sampler_kernel(const Call& call) {
  if (call.result().numel() == 0) return;
  const Dims& sizes = call.tensor(0).sizes;
  const int64_t points = count_from(call.result().sizes, 2);
  const Sampler vertical = sampler_along(call, 2);
  const Sampler horizontal = sampler_along(call, 3);
  const std::span<double> image = dense<double>(call, call.tensor(0));
  const std::span<double> grid = dense<double>(call, call.tensor(1));
  const std::span<double> samples = call.workspace().scratch<double>(call.result().numel());
  for (int64_t batch = 0; batch < sizes[0]; ++batch) {
    for (int64_t point = 0; point < points; ++point) {
      const Neighbours columns = horizontal.neighbours(grid[2 * (batch * points + point)]);
      const Neighbours rows = vertical.neighbours(grid[2 * (batch * points + point) + 1]);
      for (int64_t plane = batch * sizes[1]; plane < (batch + 1) * sizes[1]; ++plane) {
        samples[plane * points + point] =
            sample(&image[plane * sizes[2] * sizes[3]], sizes[3], rows, columns);
      }
    }
  }
  write_dense(call.result(), 0, samples);
}

}  // namespace

std::span<Source> nearest_sources(const Call& call, size_t axis) {
  return sources_of(call, nearest_resizings(call)[axis], nearest_filter);
}
std::span<Source> bilinear_sources(const Call& call, size_t axis) {
  return sources_of(call, bilinear_resizings(call)[axis], linear_filter);
}

void add_resampling(OperatorTable& table) {
  using namespace traits;
  constexpr std::string_view kAntialiased =
      "Tensor self, int[] output_size, bool align_corners, float? scales_h=None, "
      "float? scales_w=None -> Tensor";
  table.group(kMove.with(Layout::LikeOperands))
      .add({"aten::upsample_nearest2d.vec_out", "vec",
            "Tensor input, int[]? output_size, float[]? scale_factors -> Tensor",
            upsample_shape<nearest_resizings>, upsample_kernel<nearest_resizings, nearest_filter>});
  table.group(kOther.with(Layout::LikeOperands))
      .add(
          {"aten::upsample_bilinear2d.vec_out", "vec",
           "Tensor input, int[]? output_size, bool align_corners, float[]? scale_factors -> Tensor",
           upsample_shape<bilinear_resizings>, upsample_kernel<bilinear_resizings, linear_filter>});
  table.group(kOther).add({
      {"aten::_upsample_bilinear2d_aa.out", "default", kAntialiased,
       upsample_shape<antialiased_resizings>,
       upsample_kernel<antialiased_resizings, antialiased_filter<triangle, 1>>},
      {"aten::_upsample_bicubic2d_aa.out", "default", kAntialiased,
       upsample_shape<antialiased_resizings>,
       upsample_kernel<antialiased_resizings, antialiased_filter<cubic_bump, 2>>},
      {"aten::grid_sampler_2d.out", "default",
       "Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
       "bool align_corners -> Tensor",
       grid_sampler_shape, grid_sampler_kernel},
  });
}

}  // namespace etlens::layers
