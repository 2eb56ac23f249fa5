#include <algorithm>
#include <cmath>

#include <etlens/analysis/compare/values/nearest_layout.h>
#include <etlens/core/element_reader.h>
#include <etlens/ops/views.h>

namespace etlens::comparing {
namespace {

// Misplaced infinities count first: under a causal mask, the finite elements that two orders have
// in common are just those on the diagonal, which agree.
std::pair<int64_t, double> distance_between(const Tensor& a, const Tensor& b) {
  int64_t misplaced = 0;
  double squares = 0;
  for_each_pair(a, b, [&](double x, double y) {
    if (std::isfinite(x) != std::isfinite(y)) ++misplaced;
    if (std::isfinite(x - y)) squares += (x - y) * (x - y);
  });
  return {misplaced, squares};
}

}  // namespace

std::vector<Dims> orders_giving(const Dims& sizes, const Dims& wanted) {
  constexpr size_t kMostMovedDims = 6;  // Each of their 720 orders may have to be tried.
  Dims places;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] != 1) places.push_back(static_cast<int64_t>(dim));
  }
  std::vector<Dims> orders;
  Dims moved = places;
  do {
    if (!std::ranges::equal(moved, wanted, {}, [&](int64_t dim) { return sizes[dim]; })) continue;
    Dims& order = orders.emplace_back(identity_order(sizes.size()));
    for (size_t i = 0; i < places.size(); ++i) order[places[i]] = moved[i];
  } while (moved.size() <= kMostMovedDims && std::next_permutation(moved.begin(), moved.end()));
  return orders;
}

Dims without_ones(const Dims& sizes) {
  Dims kept;
  for (const int64_t size : sizes) {
    if (size != 1) kept.push_back(size);
  }
  return kept;
}

std::optional<Dims> nearest_order(const Tensor& stored, const Tensor& wanted) {
  const std::vector<Dims> orders = orders_giving(stored.sizes, without_ones(wanted.sizes));
  if (orders.empty()) return std::nullopt;
  if (orders.size() == 1) return orders.front();
  std::vector<std::pair<int64_t, double>> distances;
  distances.reserve(orders.size());
  for (const Dims& order : orders) {
    distances.push_back(distance_between(wanted, permuted(stored, order).reshaped(wanted.sizes)));
  }
  return orders[std::ranges::min_element(distances) - distances.begin()];
}

}  // namespace etlens::comparing
