#include <etlens/compiler/decompose/nn/families.h>

namespace etlens::compiler::nn {
namespace {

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
    const Term position = at_[4].flag() ? place / 2 * (size - 1) : (place * size - 1) / 2;
    return at_[3].integer() == kZeros ? position : position.op("clamp", {0, size - 1});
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

void add_grid_rules(Rules& rules) {
  rules.add_in_float32({
      {"grid_sampler grid_sampler_3d",
       "input, grid, interpolation_mode, padding_mode, align_corners", sample_grid},
      {"affine_grid_generator", "theta, size, align_corners", affine_grid},
  });
}

}  // namespace etlens::compiler::nn
