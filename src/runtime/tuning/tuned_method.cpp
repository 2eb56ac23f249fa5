#include <etlens/ops/views.h>
#include <etlens/runtime/tuning/passes.h>
#include <etlens/runtime/tuning/tuned_method.h>

namespace etlens {
namespace {

Tensor reshape_view(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Dims sizes = resolve_sizes(call.integers(1), self.numel());
  const std::optional<Tensor> view = reshaped(self, sizes);
  if (!view) fail("{} has no view of the shape {}", type_string(self), to_string(sizes));
  return *view;
}

}  // namespace

std::optional<TunedMethod> tune(const Method& method, const MemoryUse& use,
                                const NamedData& named_data, const SharedArenas& shared,
                                const OperatorTable& table, Workspace& workspace) {
  try {
    tuning::Draft draft(method, use, named_data, table, workspace);
    tuning::hoist_constants(draft);
    tuning::simplify_copies(draft);
    tuning::fuse_attention(draft);
    tuning::simplify_copies(draft);
    tuning::fuse_layers(draft);
    tuning::choose_layouts(draft);
    return tuning::finish(draft, shared);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::pair<const Operator*, bool> resolve_tuned(const OperatorName& name,
                                               const OperatorTable& table) {
  if (name.overload != kViewOverload) return {&table.at(name.full()), false};
  static const Operator kReshapeView = {.name = std::string(tuning::kReshape),
                                        .signature = "Tensor self, int[] size -> Tensor",
                                        .view = reshape_view};
  return {name.name == tuning::kReshape ? &kReshapeView : &table.at(name.name), true};
}

}  // namespace etlens
