#include <algorithm>
#include <bit>
#include <cmath>

#include <etlens/core/quantile_sketch.h>

namespace etlens {
namespace {

constexpr uint64_t kSignOfDouble = uint64_t{1} << 63;

// Integers that compare as the doubles do.
uint64_t to_ordered_bits(double number) {
  const auto bits = std::bit_cast<uint64_t>(number);
  return (bits & kSignOfDouble) != 0 ? ~bits : bits | kSignOfDouble;
}

double from_ordered_bits(uint64_t bits) {
  return std::bit_cast<double>((bits & kSignOfDouble) != 0 ? bits ^ kSignOfDouble : ~bits);
}

}  // namespace

void QuantileSketch::add(double sample, uint64_t count) {
  if (count == 0) return;
  add_to_bucket(to_ordered_bits(sample) >> (64 - kKeyBits), count);
  sum_ += sample * static_cast<double>(count);
  min_ = std::min(min_, sample);
  max_ = std::max(max_, sample);
}

void QuantileSketch::merge(const QuantileSketch& other) {
  for (const Bucket& bucket : other.buckets_) add_to_bucket(bucket.key, bucket.count);
  sum_ += other.sum_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

void QuantileSketch::add_to_bucket(uint64_t key, uint64_t count) {
  const auto is_before = [key](const Bucket& each) { return each.key < key; };
  auto bucket = std::partition_point(buckets_.begin(), buckets_.end(), is_before);
  if (bucket == buckets_.end() || bucket->key != key) bucket = buckets_.insert(bucket, {key, 0});
  bucket->count += count;
  count_ += count;
}

double QuantileSketch::sample_of_rank(uint64_t rank) const {
  if (rank == 0) return min_;
  if (rank + 1 >= count_) return max_;
  auto bucket = buckets_.begin();
  for (; rank >= bucket->count; ++bucket) rank -= bucket->count;
  const double middle = from_ordered_bits((2 * uint64_t{bucket->key} + 1) << (63 - kKeyBits));
  return std::clamp(std::isnormal(middle) ? middle : 0, min_, max_);
}

Distribution QuantileSketch::distribution() const {
  if (count_ == 0) return {};
  const auto percentile = [&](double fraction) {
    const double position = static_cast<double>(count_ - 1) * fraction;
    const auto below = static_cast<uint64_t>(position);
    return std::lerp(sample_of_rank(below), sample_of_rank(below + 1),
                     position - static_cast<double>(below));
  };
  return {.p10 = percentile(0.1),
          .p50 = percentile(0.5),
          .p90 = percentile(0.9),
          .avg = sum_ / static_cast<double>(count_),
          .min = min_,
          .max = max_};
}

}  // namespace etlens
