#include <set>

#include <etlens/ops/evaluate.h>
#include <etlens/program/external_weights.h>
#include <etlens/runtime/binding.h>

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

BoundCall bind_call(const Method& method, const KernelCall& call, const Signature& signature) {
  using Results = Signature::Results;
  const size_t parameters = signature.parameters.size();
  const size_t outs = signature.results == Results::Self ? 0 : signature.result_count;
  // The result is then named once more, except by prim ops.
  const size_t given = call.args.size();
  require(given == parameters + outs || given == parameters + outs + 1,
          "it has {} values, but its operator takes {} arguments and gives {}", given, parameters,
          outs);

  const auto first_out = call.args.begin() + static_cast<ptrdiff_t>(parameters);
  BoundCall bound{{call.args.begin(), first_out}, {first_out, first_out + outs}};
  for (size_t i = 0; i < parameters; ++i) {
    if (signature.parameters[i].is_mutated()) bound.mutated.push_back(call.args[i]);
  }
  if (signature.results == Results::Self) {
    bound.results = {call.args.front()};
    if (given > parameters && call.args.back() != call.args.front()) {
      bound.returned = call.args.back();
    }
  } else if (signature.results == Results::TensorList) {
    const auto* list = std::get_if<TensorList>(&method.values[bound.results.front()]);
    require(list != nullptr && !list->is_optional, "its results should be a list of tensors");
    bound.results = list->items;
  }
  return bound;
}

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
    remedies.emplace_back(
        "Export without that partitioner, or trace it on ExecuTorch's own runtime with the runner "
        "in integrations/executorch");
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

Tensor contents_of(const TensorSpec& tensor, const NamedData& named_data) {
  Bytes bytes = tensor.data.value_or(Bytes());
  if (tensor.is_external) {
    const NamedData::Entry& entry = named_data.entries.find(tensor.name)->second;
    require_fitting_entry(tensor, entry);
    bytes = entry.bytes;
  }
  return aligned(Tensor::view(tensor.dtype, tensor.sizes, tensor.strides(), bytes));
}

}  // namespace etlens
