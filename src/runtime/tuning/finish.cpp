#include <set>

#include <etlens/planner/planner.h>
#include <etlens/program/operands.h>
#include <etlens/runtime/tuning/passes.h>

namespace etlens::tuning {
namespace {

constexpr uint64_t kTensorAlignment = 64;

OperatorName name_for(const Task& task) {
  const std::string& full = task.op->name;
  if (task.is_view) return {full, std::string(kViewOverload)};
  return OperatorName::parse(full);
}

KernelCall call_for(const Task& task, Method& method) {
  method.operators.push_back(name_for(task));
  KernelCall call{static_cast<int32_t>(method.operators.size()) - 1, task.arguments};
  const bool is_list = task.op->gives_list();
  ValueId returned = task.results.empty() ? -1 : task.result();
  if (is_list || task.results.size() > 1) {
    method.values.emplace_back(TensorList{task.results});
    returned = static_cast<ValueId>(method.values.size()) - 1;
  }
  if (is_list) {
    call.args.push_back(returned);
  } else {
    call.args.insert(call.args.end(), task.results.begin(), task.results.end());
  }
  if (!is_prim_op(method.operators.back())) call.args.push_back(returned);
  return call;
}

// Gives each tensor that needs memory a place of its own, so that none looks like a view of
// another, and drops those that nothing uses any more.
void spread_out(Method& method, const std::set<ValueId>& used, const ConstantOverrides& constants,
                const SharedArenas& shared) {
  const std::vector<bool> is_alias = alias_targets(method);
  uint64_t next = 0;
  for (ValueId id = 0; id < std::ssize(method.values); ++id) {
    auto* tensor = std::get_if<TensorSpec>(&method.values[id]);
    if (tensor == nullptr || constants.contains(id)) continue;
    if (!used.contains(id)) {
      method.values[id] = None();
    } else if (is_alias[id]) {
      tensor->placement.reset();
    } else if (!tensor->placement || !shared.contains(tensor->placement->arena)) {
      tensor->placement = Placement{1, next};
      next = checked_add(next, tensor->nbytes() + 1);
    }
  }
}

void plan_memory(Method& method, const SharedArenas& shared) {
  std::vector<Lifetime> lifetimes = memory_use_of(method).lifetimes;
  std::erase_if(lifetimes,
                [&](const Lifetime& each) { return shared.contains(each.placement.arena); });
  std::vector<planner::Buffer> buffers;
  buffers.reserve(lifetimes.size());
  for (const Lifetime& lifetime : lifetimes) {
    buffers.push_back({lifetime.first, lifetime.last + 1, lifetime.size, kTensorAlignment});
  }
  const planner::Plan plan = planner::plan_quickly(buffers);
  method.arena_sizes.resize(std::max<size_t>(method.arena_sizes.size(), 2));
  std::fill(method.arena_sizes.begin(), method.arena_sizes.end(), 0);
  method.arena_sizes[1] = plan.size;

  std::map<ValueId, uint64_t> offsets;
  for (size_t i = 0; i < lifetimes.size(); ++i) offsets[lifetimes[i].value] = plan.offsets[i];
  for (ValueId id = 0; id < std::ssize(method.values); ++id) {
    auto* tensor = std::get_if<TensorSpec>(&method.values[id]);
    if (tensor == nullptr || !tensor->placement || tensor->placement->arena != 1) continue;
    require(offsets.contains(id), "value {} has no lifetime", id);
    tensor->placement->offset = offsets[id];
  }
}

}  // namespace

TunedMethod finish(Draft& draft, const SharedArenas& shared) {
  Method& method = draft.method();
  std::set<ValueId> used;
  const auto use = [&](const std::vector<ValueId>& values) {
    for (const ValueId value : values) {
      for (const ValueId id : draft.tensors_in(value)) used.insert(id);
    }
  };
  use(method.inputs);
  use(method.outputs);

  TunedMethod tuned{.constants = draft.take_constants(), .fates = std::move(draft.fates())};
  method.instructions.clear();
  for (const Task& task : draft.tasks()) {
    if (task.is_removed) continue;
    use(task.arguments);
    use(task.results);
    method.instructions.push_back(task.kept ? *task.kept : call_for(task, method));
    tuned.origins.push_back(task.origin);
  }
  for (Instruction& instruction : method.instructions) {
    if (auto* jump = std::get_if<JumpFalseCall>(&instruction)) {
      const auto& origins = tuned.origins;
      jump->destination = static_cast<int32_t>(
          std::lower_bound(origins.begin(), origins.end(), jump->destination) - origins.begin());
    }
  }
  spread_out(method, used, tuned.constants, shared);
  plan_memory(method, shared);
  tuned.method = std::move(method);
  return tuned;
}

}  // namespace etlens::tuning
