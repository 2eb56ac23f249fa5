#include <etlens/analysis/compare/reduce/reduce_to_layer.h>
#include <etlens/analysis/compare/replay/opened_call.h>
#include <etlens/delegates/registry.h>
#include <etlens/ops/views.h>

namespace etlens {
namespace {

// One of the payload's values, in a call on these inputs.
Tensor value_in_call(size_t value, const Payload& payload, CompiledPayload& compiled,
                     const std::vector<Value>& inputs) {
  auto input = inputs.begin();
  for (const std::optional<size_t> each : payload.inputs) {
    if (each == value) return std::get<Tensor>(*input);
    if (each) ++input;
  }
  compiled.start(inputs);
  while (const auto progress = compiled.step()) {
    if (progress->ends_layer && payload.layers[*progress->layer].output == value) {
      return compiled.layer_result().clone();
    }
  }
  fail("no layer of the blob gives its value {}", value);
}

Method method_calling(const Delegate& delegate, const std::vector<Tensor>& arguments) {
  Method method{.name = "forward", .delegates = {delegate}, .arena_sizes = {0, 0}};
  DelegateCall call;
  for (const Tensor& tensor : arguments) {
    call.args.push_back(static_cast<ValueId>(method.values.size()));
    method.values.emplace_back(TensorSpec{tensor.dtype, tensor.sizes, identity_order(tensor.rank()),
                                          Dynamism::Static,
                                          append_to_arena(method, tensor.nbytes())});
  }
  method.inputs.assign(call.args.begin(), call.args.end() - 1);
  method.outputs = {call.args.back()};
  method.instructions = {std::move(call)};
  return method;
}

Tensor in_layout_of(const Tensor& result, const Tensor& expected, bool is_channels_last) {
  if (!is_channels_last) return expected.reshaped(result.sizes);
  return permuted(expected.reshaped(permuted(result, {0, 3, 1, 2}).sizes), {0, 2, 3, 1});
}

}  // namespace

std::optional<ReducedProgram> reduce_to_layer(const Reproduction& reproduction,
                                              const Build& subject) {
  if (!reproduction.layer) return std::nullopt;
  const Method& method = subject.program->method(reproduction.graph->name());
  const auto& call =
      std::get<DelegateCall>(method.instructions.at(reproduction.instruction.value()));
  Delegate delegate = method.delegates[call.delegate];
  const auto payload = format_of(delegate.backend).read(delegate);
  const NamedData named_data = comparing::all_named_data(subject);
  const std::vector<Value> inputs =
      comparing::payload_inputs_of(*payload, method, call, reproduction.delegate_inputs);
  CompiledPayload compiled(*payload, named_data, shapes_of(inputs), {.mode = Mode::Faithful});
  const auto extracted = payload->extract_layer(reproduction.layer->index, [&](size_t value) {
    return value_in_call(value, *payload, compiled, inputs);
  });
  if (!extracted) return std::nullopt;

  delegate.blob = extracted->blob;
  const std::vector<Tensor>& arguments = extracted->arguments;
  ReducedProgram reduced{{.methods = {method_calling(delegate, arguments)}}};
  reduced.program.named_data = named_data_for(delegate, named_data);
  reduced.test_case = {{arguments.begin(), arguments.end() - 1},
                       {in_layout_of(arguments.back(), reproduction.layer->expected,
                                     reproduction.layer->is_channels_last)}};
  return reduced;
}

}  // namespace etlens
