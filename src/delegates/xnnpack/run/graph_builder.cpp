#include <etlens/core/error.h>
#include <etlens/core/op_name.h>
#include <etlens/delegates/xnnpack/run/constants.h>
#include <etlens/delegates/xnnpack/run/graph_builder.h>

namespace etlens::xnnpack {
namespace {

std::vector<Argument> quantization_arguments(const BlobValue& value, Argument tensor,
                                             double scale) {
  const DType dtype = dtype_of(value.datatype);
  require(value.quantization.scheme == Quantization::Scheme::PerTensor && size_of(dtype) == 1,
          "a value that changes cannot be of the type {}", type_string(value));
  const int64_t least = dtype == DType::Int8 ? -128 : 0;
  return {std::move(tensor), {scale},       {int64_t{value.quantization.zero_point}},
          {least},           {least + 255}, {dtype}};
}

}  // namespace

void GraphBuilder::add_input(size_t value, const TensorType& type) {
  const std::string name = format("input_{}", model_.exported.input_roles.size());
  Graph& graph = model_.exported.graph;
  graph.inputs.push_back({ValueName{name}});
  graph.tensor_types[name] = type;
  model_.exported.input_roles.emplace_back();
  set_stored(value, {{ValueName{name}}, identity_order(type.sizes.size())});
}

void GraphBuilder::add_output(size_t value) {
  const Held held = stored(value);
  const Argument output = reordered(held, identity_order(held.order.size()));
  model_.exported.graph.outputs.push_back(output);
  model_.exported.output_roles.emplace_back();
}

Argument GraphBuilder::call(std::string_view op, std::vector<Argument> arguments) {
  std::vector<Node>& nodes = model_.exported.graph.nodes;
  Node node{
      .name = format("node_{}", nodes.size()), .op = OpName(op).in_graph(), .origin = origin_};
  for (Argument& argument : arguments) node.inputs.push_back({"", std::move(argument)});
  node.outputs.push_back({ValueName{node.name}});
  return nodes.emplace_back(std::move(node)).outputs.front();
}

Argument GraphBuilder::constant(const Tensor& tensor) {
  const std::string name = format("blob_constant_{}", model_.weights.size());
  model_.exported.graph.inputs.push_back({ValueName{name}});
  model_.exported.graph.tensor_types[name] = static_type(tensor.dtype, tensor.sizes);
  model_.exported.input_roles.push_back({PortRole::Kind::Constant, name});
  model_.weights[name] = tensor;
  return {ValueName{name}};
}

Argument GraphBuilder::reordered(const Held& held, const Dims& order) {
  Held source = held;
  require(source.order.size() <= order.size(), "a value has {} dimensions instead of {}",
          source.order.size(), order.size());
  while (source.order.size() < order.size()) {
    source.tensor = call("unsqueeze", {source.tensor, {int64_t{0}}});
    for (int64_t& dim : source.order) ++dim;
    source.order.insert(0, 0);
  }
  if (source.order == order) return source.tensor;
  Dims permutation = order;
  for (size_t dim = 0; dim < order.size(); ++dim) permutation[order[dim]] = source.order[dim];
  return call("permute_copy", {source.tensor, integer_list(permutation)});
}

Argument GraphBuilder::packed_filter(const FilterKey& key, const std::function<Tensor()>& pack) {
  const auto found = packed_filters_.find(key);
  return found != packed_filters_.end() ? found->second : packed_filters_[key] = constant(pack());
}

Argument GraphBuilder::dequantized(const BlobValue& value, Argument levels, double scale) {
  return call("quantized_decomposed.dequantize_per_tensor.default",
              quantization_arguments(value, std::move(levels), scale));
}

Argument GraphBuilder::quantized(const BlobValue& value, Argument reals, double scale) {
  return call("quantized_decomposed.quantize_per_tensor.default",
              quantization_arguments(value, std::move(reals), scale));
}

Held GraphBuilder::stored(size_t value) {
  if (const BlobValue& spec = blob_.values[value]; spec.constant && !values_[value].stored) {
    if (spec.datatype == Datatype::Int8) {
      set_stored(value,
                 {constant(stored_constant(spec, named_data_)), identity_order(spec.sizes.size())});
    } else {
      set_real(value, real(value));
    }
  }
  require(values_[value].stored.has_value(), "it reads value {} before anything gives it", value);
  return *values_[value].stored;
}

Held GraphBuilder::real(size_t value) {
  const BlobValue& spec = blob_.values[value];
  std::optional<Held>& real = values_[value].real;
  if (real) return *real;
  if (spec.constant) {
    return real.emplace(
        Held{constant(real_constant(spec, named_data_)), identity_order(spec.sizes.size())});
  }
  Held held = stored(value);
  const DType dtype = dtype_of(spec.datatype);
  if (!is_floating(dtype) && spec.datatype != Datatype::PlainInt32) {
    held.tensor = dequantized(spec, held.tensor, spec.quantization.scale);
  } else if (dtype != DType::Float32) {
    held.tensor = call("to.dtype", {held.tensor, {DType::Float32}});
  }
  return real.emplace(held);
}

Argument GraphBuilder::real(size_t value, const Dims& order) {
  return reordered(real(value), order);
}

void GraphBuilder::set_stored(size_t value, const Held& result) {
  require(result.order.size() == blob_.values[value].sizes.size(),
          "value {} has {} dimensions instead of {}", value, result.order.size(),
          blob_.values[value].sizes.size());
  values_[value].real.reset();
  values_[value].stored = result;
}

void GraphBuilder::set_real(size_t value, const Held& result) {
  const BlobValue& spec = blob_.values[value];
  const DType dtype = dtype_of(spec.datatype);
  Held held = result;
  if (spec.quantization.scheme == Quantization::Scheme::PerToken) {
    const Dims plain = identity_order(result.order.size());
    const Argument token_dims{int64_t{spec.quantization.token_dims}};
    set_stored(value, {call("etlens.round_tokens.default", {reordered(result, plain), token_dims}),
                       plain});
    values_[value].unrounded = result;
    return;
  }
  if (spec.datatype == Datatype::PlainInt32) {
    held.tensor = call("to.dtype", {call("round", {result.tensor}), {dtype}});
  } else if (!is_floating(dtype)) {
    held.tensor = quantized(spec, result.tensor, spec.quantization.scale);
  } else if (dtype != DType::Float32) {
    held.tensor = call("to.dtype", {result.tensor, {dtype}});
  }
  set_stored(value, held);
}

}  // namespace etlens::xnnpack
