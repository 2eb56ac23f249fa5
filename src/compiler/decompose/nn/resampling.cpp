// Resizing images, and sampling them at the points of a grid. Interpolation goes one dimension at a
// time. Positions and weights are computed in the graph, so they follow dynamic sizes, and fold
// into constants for static ones.
#include <algorithm>
#include <array>
#include <cmath>

#include <etlens/compiler/decompose/rule_helpers.h>
#include <etlens/passes/layer_weights.h>

namespace etlens::compiler::decompositions {
namespace {

// One dimension that is being resized.
struct Axis {
  int64_t dim;
  Term from, to;
  Term factor;  // None if only the size was given.
  bool aligns_corners;
  bool blends_bytes;  // PyTorch does that in fixed point, with weights that it finds in float64.
  Term ignores_factor = false;

  // The distance in the input between two neighbors in the result.
  Term step(const Site& at) const {
    if (aligns_corners) {  // A lone element lies on the first corner.
      const Term span = (from - 1) * at.call("torch.sym_min", {to - 1, 1});
      return span / at.call("torch.sym_max", {to - 1, 1});
    }
    if (factor.is_none()) return from / to;
    return at.call("torch.sym_ite", {ignores_factor, from / to, 1 / factor.real()});
  }

  Term places(const Site& at, const Term& x) const {
    return at.arange(to,
                     blends_bytes || x.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
  }

  Term sources(const Site& at, const Term& x) const {
    return aligns_corners ? places(at, x) * step(at) : (places(at, x) + 0.5) * step(at) - 0.5;
  }

  Term take(const Term& x, const Term& positions) const {
    return pick(x, dim, positions.to(DType::Int64).op("clamp", {0, from - 1}));
  }

  Term weigh(const Term& x, const Term& weights) const {
    return x * weights.reshape(joined({to}, List(x.rank() - 1 - dim, Term(1))));
  }
};

using Filter = Term (*)(const Site& at, const Term& x, const Axis& axis);

Term nearest(const Site& at, const Term& x, const Axis& axis) {
  return axis.take(x, axis.places(at, x) * axis.step(at));
}

Term nearest_exact(const Site& at, const Term& x, const Axis& axis) {
  return axis.take(x, (axis.places(at, x) + 0.5) * axis.step(at));
}

// Rounds weights to as many binary places, up to 22, as leave the largest within 15 bits.
Term in_fixed_point(const Site& at, const Term& weights, const Term& largest) {
  std::array<double, 22> powers{};
  for (size_t i = 0; i < powers.size(); ++i) powers[i] = 2 << i;
  const Term scales = at.constant(ir::vector_of(powers, DType::Float64));
  const Term fits = (largest * scales + 0.5).op("lt.Scalar", {1 << 15});
  const Term scale = choose(fits, scales, 1).op("amax");
  const Term steps = ((weights * scale).op("abs") + 0.5).op("floor");
  return (steps.op("copysign.Tensor", {weights}) / scale).to(DType::Float32);
}

// Taps beyond an edge read the same element, and are rounded as one.
List byte_weights(const Site& at, const Axis& axis, const Term& first, List weights) {
  Term largest = weights[0].op("amax");
  for (int64_t tap = 1; tap < std::ssize(weights); ++tap) {
    const Term place = first + tap;
    const Term repeats = place.op("le.Scalar", {0}) + place.op("ge.Scalar", {axis.from});
    weights[tap] = weights[tap] + choose(repeats, weights[tap - 1], 0);
    weights[tap - 1] = choose(repeats, 0, weights[tap - 1]);
    largest = largest.op("maximum", {weights[tap].op("amax")});
  }
  return in_fixed_point(at, at.call("stack", {Term(weights), 0}), largest).op("unbind.int").items();
}

// Weighs the neighboring elements from the positions `first` on.
Term sum_of_taps(const Site& at, const Term& x, const Axis& axis, const Term& first, List weights) {
  if (axis.blends_bytes) weights = byte_weights(at, axis, first, weights);
  Term sum;
  for (int64_t tap = 0; tap < std::ssize(weights); ++tap) {
    sum = scale_and_shift(axis.weigh(axis.take(x, first + tap), weights[tap]), {}, sum);
  }
  return sum;
}

Term linear_filter(const Site& at, const Term& x, const Axis& axis) {
  const Term sources = axis.sources(at, x).op("clamp", {0});
  const Term below = sources.op("floor");
  const Term offset = sources - below;
  if (axis.blends_bytes) return sum_of_taps(at, x, axis, below, {1 - offset, offset});
  const Term low = axis.take(x, below);
  const Term rise = axis.take(x, below + 1) - low;
  return low + axis.weigh(rise, offset);
}

// Keys's cubic kernel, for distances up to 1 and from 1 to 2.
Term cubic_near(const Term& d, double a) { return (d * (a + 2) - (a + 3)) * d * d + 1; }
Term cubic_far(const Term& d, double a) { return ((d * a - 5 * a) * d + 8 * a) * d - 4 * a; }

Term cubic_filter(const Site& at, const Term& x, const Axis& axis) {
  constexpr double kSharpness = -0.75;
  const Term sources = axis.sources(at, x);
  const Term below = sources.op("floor");
  const Term offset = sources - below;
  const List weights = {cubic_far(offset + 1, kSharpness), cubic_near(offset, kSharpness),
                        cubic_near(1 - offset, kSharpness), cubic_far(2 - offset, kSharpness)};
  return sum_of_taps(at, x, axis, below - 1, weights);
}

// A filter that grows as the image shrinks. Its weights are worked out only for the band of
// elements that it reaches, and are then spread into a matrix. Tensors are [results, taps].
class Band {
 public:
  Band(const Site& at, const Term& x, const Axis& axis, int64_t radius)
      : at_(at), x_(x), axis_(axis) {
    const Term centers = ((axis.places(at, x) + 0.5) * axis.step(at) - 0.5).unsqueeze(1);
    const Term width = at.full({}, axis.step(at), centers.dtype()).op("clamp", {1});
    const Term first = (centers - width * radius).op("floor").op("clamp", {0});
    places_ = first + at.arange(most_taps(radius), centers.dtype());
    distances = (places_ - centers).op("abs") / width;
  }

