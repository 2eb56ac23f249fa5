#include <algorithm>
#include <numeric>

#include <etlens/core/bytes.h>
#include <etlens/planner/planner.h>

namespace etlens::planner {

Plan plan_quickly(std::span<const Buffer> buffers) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return buffers[a].size > buffers[b].size; });
  Plan plan{std::vector<uint64_t>(buffers.size())};
  std::vector<size_t> placed;  // By offset.
  for (const size_t index : order) {
    const Buffer& buffer = buffers[index];
    uint64_t offset = 0;
    for (const size_t other : placed) {
      if (buffers[other].lower >= buffer.upper || buffer.lower >= buffers[other].upper) continue;
      if (offset + buffer.size <= plan.offsets[other]) break;
      offset =
          std::max(offset, align_up(plan.offsets[other] + buffers[other].size, buffer.alignment));
    }
    plan.offsets[index] = offset;
    plan.size = std::max(plan.size, checked_add(offset, buffer.size));
    const auto is_lower = [&](size_t other) { return plan.offsets[other] <= offset; };
    placed.insert(std::partition_point(placed.begin(), placed.end(), is_lower), index);
  }
  return plan;
}

}  // namespace etlens::planner
