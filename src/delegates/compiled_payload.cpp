#include <etlens/compiler/compile.h>
#include <etlens/delegates/compiled_payload.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/views.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

// A program says only that a tensor is dynamic, and not in which dimensions, nor which sizes are
// equal. So each size gets a symbol of its own, and the kernels check and broadcast at run time.
Model import_payload(const Payload& payload, const NamedData& named_data,
                     std::span<const InputShapes> shapes, bool keeps_layers) {
  std::vector<TensorType> types;
  std::map<std::string, SymbolRange> ranges;
  for (const std::optional<size_t> value : payload.inputs) {
    if (!value) continue;
    const InputShapes& input = shapes[types.size()];
    types.push_back(static_type(payload.values[*value].dtype, input.sizes));
    for (SymbolicSize& size : types.back().sizes) {
      if (!input.is_dynamic || size.value <= 1) continue;
      // A bare symbol could be 0, against which lowering guards each product with more steps.
      const std::string symbol = format("s{}", ranges.size());
      size.expression = symbol + " + 1";
      ranges[symbol] = {0, size.value.value_or(1) - 1};
    }
  }
  Model model = payload.to_graph(named_data, types, keeps_layers);
  model.exported.symbol_ranges = std::move(ranges);
  return model;
}

Model specialize_payload(const Payload& payload, const NamedData& named_data,
                         std::span<const InputShapes> shapes, bool keeps_layers) {
  std::vector<Value> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const DType dtype = payload.values[payload.inputs[i].value()].dtype;
    inputs.emplace_back(Tensor::without_data(dtype, shapes[i].sizes));
    if (shapes[i].number) inputs.back() = *shapes[i].number;
  }
  return payload.graph_for(named_data, inputs, keeps_layers);
}

// Null unless the slot has room for a tensor of `spec`, apart from the inputs.
std::byte* memory_for(const TensorSpec& spec, const Slot& slot, std::span<const Value> inputs) {
  const auto* tensor = std::get_if<Tensor>(&slot.content);
  if (tensor == nullptr || !slot.is_writable || tensor->dtype != spec.dtype ||
      slot.capacity < spec.nbytes()) {
    return nullptr;
  }
  const auto overlaps = [&](const Value& value) {
    const auto* input = std::get_if<Tensor>(&value);
    return input != nullptr && input->data < tensor->data + slot.capacity &&
           tensor->data < input->data + input->span_bytes();
  };
  return std::ranges::any_of(inputs, overlaps) ? nullptr : tensor->data;
}

}  // namespace

Value as_payload_input(const Value& argument, const Dims& dim_order, const PayloadValue& value) {
  const auto refuse = [&] {
    fail("an input is {}, but the blob takes {}", describe(argument), type_string(value));
  };
  const std::optional<Tensor> tensor = as_tensor(argument);
  if (!tensor || (tensor->dtype != value.dtype && !value.is_converted)) refuse();
  if (value.is_number) {
    if (tensor->numel() != 1) refuse();
    return load_integer(*tensor, 0);
  }
  const Tensor laid =
      converted(is_dim_order(dim_order, tensor->rank()) ? permuted(*tensor, dim_order) : *tensor,
                value.dtype);
  if (laid.rank() == value.sizes.size()) return laid;
  if (laid.numel() != element_count(value.sizes)) refuse();
  return laid.reshaped(value.sizes);  // The blob has no scalars.
}

Tensor as_call_output(const Tensor& given, const Dims& dim_order, DType declared_dtype,
                      const Dims& declared_sizes) {
  const Tensor output = converted(given, declared_dtype);
  if (output.rank() != declared_sizes.size()) {
    if (output.numel() != element_count(declared_sizes)) {
      fail("the blob gives {}, which is not of the shape {}", type_string(output),
           to_string(declared_sizes));
    }
    return output.reshaped(declared_sizes);
  }
  Dims inverse = identity_order(output.rank());
  for (size_t dim = 0; dim < dim_order.size(); ++dim)
    inverse[dim_order[dim]] = static_cast<int64_t>(dim);
  return permuted(output, inverse);
}

