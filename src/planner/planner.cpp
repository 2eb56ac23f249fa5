#include <algorithm>
#include <numeric>

#include <etlens/core/bytes.h>
#include <etlens/planner/planner.h>
#include <etlens/planner/scopes.h>

namespace etlens::planner {

Plan plan_quickly(std::span<const Buffer> buffers) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return buffers[a].size > buffers[b].size; });
  Plan plan{std::vector<uint64_t>(buffers.size()), 0, find_peak(buffers).bytes};
  const ScopeTree tree(buffers);
  std::vector<size_t> placed;  // By offset.
  for (const size_t index : order) {
    const Buffer& buffer = buffers[index];
    uint64_t offset = 0;
    for (const size_t other : placed) {
      if (buffers[other].lower >= buffer.upper || buffer.lower >= buffers[other].upper) continue;
      if (!tree.can_coexist(tree.scope_of(index), tree.scope_of(other))) continue;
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

Plan plan(std::span<const Buffer> buffers, const Options&) { return plan_quickly(buffers); }

}  // namespace etlens::planner
