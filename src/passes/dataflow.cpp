#include <algorithm>
#include <unordered_map>

#include <etlens/passes/dataflow.h>

namespace etlens::ir {
namespace {

// Calls `visit` for the operation, and for each one in its regions.
template <class Visit>
void with_inner_ops(const Op& op, const Visit& visit) {
  visit(op);
  for (const Region& region : op.regions) walk(region, visit);
}

void sort_without_repeats(std::vector<size_t>& indices) {
  std::sort(indices.begin(), indices.end());
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
}

}  // namespace

Dataflow::Dataflow(const Function& function, Region& region) {
  // Values from outside the region are in neither: no order changes what they take.
  std::unordered_map<Id, size_t> step_of;
  std::unordered_map<Id, size_t> buffer_of;
  std::optional<size_t> last_draw;
  std::optional<size_t> last_guard;

  for (Op& op : region.ops) {
    if (op.kind == Op::Kind::Yield) break;
    const size_t index = steps.size();
    Step& step = steps.emplace_back(Step{&op});
    bool is_random = false;
    with_inner_ops(op, [&](const Op& each) {
      is_random = is_random || (each.op != nullptr && each.op->is_random);
      each.for_each_operand([&](Id id) {
        if (step_of.contains(id)) step.needs.push_back(step_of[id]);
        if (buffer_of.contains(id)) step.reads.push_back(buffer_of[id]);
      });
    });
    if (is_random) {
      if (last_draw) step.needs.push_back(*last_draw);
      last_draw = index;
    }
    // What follows a guard may count on it.
    if (last_guard) step.needs.push_back(*last_guard);
    if (op.is_guard()) last_guard = index;
    sort_without_repeats(step.needs);
    sort_without_repeats(step.reads);
    for (const size_t need : step.needs) steps[need].followers.push_back(index);
    for (const size_t buffer : step.reads) buffers[buffer].readers.push_back(index);

    for (const Id id : op.results) {
      step_of[id] = index;
      if (op.is(kReshape)) {
        if (!step.reads.empty()) buffer_of[id] = step.reads.front();
      } else if (function.type(id).is_tensor()) {
        buffer_of[id] = buffers.size();
        step.makes.push_back(buffers.size());
        buffers.push_back({function.type(id).max_bytes()});
      }
    }
  }
  region.ops.back().for_each_operand([&](Id id) {
    if (buffer_of.contains(id)) buffers[buffer_of[id]].is_output = true;
  });
}

}  // namespace etlens::ir
