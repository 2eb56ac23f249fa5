// torchvision's operators on boxes, which are rows of x1, y1, x2 and y2.
#include <cmath>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

// The greatest number of `dtype` that is not above `limit`, so that comparing with either agrees.
double rounded_down(DType dtype, double limit) {
  const auto nearest = static_cast<float>(limit);
  if (dtype == DType::Float64) return limit;
  return nearest > limit ? std::nextafter(nearest, -HUGE_VALF) : nearest;
}

// Each turn keeps the best box that is left, and drops those that overlap it too much. So the time
// goes by the boxes kept, and no matrix of all pairs is needed.
Term suppress_overlaps(const Site& at) {
  const Term order = at[1].op("argsort", {0, true});
  const Term corners = pick_any(at[0], 0, order).transpose(0, 1);
  const Term low = corners.slice(0, 0, 2);
  const Term high = corners.slice(0, 2, 4);
  const auto area_of = [](const Term& sides) {
    return sides.op("select.int", {0, 0}) * sides.op("select.int", {0, 1});
  };
  const Term areas = area_of(high - low);
  const Term places = at.arange(order.size(0));
  const double threshold = rounded_down(areas.dtype(), at[2].real());

  const auto keep_best = [&](const List& state) -> List {
    const Term best = state[0].to(DType::UInt8).op("argmax", {0, true});
    const Term far = high.op("minimum", {pick(high, 1, best)});
    const Term shared = area_of((far - low.op("maximum", {pick(low, 1, best)})).op("clamp", {0}));
    const Term overlaps = shared / (pick(areas, 0, best) + areas - shared);
    const Term is_best = places.op("eq.Tensor", {best});
    const Term is_settled = is_best + overlaps.op("gt.Scalar", {threshold});
    return {state[0] * is_settled.op("logical_not"), state[1] + is_best};
  };
  const List first = {at.full(places.sizes(), true, DType::Bool),
                      at.full(places.sizes(), false, DType::Bool)};
  const List last = at.loop(
      first, [](const List& state) { return List{state[0].op("any")}; }, keep_best);
  return pick_any(order, 0, last[1].op("nonzero").op("select.int", {1, 0}));
}

// The bins of every region along one axis of the image. Tensors are [regions, bins or 1].
class RegionBins {
 public:
  // `axis` is 0 for x and 1 for y. The site's arguments are those of roi_align.
  RegionBins(const Site& at, int64_t axis) : extent_(at[0].size(3 - axis)) {
    const bool is_aligned = at[6].flag();
    const auto edge = [&](int64_t column) {
      return at[1].slice(1, column, column + 1) * at[2] - (is_aligned ? 0.5 : 0.0);
    };
    const Term start = edge(1 + axis);
    Term length = edge(3 + axis) - start;
    if (!is_aligned) length = length.op("clamp", {1});
    bin_size_ = length / at[4 - axis];
    starts_ = start + at.arange(at[4 - axis], start.dtype()) * bin_size_;
    // A region that is not finite would make the loop endless.
    constexpr int64_t kMostSamples = 4096;
    samples = at[5].integer() > 0
                  ? start.op("full_like", {at[5]})
                  : bin_size_.op("ceil").op("nan_to_num").op("clamp", {0, kMostSamples});
    most_samples = at[5].integer() > 0
                       ? at[5]
                       : pad_dimension(flattened(samples), 0, 1, 0).op("amax").to(DType::Int64);
  }

  struct Pixel {
    Term index, weight;
  };

  // The two pixels beside each bin's `k`th sample. A region with fewer samples gives them no
  // weight.
  std::array<Pixel, 2> pixels_of(const Term& k) const {
    const Term step = k.to(samples.dtype());
    const Term place = starts_ + (step + 0.5) * bin_size_ / samples.op("clamp", {1});
    const Term counts = place.op("ge.Scalar", {-1}) * place.op("le.Scalar", {extent_}) *
                        samples.op("gt.Tensor", {step});
    const Term inside = choose(counts, place, 0).op("clamp", {0, extent_ - 1});
    const Term below = inside.op("floor");
    const Term share = inside - below;
    return {{{below.to(DType::Int64), choose(counts, 1 - share, 0)},
             {inside.op("ceil").to(DType::Int64), share}}};
  }

  Term samples;       // In each bin.
  Term most_samples;  // A number, or a tensor of no dimensions.

 private:
  Term extent_, starts_, bin_size_;
};

// Each turn adds one sample to every bin of every region.
Term align_regions(const Site& at) {
  const Term& images = at[0];
  const Term pixels = reshape_before(images.permute({0, 2, 3, 1}), 3,
                                     {images.size(0) * images.size(2) * images.size(3)});
  const Term first_rows = at[1].slice(1, 0, 1).to(DType::Int64) * images.size(2);
  const RegionBins columns(at, 0);
  const RegionBins rows(at, 1);
  const auto add_samples = [&](const Term& k, const List& state) {
    const Term row_sample = floor_divide(k, columns.most_samples);
    const auto across = columns.pixels_of(k - row_sample * columns.most_samples);
    Term sum = state[0];
    for (const RegionBins::Pixel& row : rows.pixels_of(row_sample)) {
      const Term starts = ((first_rows + row.index) * images.size(3)).unsqueeze(2);
      for (const RegionBins::Pixel& column : across) {
        const Term weights = row.weight.unsqueeze(2) * column.weight.unsqueeze(1);
        sum = sum + pick(pixels, 0, starts + column.index.unsqueeze(1)) * weights.unsqueeze(3);
      }
    }
    return List{sum};
  };
  const Term zeros = at.full({at[1].size(0), at[3], at[4], images.size(1)}, 0, images.dtype());
  const Term sums = repeated(at, rows.most_samples * columns.most_samples, {zeros}, add_samples)[0];
  const Term counts = (rows.samples * columns.samples).op("clamp", {1});
  return (sums / counts.reshape({at[1].size(0), 1, 1, 1})).permute({0, 3, 1, 2});
}

}  // namespace

void add_detection_rules(Rules& rules) {
  rules.add_in_float32({
      {"torchvision.nms.default", "dets, scores, iou_threshold", suppress_overlaps},
      {"torchvision.roi_align.default",
       "input, rois, spatial_scale, pooled_height, pooled_width, sampling_ratio, aligned",
       align_regions},
  });
}

}  // namespace etlens::compiler::decompositions