  Term blend(const Term& weights) const {
    const Term inside = choose(places_.op("lt.Scalar", {axis_.from}), weights, 0);
    const Term shares = inside / sum_over(inside, last_dims(inside, 1), true);
    const Term rows = x_.transpose(axis_.dim, -1);
    return (axis_.blends_bytes ? blend_bytes(rows, shares) : product(rows, shares))
        .transpose(axis_.dim, -1);
  }

  Term distances;  // In widths of the filter.

 private:
  Term most_taps(int64_t radius) const {
    const std::optional<int64_t> to = axis_.to.known_integer();
    if (!to) return axis_.from;
    const auto from = static_cast<double>(x_.largest_size(axis_.dim));
    const double step = std::max({from / std::max(static_cast<double>(*to) - 1, 1.0),
                                  1 / or_else(axis_.factor, 1).real(), 1.0});
    return static_cast<int64_t>(std::min(2 * static_cast<double>(radius) * step + 3, from));
  }

  Term product(const Term& rows, const Term& weights) const {
    const Term columns = places_.to(DType::Int64).op("clamp", {0, axis_.from - 1});
    const Term zeros = at_.full({axis_.to, axis_.from}, 0, rows.dtype());
    return rows.op("linear", {zeros.op("scatter_add", {1, columns, weights})});
  }

  // A float32 holds the sum for 14 binary places of the weights exactly, and so does another for
  // the rest. The places that are then dropped cannot change the nearest byte.
  Term blend_bytes(const Term& rows, const Term& shares) const {
    const auto cut = [](const Term& x) { return (x * 0x1p14).op("floor") * 0x1p-14; };
    const Term weights = in_fixed_point(at_, shares, shares.op("amax"));
    const Term coarse = cut(weights + 0x1p-15);
    return product(rows, coarse) + cut(product(rows, weights - coarse));
  }

