#include <set>

#include <etlens/program/structure.h>
#include <etlens/runtime/runnable.h>

namespace etlens {
namespace {

void check_delegate_calls(const Method& method, const RunOptions& options) {
  for (size_t index = 0; index < method.instructions.size(); ++index) {
    const auto* call = std::get_if<DelegateCall>(&method.instructions[index]);
    if (call == nullptr) continue;
    const Backend& backend = *options.backends.at(method.delegates[call->delegate].backend);
    at_place(format("instruction {} of {}", index, method.name),
             [&] { backend.check(method, *call); });
  }
}

}  // namespace

void require_runnable(const Method& method, const NamedData& named_data,
                      const RunOptions& options) {
  std::set<std::string> operators;
  std::set<std::string> backends;
  std::set<std::string> weights;
  for (const OperatorName& op : method.operators) {
    if (options.table().find(op.full()) == nullptr) operators.insert(op.full());
  }
  for (const Delegate& delegate : method.delegates) {
    if (!options.backends.contains(delegate.backend)) backends.insert(delegate.backend);
  }
  for (const ValueSpec& value : method.values) {
    const auto* tensor = std::get_if<TensorSpec>(&value);
    if (tensor != nullptr && tensor->is_external && !named_data.entries.contains(tensor->name)) {
      weights.insert(tensor->name);
    }
  }

  std::vector<std::string> missing;
  std::vector<std::string> remedies;
  if (!operators.empty()) {
    missing.push_back(format("{} ({})", counted(operators.size(), "operator"), join(operators)));
    remedies.emplace_back("Export without those operators, or add kernels through the C++ API");
  }
  if (!backends.empty()) {
    missing.push_back(format("{} ({})", counted(backends.size(), "backend"), join(backends)));
    remedies.push_back(
        format("{}, or run it on ExecuTorch's own runtime with --on", kPassTheRecord));
  }
  if (!weights.empty()) {
    missing.push_back(format("{} ({}{})", counted(weights.size(), "external weight"),
                             *weights.begin(), weights.size() > 1 ? ", ..." : ""));
    remedies.emplace_back(kPassTheWeights);
  }
  if (missing.empty()) return check_delegate_calls(method, options);
  throw Error(format("{} needs what is not here: {}", method.name, join(missing, "; ")),
              join(remedies, ". "));
}

}  // namespace etlens
