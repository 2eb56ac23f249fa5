#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include <etlens/quantizer/histogram.h>
#include <etlens/quantizer/knob.h>

namespace etlens::quantizer {
namespace {

// Numbers that the histogram takes to be equal.
struct Point {
  double position = 0;
  double count = 0;
  double effect = 0;  // The function of the position.
  double slope = 1;
};

// `points` are in ascending order.
double squared_error(std::span<const Point> points, const Range& range) {
  // Rounding errors cancel in sums and averages, but clipping always errs to the same side.
  const double kClippingWeight = knob("CLIP", 4);
  const auto first =
      std::ranges::lower_bound(points, range.lowest() - range.scale / 2, {}, &Point::position);
  const auto last =
      std::ranges::upper_bound(points, range.highest() + range.scale / 2, {}, &Point::position);
  double rounding = 0;
  for (auto point = first; point != last; ++point)
    rounding += point->count * point->slope * point->slope;
  double clipping = 0;
  const auto clip = [&](auto begin, auto end, const Point& edge) {
    for (; begin != end; ++begin)
      clipping += begin->count * std::pow(begin->effect - edge.effect, 2);
  };
  clip(points.begin(), first, *first);
  clip(last, points.end(), *std::prev(last));
  return rounding * range.scale * range.scale / 12 + kClippingWeight * clipping;
}

void apply_function(const Histogram::Function& function, double step, std::span<Point> points) {
  std::vector<float> numbers;
  for (const Point& point : points) {
    for (const double offset : {-step, 0.0, step})
      numbers.push_back(static_cast<float>(point.position + offset));
  }
  function(numbers);
  for (size_t i = 0; i < points.size(); ++i) {
    points[i].effect = numbers[3 * i + 1];
    points[i].slope = (numbers[3 * i + 2] - numbers[3 * i]) / (2 * step);
  }
}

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

void Histogram::Records::add(float size) {
  constexpr size_t kKept = 5;
  sizes.insert(std::ranges::upper_bound(sizes, size, std::greater()), size);
  sizes.resize(std::min(sizes.size(), kKept));
}

// In an exponential tail, a record is beaten by as much as the top values exceed the next one.
double Histogram::Records::next() const {
  if (sizes.size() < 2) return sizes.empty() ? 0 : sizes[0];
  const double excess =
      std::accumulate(sizes.begin(), sizes.end() - 1, 0.0) / static_cast<double>(sizes.size() - 1) -
      sizes.back();
  return sizes[0] + excess;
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
  for (const float size : added.lows_.sizes) lows_.add(size);
  for (const float size : added.highs_.sizes) highs_.add(size);
}

Range Histogram::best_range(const Function& then) const {
  const double least = -lows_.next();
  const double greatest = highs_.next();
  if (least == greatest) return Range::covering(-1, 1);
  const double width = 2.0 * limit_ / kBins;
  // Unseen samples will set new records. With few numbers, those decide the range.
  const double kRecordCount = knob("RECORD", 1);
  std::vector<Point> points = {{least, kRecordCount, least}};
  for (size_t bin = 0; bin < kBins; ++bin) {
    const double middle = (static_cast<double>(bin) + 0.5) * width - limit_;
    const double position = std::clamp(middle, least, greatest);
    if (middle + width > least && middle - width < greatest)
      points.push_back({position, counts_[bin], position});
  }
  points.push_back({greatest, kRecordCount, greatest});
  if (then) apply_function(then, width, points);

  std::array<double, 2> ends = {least, greatest};
  double lowest_error = squared_error(points, Range::covering(least, greatest));
  constexpr int kCandidates = 96;
  constexpr double kShrinkage = 0.97;
  for (const size_t side : {1, 0, 1}) {
    std::array<double, 2> tried = ends;
    tried[side] = side == 0 ? least : greatest;
    for (int i = 0; i < kCandidates && tried[side] != 0; ++i, tried[side] *= kShrinkage) {
      const double error = squared_error(points, Range::covering(tried[0], tried[1]));
      if (error >= lowest_error) continue;
      lowest_error = error;
      ends = tried;
    }
  }
  return Range::covering(ends[0] * knob("HEAD", 1), ends[1] * knob("HEAD", 1));
}

}  // namespace etlens::quantizer
