#include <etlens/analysis/compare/reduce/reduce_to_layer.h>
#include <etlens/analysis/compare/replay/opened_call.h>
#include <etlens/delegates/xnnpack/xnnpack_reader.h>
#include <etlens/delegates/xnnpack/xnnpack_writer.h>
#include <etlens/ops/views.h>

namespace etlens {
namespace {

using xnnpack::Blob;
using BlobTensors = std::map<size_t, Tensor>;  // By the blob's values.

// The layer, after the one that quantizes its input at run time: no call can take such a value.
std::vector<xnnpack::Layer> layers_to_keep(const Blob& blob, size_t index) {
  std::vector<xnnpack::Layer> kept;
  for (const xnnpack::Layer& earlier : std::span(blob.layers).first(index)) {
    const bool is_dynamic = blob.values[earlier.output].datatype == xnnpack::Datatype::DynamicInt8;
    if (is_dynamic && earlier.output == blob.layers[index].inputs.front()) kept.push_back(earlier);
  }
  kept.push_back(blob.layers[index]);
  return kept;
}

BlobTensors values_around(const std::vector<xnnpack::Layer>& kept, const Blob& blob,
                          const NamedData& named_data, const std::vector<Value>& inputs) {
  const auto is_wanted = [&](size_t value) {
    return std::any_of(kept.begin(), kept.end(), [&](const xnnpack::Layer& layer) {
      return layer.output == value ||
             std::count(layer.inputs.begin(), layer.inputs.end(), value) > 0;
    });
  };
  BlobTensors tensors;
  auto input = inputs.begin();
  for (const std::optional<size_t> value : blob.inputs) {
    if (value) tensors[*value] = std::get<Tensor>(*input++);
  }
  xnnpack::CompiledBlob compiled(blob, named_data, inputs, {.mode = Mode::Faithful});
  compiled.start(inputs);
  while (const auto progress = compiled.step()) {
    if (!progress->ends_layer || !is_wanted(blob.layers[*progress->layer].output)) continue;
    tensors[blob.layers[*progress->layer].output] = compiled.layer_result().clone();
  }
  return tensors;
}

// With values of its own, at the sizes of this run. `arguments` gets the inputs, then the result.
Blob blob_of(std::vector<xnnpack::Layer> layers, const Blob& whole, const BlobTensors& tensors,
             std::vector<Tensor>& arguments) {
  Blob blob;
  std::map<size_t, size_t> renamed;
  const auto rename = [&](size_t value, bool is_read) {
    const auto [entry, is_new] = renamed.try_emplace(value, blob.values.size());
    if (!is_new) return entry->second;
    xnnpack::BlobValue& copy = blob.values.emplace_back(whole.values[value]);
    if (copy.constant) return entry->second;
    copy.sizes = tensors.at(value).sizes;
    if (is_read) blob.inputs.emplace_back(entry->second);
    if (is_read) arguments.push_back(tensors.at(value));
    return entry->second;
  };
  const size_t result = layers.back().output;
  for (xnnpack::Layer& layer : layers) {
    for (std::optional<size_t>& input : layer.inputs) {
      if (input) input = rename(*input, true);
    }
    layer.output = rename(layer.output, false);
  }
  arguments.push_back(tensors.at(result));
  blob.outputs = {layers.back().output};
  blob.layers = std::move(layers);
  return blob;
}

Method method_calling(const Blob& blob, const std::vector<Tensor>& arguments) {
  constexpr uint64_t kRoom = 64;  // XNNPACK reads a little past the end of a tensor.
  Method method{.name = "forward", .arena_sizes = {0, 0}};
  DelegateCall call;
  for (const Tensor& tensor : arguments) {
    call.args.push_back(static_cast<ValueId>(method.values.size()));
    method.values.emplace_back(TensorSpec{tensor.dtype, tensor.sizes, identity_order(tensor.rank()),
                                          Dynamism::Static, Placement{1, method.arena_sizes[1]}});
    method.arena_sizes[1] += align_up<uint64_t>(tensor.nbytes() + kRoom, kRoom);
  }
  method.inputs.assign(call.args.begin(), call.args.end() - 1);
  method.outputs = {call.args.back()};
  method.instructions = {std::move(call)};
  method.delegates = {{std::string(kXnnpackBackend), write_xnnpack(blob)}};
  return method;
}

Tensor in_layout_of(const Tensor& result, const Tensor& expected, bool is_channels_last) {
  if (!is_channels_last) return expected.reshaped(result.sizes);
  return permuted(expected.reshaped(permuted(result, {0, 3, 1, 2}).sizes), {0, 2, 3, 1});
}

}  // namespace

ReducedProgram reduce_to_layer(const Reproduction& reproduction, const Build& subject) {
  const Method& method = subject.program->method(reproduction.graph->name());
  const auto& call =
      std::get<DelegateCall>(method.instructions.at(reproduction.instruction.value()));
  const Blob whole = read_xnnpack(method.delegates[call.delegate].blob);
  const NamedData named_data = comparing::all_named_data(subject);
  const std::vector<xnnpack::Layer> kept = layers_to_keep(whole, reproduction.layer->index);
  const BlobTensors tensors =
      values_around(kept, whole, named_data,
                    comparing::blob_inputs_of(whole, method, call, reproduction.delegate_inputs));

  std::vector<Tensor> arguments;
  const Blob blob = blob_of(kept, whole, tensors, arguments);
  ReducedProgram reduced{{.methods = {method_calling(blob, arguments)}}};
  reduced.program.named_data = named_data_for(reduced.program.methods[0].delegates[0], named_data);
  reduced.test_case = {{arguments.begin(), arguments.end() - 1},
                       {in_layout_of(arguments.back(), reproduction.layer->expected,
                                     reproduction.layer->is_channels_last)}};
  return reduced;
}

}  // namespace etlens