std::vector<InputShapes> shapes_of(std::span<const Value> inputs) {
  std::vector<InputShapes> shapes;
  shapes.reserve(inputs.size());
  for (const Value& input : inputs) {
    const auto* tensor = std::get_if<Tensor>(&input);
    shapes.push_back(tensor != nullptr ? InputShapes{tensor->sizes}
                                       : InputShapes{.number = std::get<int64_t>(input)});
  }
  return shapes;
}

CompiledPayload::CompiledPayload(const Payload& payload, const NamedData& named_data,
                                 std::span<const InputShapes> inputs, const RunOptions& options)
    : options_{.mode = options.mode,
               .kernels = options.kernels,
               .threads = options.threads,
               .workspace = options.workspace} {
  const bool keeps_layers = options.mode == Mode::Faithful;
  std::vector<Model> models;
  if (!payload.obstacle.empty()) {
    throw Error(format("etlens cannot run the {} blob: {}", payload.delegate_format.facts.name,
                       payload.obstacle),
                std::string(kPassTheRecord), {}, Error::Kind::Unsupported);
  }
  models.push_back((payload.is_specialized ? specialize_payload : import_payload)(
      payload, named_data, inputs, keeps_layers));
  compiler::Compiled compiled;
  try {
    compiled = compiler::compile(std::move(models), {.optimize = !keeps_layers,
                                                     .plans_quickly = true,
                                                     .keeps_guards = false,
                                                     .target = &host_target(),
                                                     .rules = payload.rules});
  } catch (const Error& error) {
    // Each operator of a specialized payload is known, so what one refuses is its arguments.
    if (error.kind() == Error::Kind::Unsupported && !payload.is_specialized) throw;
    throw Error(format("the {} blob does not fit its inputs, or is damaged: {}",
                       payload.delegate_format.facts.name, error.cause()),
                "Check the shapes of the inputs, or export it anew");
  }
  program_ = std::move(compiled.program);

  const Method& method = program_.methods.front();
  const std::vector<Node>& nodes = compiled.lowered.front().exported.graph.nodes;
  progress_.resize(method.instructions.size());
  std::vector<bool> has_ended(payload.layers.size());
  const auto& mapped = compiled.debug_maps.front().instructions;
  for (auto entry = mapped.rbegin(); entry != mapped.rend(); ++entry) {
    const std::optional<size_t> layer = nodes.at(entry->second.handles.front() - 1).origin.layer;
    if (!layer) continue;
    progress_[entry->first] = {layer, !has_ended[*layer]};
    has_ended[*layer] = true;
  }
  executable_.emplace(method, program_.named_data, options_);
}

void CompiledPayload::start(std::span<const Value> inputs) { executable_->start(inputs); }

void CompiledPayload::start_in(std::shared_ptr<std::byte> arena, std::span<const Value> inputs,
                               std::span<Slot* const> outputs) {
  borrow_arena(std::move(arena));
  const Method& method = program_.methods.front();
  // Only in the tuned mode does a view follow the tensor that it is taken from.
  const bool may_borrow = executable_->mode() == Mode::Tuned;
  for (size_t i = 0; may_borrow && i < outputs.size(); ++i) {
    if (const TensorSpec* spec = method.tensor(method.outputs[i]))
      executable_->borrow_for(method.outputs[i], memory_for(*spec, *outputs[i], inputs));
  }
  for (size_t i = 0; may_borrow && i < inputs.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&inputs[i]))
      executable_->borrow_for(method.inputs[i], tensor->is_contiguous() ? tensor->data : nullptr);
  }
  start(inputs);
}

std::optional<CompiledPayload::Progress> CompiledPayload::step() {
  const int32_t next = executable_->next_instruction();
  executable_->step();
  if (next < 0 || next >= std::ssize(progress_)) return std::nullopt;
  last_ = next;
  return progress_[next];
}

Tensor CompiledPayload::layer_result() const {
  const Method& method = program_.methods.front();
  const auto& call = std::get<KernelCall>(method.instructions[last_]);
  return std::get<Tensor>(executable_->value(operands_of(method, call).results.front()));
}

}  // namespace etlens
