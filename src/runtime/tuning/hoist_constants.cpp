#include <etlens/ops/views.h>
#include <etlens/runtime/tuning/passes.h>

namespace etlens::tuning {
namespace {

bool can_hoist(Draft& draft, const Task& task) {
  const auto is_known = [&](ValueId id) { return draft.is_known(id); };
  const auto may_be_constant = [&](ValueId id) {
    return draft.method().tensor(id) != nullptr && !draft.is_pinned(id);
  };
  return task.op != nullptr && !task.is_removed &&
         std::all_of(task.arguments.begin(), task.arguments.end(), is_known) &&
         std::all_of(task.results.begin(), task.results.end(), may_be_constant);
}

std::vector<Value> computed_results(Draft& draft, const Task& task) {
  std::vector<Operand> operands;
  for (const ValueId id : task.arguments) operands.push_back(draft.operand(id));
  const Tensor* source = operands.empty() ? nullptr : std::get_if<Tensor>(operands.data());
  if (source != nullptr && task.results.size() == 1 &&
      source->dtype == draft.spec(task.result()).dtype) {
    if (task.op->view != nullptr) return {evaluate_view(*task.op, operands)};
    if (task.is(kReshape)) {
      const Dims sizes = infer_results(*task.op, operands).front().sizes;
      if (const auto view = reshaped(*source, sizes)) return {*view};
    }
  }
  std::vector<ResultRequest> requests;
  for (const ValueId id : task.results) requests.push_back({draft.spec(id).dtype});
  return draft.evaluate(task.op->name, operands, std::move(requests));
}

bool fit_their_specs(Draft& draft, const Task& task, const std::vector<Value>& results) {
  for (size_t i = 0; i < task.results.size(); ++i) {
    const ValueId id = task.results[i];
    if (draft.is_static(id) && std::get<Tensor>(results[i]).sizes != draft.sizes(id)) return false;
  }
  return true;
}

}  // namespace

void hoist_constants(Draft& draft) {
  for (Task& task : draft.tasks()) {
    if (!can_hoist(draft, task)) continue;
    std::vector<Value> results;
    try {
      results = computed_results(draft, task);
    } catch (const Error&) {
      continue;  // It is reported if and when the instruction runs.
    }
    if (!fit_their_specs(draft, task, results)) continue;
    for (size_t i = 0; i < task.results.size(); ++i) {
      draft.make_constant(task.results[i], std::get<Tensor>(results[i]));
    }
    draft.remove(task, {Fate::Kind::Hoisted});
  }
}

}  // namespace etlens::tuning
