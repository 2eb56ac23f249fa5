// Sampling an image at the positions that a grid gives, from -1 to 1.
#include <cmath>

#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/layers/window.h>

namespace etlens::layers {
namespace {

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

void add_grid_sampler(OperatorTable& table) {
  using namespace traits;
  table.group(kOther).add({"aten::grid_sampler_2d.out", "default",
                           "Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
                           "bool align_corners -> Tensor",
                           grid_sampler_shape, grid_sampler_kernel});
}

}  // namespace etlens::layers
