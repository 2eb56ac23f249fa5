#include <etlens/ops/evaluate.h>
#include <etlens/program/binding.h>
#include <etlens/program/structure.h>

namespace etlens {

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

Tensor contents_of(const TensorSpec& tensor, const NamedData& named_data) {
  Bytes bytes = tensor.data.value_or(Bytes());
  if (tensor.is_external) {
    const NamedData::Entry& entry = named_data.entries.find(tensor.name)->second;
    require_fitting_entry(tensor, entry);
    bytes = entry.bytes;
  }
  return aligned(Tensor::view(tensor.dtype, tensor.sizes, tensor.strides(), bytes));
}

Value literal_of(const ValueSpec& spec) {
  return std::visit(
      []<class T>(const T& content) {
        if constexpr (std::is_constructible_v<Value, T>) return Value(content);
        return Value();
      },
      spec);
}

}  // namespace etlens
