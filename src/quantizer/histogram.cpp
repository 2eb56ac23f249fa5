#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include <etlens/quantizer/histogram.h>

namespace etlens::quantizer {
namespace {

// Numbers that the histogram takes to be equal.
struct Point {
  double position = 0;
  double count = 0;
};

// The squared error of any range, from running totals.
class RangeErrors {
 public:
  explicit RangeErrors(std::vector<Point> points) {
    std::ranges::stable_sort(points, {}, &Point::position);
    Totals sum;
    for (const auto& [position, count] : points) {
      positions_.push_back(position);
      before_.push_back(sum);
      sum = {sum.count + count, sum.positions + count * position,
             sum.squares + count * position * position};
    }
    before_.push_back(sum);
  }

  double of(const Range& range) const {
    // Rounding errors cancel in sums and averages, but clipping always errs to the same side.
    constexpr double kClippingWeight = 4;
    const size_t first =
        std::ranges::lower_bound(positions_, range.lowest() - range.scale / 2) - positions_.begin();
    const size_t end = std::ranges::upper_bound(positions_, range.highest() + range.scale / 2) -
                       positions_.begin();
    if (first >= end) return INFINITY;
    return (before_[end].count - before_[first].count) * range.scale * range.scale / 12 +
           kClippingWeight * (distance(0, first, positions_[first]) +
                              distance(end, positions_.size(), positions_[end - 1]));
  }

 private:
  // Each term is weighted by its point's count.
  struct Totals {
    double count = 0;
    double positions = 0;
    double squares = 0;
  };

  // The sum of the squared distances of some points from `edge`.
  double distance(size_t first, size_t end, double edge) const {
    const Totals& a = before_[first];
    const Totals& b = before_[end];
    return b.squares - a.squares - 2 * edge * (b.positions - a.positions) +
           edge * edge * (b.count - a.count);
  }

  std::vector<double> positions_;
  std::vector<Totals> before_;
};

}  // namespace

Range Range::covering(double low, double high) {
  constexpr double kSmallestScale = 0x1p-40;
  const double scale = std::max((high - low) / UINT8_MAX, kSmallestScale);
  return {static_cast<float>(scale), static_cast<int32_t>(std::lrint(INT8_MIN - low / scale))};
}

void Range::round(std::span<float> numbers) const {
  const float low = lowest();
  const float high = highest();
  const float step = scale;
  for (float& x : numbers) x = nearest_integer(std::min(std::max(x, low), high) / step) * step;
}

// As integers the bits of floats of one sign rise with their size, and such a loop vectorizes.
std::pair<float, float> extremes_of(std::span<const float> numbers) {
  int32_t negative = 0;
  int32_t positive = 0;
  for (const float x : numbers) {
    positive = std::max(positive, std::bit_cast<int32_t>(x));
    negative = std::max(negative, std::bit_cast<int32_t>(x) ^ INT32_MIN);
  }
  return {-std::bit_cast<float>(negative), std::bit_cast<float>(positive)};
}

void Histogram::Reach::add(float size) {
  constexpr size_t kKept = 256;
  farthest = std::max(farthest, size);
  if (of_first_calls.size() < kKept) of_first_calls.push_back(size);
}

double Histogram::Reach::spread() const {
  constexpr double kWidest = 4;
  constexpr double kOfOneCall = 1.5;
  if (of_first_calls.size() < 2) return kOfOneCall;
  std::vector<float> sorted = of_first_calls;
  std::ranges::sort(sorted);
  const double median = sorted[(sorted.size() - 1) / 2];
  return farthest < kWidest * median ? farthest / median : kWidest;
}

void Histogram::widen_to(float magnitude) {
  if (limit_ == 0) limit_ = std::ldexp(1.0F, std::max(std::ilogb(magnitude), -100));
  for (; limit_ <= magnitude; limit_ *= 2) {
    std::vector<double> merged(kBins);
    for (size_t bin = 0; bin < kBins; ++bin) merged[kBins / 4 + bin / 2] += counts_[bin];
    counts_ = std::move(merged);
  }
}

void Histogram::add(std::span<const float> numbers) {
  const auto [low, high] = extremes_of(numbers);
  lows_.add(-low);
  highs_.add(high);
  widen_to(std::max(-low, high));
  constexpr auto kMiddle = static_cast<float>(kBins) / 2;
  const float factor = kMiddle / limit_;
  // Neighbours count in different copies, so that a run of equal numbers does not stall the loop.
  constexpr size_t kCopies = 4;
  std::vector<uint32_t> counts((kBins + 1) * kCopies);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const auto bin = static_cast<uint32_t>(numbers[i] * factor + kMiddle);
    counts[bin * kCopies + i % kCopies] += numbers[i] != 0 ? 1 : 0;
  }
  for (size_t i = 0; i < counts.size(); ++i) counts_[std::min(i / kCopies, kBins - 1)] += counts[i];
}

void Histogram::add(const Histogram& other) {
  if (other.limit_ == 0) return;
  Histogram added = other;
  widen_to(added.limit_ / 2);
  added.widen_to(limit_ / 2);
  for (size_t bin = 0; bin < kBins; ++bin) counts_[bin] += added.counts_[bin];
  // Of values that must share a range, the widest decides.
  if (added.lows_.farthest >= lows_.farthest) lows_ = added.lows_;
  if (added.highs_.farthest >= highs_.farthest) highs_ = added.highs_;
}

Range Histogram::best_range() const {
  if (lows_.farthest == 0 && highs_.farthest == 0) return Range::covering(-1, 1);
  const double width = 2.0 * limit_ / kBins;
  // Unseen calls will go further, and the more so the more the samples differ. So the numbers also
  // count, less and less, as if they were larger by rising powers of that spread.
  constexpr double kOdds = 0.015;
  constexpr double kRecordOdds = 0.2;
  std::vector<Point> points;
  std::array<double, 2> widest{};
  for (const double power : {0.0, 0.5, 1.0}) {
    const double low_factor = std::pow(lows_.spread(), power);
    const double high_factor = std::pow(highs_.spread(), power);
    for (size_t bin = 0; bin < kBins; ++bin) {
      const double middle = (static_cast<double>(bin) + 0.5) * width - limit_;
      const double position = std::clamp<double>(middle, -lows_.farthest, highs_.farthest);
      if (std::abs(position - middle) >= width) continue;
      points.push_back({position * (position < 0 ? low_factor : high_factor),
                        counts_[bin] * std::pow(kOdds, 2 * power)});
    }
    widest = {-lows_.farthest * low_factor, highs_.farthest * high_factor};
    // With few numbers, the next record is what decides.
    for (const double record : widest) points.push_back({record, std::pow(kRecordOdds, 2 * power)});
  }
  const RangeErrors errors(std::move(points));

  constexpr int kCandidates = 256;
  constexpr double kShrinkage = 0.98;
  std::array<double, 2> ends = widest;
  double lowest_error = errors.of(Range::covering(ends[0], ends[1]));
  for (const size_t side : {1, 0, 1}) {
    std::array<double, 2> tried = ends;
    tried[side] = widest[side];
    for (int i = 0; i < kCandidates && tried[side] != 0; ++i, tried[side] *= kShrinkage) {
      const double error = errors.of(Range::covering(tried[0], tried[1]));
      if (error >= lowest_error) continue;
      lowest_error = error;
      ends = tried;
    }
  }
  return Range::covering(ends[0], ends[1]);
}

}  // namespace etlens::quantizer