  const Site& at_;
  const Term& x_;
  const Axis& axis_;
  Term places_;
};

Term antialiased_linear(const Site& at, const Term& x, const Axis& axis) {
  const Band band(at, x, axis, 1);
  return band.blend((1 - band.distances).op("relu"));
}

Term antialiased_cubic(const Site& at, const Term& x, const Axis& axis) {
  constexpr double kSharpness = -0.5;
  const Band band(at, x, axis, 2);
  const Term distances = band.distances.op("clamp", {Term(), 2});
  const Term near = cubic_near(distances, kSharpness);
  const Term far = cubic_far(distances, kSharpness);
  return band.blend(choose(distances.op("lt.Scalar", {1}), near, far));
}

Term scaled_size(const Site& at, const Term& size, double factor) {
  require(factor > 0 && factor < 1e6,
          "its scale factor is {}, but one from 0 to a million is expected", factor);
  if (factor == std::floor(factor)) return size * static_cast<int64_t>(factor);
  if (size.known_integer()) {
    require(size.real() * factor < 0x1p62, "a size of {} is too large to scale", size.integer());
    return static_cast<int64_t>(size.real() * factor);
  }
  return at.call("math.trunc", {size * factor});
}

// Some of PyTorch's kernels go by the sizes alone where those stay or double. For the nearest
// element, that is the kernel for small planes.
Term ignores_factor(const Site& at, Filter filter, const Axis& axis, const List& extent) {
  if (axis.factor.is_none() || axis.factor.real() == std::floor(axis.factor.real())) return false;
  const auto grows_by = [&](int64_t times) {
    return at.call("_operator.eq", {axis.to, axis.from * times});
  };
  if (axis.blends_bytes) return grows_by(1);
  if (filter == nearest_exact || filter == cubic_filter) return false;
  if (filter != nearest) return grows_by(1);
  if (extent.size() != 2) return false;
  constexpr int64_t kSmallPlane = 128;
  return at.call("_operator.and_", {at.call("_operator.le", {extent[0] + extent[1], kSmallPlane}),
                                    at.call("_operator.or_", {grows_by(1), grows_by(2)})});
}

// Every overload is read with these parameters, of which each has only some.
constexpr std::string_view kResize =
    "input=None, self=None, output_size=None, align_corners=False, scale_factors=None, "
    "scales=None, scales_d=None, scales_h=None, scales_w=None";

Term resize(const Site& at, Filter filter) {
  Term x = at[0].is_none() ? at[1] : at[0];
  const int64_t count = x.rank() - 2;
  require(count >= 1 && count <= 3, "it resizes tensors of 3 to 5 dimensions, but was given {}",
          x.rank());
  List factors = at[4].items();
  if (factors.empty())
    factors = count == 1 ? List{at[5]} : List(at.arguments().end() - count, at.arguments().end());
  List extent = at[2].items();
  for (int64_t i = std::ssize(extent); i < count; ++i) {
    extent.push_back(scaled_size(at, x.size(2 + i), item_of(factors, i).real()));
  }
  const DType dtype = x.dtype();
  const bool blends = filter != nearest && filter != nearest_exact;
  if (blends) x = widened(x);
  for (int64_t i = count - 1; i >= 0; --i) {
    Axis axis{2 + i,
              x.size(2 + i),
              item_of(extent, i),
              item_of(factors, i),
              at[3].flag(),
              blends && dtype == DType::UInt8};
    axis.ignores_factor = ignores_factor(at, filter, axis, extent);
    const bool stays =
        axis.from.known_integer() && axis.from.known_integer() == axis.to.known_integer();
    if (stays && (axis.factor.is_none() || axis.aligns_corners)) continue;
    x = filter(at, x, axis);
    // PyTorch rounds an image of bytes after each dimension.
    if (axis.blends_bytes) x = (x + 0.5).op("floor").op("clamp", {0, 255});
  }
  return x.to(dtype);
}

// The stock kernel applies a fractional factor even to a dimension that keeps its size.
Term resize_planes_to_nearest(const Site& at) {
  for (const Term& factor : at[4].items()) {
    if (factor.real() != std::floor(factor.real())) return resize(at, nearest);
  }
  return at.emit("upsample_nearest2d.vec", {at[0], at[2], at[4]});
}

Term resize_planes_linearly(const Site& at) {
  if (is_floating(at[0].dtype())) return at.emit("upsample_bilinear2d.vec", at.arguments());
  return at.call("upsample_bilinear2d", {at[0], Term(), at[1], at[2], at[3]});
}

Term shuffle_channels(const Site& at) {
  const Term grouped = unflatten(at[0], 1, {at[1], floor_divide(at[0].size(1), at[1])});
  return grouped.transpose(1, 2).reshape(at[0].sizes());
}

// The stock runtime samples only planes. The site's arguments are those of grid_sampler.
class VolumeSampler {
 public:
  explicit VolumeSampler(const Site& at) : at_(at) {}

  Term sample() const {
    require(at_[2].integer() <= kNearest,
            "a volume can be sampled only linearly or by the nearest");
    const Term& volume = at_[0];
    const Term voxels = reshape_from(volume, 2, {product_of(sizes_from(volume, 2))});
    std::vector<Tap> corners = taps_along(2);
    for (const int64_t dim : {3, 4}) corners = combined(corners, taps_along(dim), volume.size(dim));
    Term sum;
    for (const Tap& corner : corners) {
      const Term index =
          corner.index.expand({volume.size(0), volume.size(1), corner.index.size(2)});
      sum = scale_and_shift(voxels.op("gather", {2, index}), corner.weight, sum);
    }
    return unflatten(sum, 2, {at_[1].size(1), at_[1].size(2), at_[1].size(3)});
  }

 private:
  static constexpr int64_t kNearest = 1;
  static constexpr int64_t kZeros = 0;
  static constexpr int64_t kReflection = 2;

  // Both are [batch, 1, points].
  struct Tap {
    Term index, weight;
  };

