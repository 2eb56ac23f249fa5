// Seeded problems for the planner, and their answers by the slowest and plainest means.
#pragma once

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include <etlens/core/bytes.h>
#include <etlens/planner/planner.h>

namespace etlens::planner {

inline bool are_in_conflict(const Buffer& a, const Buffer& b) {
  for (size_t i = 0; i < std::min(a.branches.size(), b.branches.size()); ++i) {
    if (a.branches[i].choice == b.branches[i].choice && a.branches[i].side != b.branches[i].side) {
      return false;
    }
  }
  return std::max(a.lower, b.lower) < std::min(a.upper, b.upper);
}

/// Stacking the buffers of a best plan in the order of their offsets gives one that is as good.
inline uint64_t least_size_by_brute_force(const std::vector<Buffer>& buffers) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<uint64_t> tops(buffers.size());
  uint64_t least = UINT64_MAX;
  do {
    for (size_t i = 0; i < order.size(); ++i) {
      const Buffer& buffer = buffers[order[i]];
      uint64_t floor = 0;
      for (size_t j = 0; j < i; ++j) {
        if (are_in_conflict(buffer, buffers[order[j]])) floor = std::max(floor, tops[j]);
      }
      tops[i] = align_up(floor, buffer.alignment) + buffer.size;
    }
    least = std::min(least, *std::max_element(tops.begin(), tops.end()));
  } while (std::next_permutation(order.begin(), order.end()));
  return least;
}

/// Odd seeds have alignments, and every third has branches.
inline std::vector<Buffer> random_problem(uint32_t seed, size_t count, int64_t times) {
  const std::vector<std::vector<Branch>> scopes = {
      {}, {}, {{0, 0}}, {{0, 1}}, {{0, 0}, {1, 0}}, {{0, 0}, {1, 1}}, {{2, 0}}, {{2, 1}}};
  std::mt19937 random(seed);
  std::vector<Buffer> buffers(count);
  for (Buffer& buffer : buffers) {
    buffer.lower = random() % times;
    buffer.upper = buffer.lower + 1 + random() % 4;
    buffer.size = 1 + random() % 6;
    if (seed % 2 == 1) buffer.alignment = 1 + random() % 4;
    if (seed % 3 == 0) buffer.branches = scopes[random() % scopes.size()];
  }
  return buffers;
}

/// Buffers that fill `height` bytes at all times, so that a plan of that size has no gap at all.
inline std::vector<Buffer> perfect_packing(uint32_t seed, int64_t times, uint64_t height) {
  std::mt19937 random(seed);
  std::vector<Buffer> buffers;
  std::vector<Buffer> stack = {{0, times, height}};
  for (int64_t time = 1; time < times; ++time) {
    // One or two neighbours die, and new buffers share out their bytes.
    auto place = stack.begin() + random() % stack.size();
    uint64_t bytes = 0;
    for (size_t deaths = 1 + random() % 2; deaths > 0 && place != stack.end(); --deaths) {
      bytes += place->size;
      buffers.push_back({place->lower, time, place->size});
      place = stack.erase(place);
    }
    const uint64_t cut = random() % bytes;
    place = stack.insert(place, {time, times, bytes - cut});
    if (cut > 0) stack.insert(place, {time, times, cut});
  }
  buffers.insert(buffers.end(), stack.begin(), stack.end());
  return buffers;
}

}  // namespace etlens::planner