  static std::vector<Tap> combined(const std::vector<Tap>& outer, const std::vector<Tap>& inner,
                                   const Term& inner_size) {
    std::vector<Tap> taps;
    for (const Tap& a : outer) {
      for (const Tap& b : inner)
        taps.push_back({a.index * inner_size + b.index, a.weight * b.weight});
    }
    return taps;
  }

  // In elements of the volume.
  Term positions_along(int64_t dim) const {
    const Term size = at_[0].size(dim);
    const Term given = at_[1].op("select.int", {4, 4 - dim});
    // The volume spans from 0 to 2.
    Term place = reshape_from(given, 1, {1, product_of(sizes_from(given, 1))}) + 1;
    if (at_[3].integer() == kReflection)
      place = 2 - (place.op("abs").op("fmod.Scalar", {4}) - 2).op("abs");
    Term position = at_[4].flag() ? place / 2 * (size - 1) : (place * size - 1) / 2;
    if (at_[3].integer() == kZeros) return position;
    return position.op("clamp", {0, size - 1});
  }

  std::vector<Tap> taps_along(int64_t dim) const {
    const auto tap = [&](const Term& place, const Term& weight) -> Tap {
      const Term inside = place.op("clamp", {0, at_[0].size(dim) - 1});
      return {inside.to(DType::Int64), inside.op("eq.Tensor", {place}).to(place.dtype()) * weight};
    };
    const Term position = positions_along(dim);
    if (at_[2].integer() == kNearest) return {tap(position.op("round"), 1)};
    const Term below = position.op("floor");
    const Term offset = position - below;
    return {tap(below, 1 - offset), tap(below + 1, offset)};
  }

  const Site& at_;
};

Term sample_grid(const Site& at) {
  return at[0].rank() == 4 ? at.call("grid_sampler_2d", at.arguments())
                           : VolumeSampler(at).sample();
}

// Each row of theta weighs the coordinates, from the last dimension backward, and then a 1.
Term affine_grid(const Site& at) {
  const Term& theta = at[0];
  const List sizes = at[1].items();
  const int64_t count = theta.size(1).integer();
  require(count == 2 || count == 3, "it makes grids of 2 or 3 dimensions, but was given {}", count);
  const auto column = [&](int64_t index) {
    return unflatten(theta.op("select.int", {2, index}), 1, joined(List(count, Term(1)), {count}));
  };
  Term grid = column(count);
  for (int64_t i = 0; i < count; ++i) {
    const Term& size = item_of(sizes, count + 1 - i);
    const Term span = at[2].flag() && size.known_integer() != 1 ? size - 1 : size;
    const Term line = (at.arange(size, theta.dtype()) * 2 - (size - 1)) / span;
    const Term coordinates = line.reshape(joined({size}, List(i + 1, Term(1))));
    grid = grid + column(i) * coordinates;
  }
  return grid;
}

}  // namespace

void add_resampling_rules(Rules& rules) {
  rules.add({
      {"upsample_nearest1d upsample_nearest1d.vec upsample_nearest2d upsample_nearest3d "
       "upsample_nearest3d.vec",
       kResize, bind_back(resize, nearest)},
      {"upsample_nearest2d.vec", kResize, resize_planes_to_nearest},
      {"_upsample_nearest_exact1d _upsample_nearest_exact1d.vec _upsample_nearest_exact2d "
       "_upsample_nearest_exact2d.vec _upsample_nearest_exact3d _upsample_nearest_exact3d.vec",
       kResize, bind_back(resize, nearest_exact)},
      {"upsample_linear1d upsample_linear1d.vec upsample_bilinear2d upsample_trilinear3d "
       "upsample_trilinear3d.vec",
       kResize, bind_back(resize, linear_filter)},
      {"upsample_bilinear2d.vec", "input, output_size, align_corners, scale_factors=None",
       resize_planes_linearly},
      {"upsample_bicubic2d upsample_bicubic2d.vec", kResize, bind_back(resize, cubic_filter)},
      {"_upsample_bilinear2d_aa _upsample_bilinear2d_aa.vec", kResize,
       bind_back(resize, antialiased_linear)},
      {"_upsample_bicubic2d_aa _upsample_bicubic2d_aa.vec", kResize,
       bind_back(resize, antialiased_cubic)},
      {"channel_shuffle native_channel_shuffle", "self, groups", shuffle_channels},
  });
  rules.add_in_float32({
      {"grid_sampler grid_sampler_3d",
       "input, grid, interpolation_mode, padding_mode, align_corners", sample_grid},
      {"affine_grid_generator", "theta, size, align_corners", affine_grid},
  });
}

}  // namespace etlens::compiler::decompositions
