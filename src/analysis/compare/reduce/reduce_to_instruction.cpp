#include <algorithm>

#include <etlens/analysis/compare/reduce/reduce_to_instruction.h>
#include <etlens/analysis/compare/replay/opened_call.h>
#include <etlens/delegates/registry.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/views.h>
#include <etlens/program/binding.h>
#include <etlens/program/operands.h>
#include <etlens/runtime/evaluate_instruction.h>
#include <etlens/runtime/inputs.h>

namespace etlens {
namespace {

// Makes room at the end of arena 1, with the padding that the method's delegates need.
Placement append_to_arena(Method& method, uint64_t size) {
  constexpr uint64_t kAlignment = 64;
  const Placement placement{1, method.arena_sizes[1]};
  method.arena_sizes[1] =
      align_up(checked_add(placement.offset + tail_padding_for(method), size), kAlignment);
  return placement;
}

// The entries that the delegate may need. If its blob may hide its keys, that is all opaque ones.
NamedData named_data_for(const Delegate& delegate, NamedData all) {
  const bool spells_out_keys = format_of(delegate.backend).facts.spells_out_keys;
  std::erase_if(all.entries, [&](const auto& entry) {
    const bool may_be_hidden = !spells_out_keys && !entry.second.layout;
    return !may_be_hidden && delegate.blob.text().find(entry.first) == std::string_view::npos;
  });
  return all;
}

// What one run of an instruction read, and what it should have given.
struct InstructionValues {
  std::map<ValueId, Value> read;
  std::vector<ValueId> results;
  std::vector<Value> expected;  // One for each result, or none if the reference fails too.
};

// A node's operands are the call's tensors and computed numbers, in the same order.
std::optional<InstructionValues> values_of_kernel_call(const Method& method, const KernelCall& call,
                                                       const Reproduction& reproduction) {
  const Node& node = *reproduction.nodes.back().node;
  Operands operands = operands_of(method, call);
  const bool is_in_place = method.operators[call.op].name.ends_with('_');
  if (is_in_place) operands.results = {call.args.front()};

  const std::vector<bool> is_variable = variables_of(method);
  std::vector<ValueId> ids = with_lists_opened(method, operands.inputs);
  std::erase_if(ids, [&](ValueId id) { return method.tensor(id) == nullptr && !is_variable[id]; });
  const std::vector<std::string_view> names = operand_names(node);
  const std::vector<std::string_view> results = value_names(node.outputs);
  if (names.size() != ids.size() || results.size() != operands.results.size()) return std::nullopt;

  InstructionValues values;
  for (size_t i = 0; i < ids.size(); ++i) {
    const Value* value = find_value(reproduction.operands, names[i]);
    if (value == nullptr ||
        std::holds_alternative<Tensor>(*value) != (method.tensor(ids[i]) != nullptr)) {
      return std::nullopt;
    }
    values.read[ids[i]] = *value;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const Value* expected = find_value(reproduction.expected, results[i]);
    if (expected != nullptr) values.expected.push_back(*expected);
    if (expected != nullptr || reproduction.expected.empty()) {
      values.results.push_back(operands.results[i]);
    }
  }
  return values;
}

std::optional<InstructionValues> values_of_delegate_call(const DelegateCall& call,
                                                         const Reproduction& reproduction) {
  const std::vector<Value>& inputs = reproduction.delegate_inputs;
  if (inputs.size() + reproduction.delegate_outputs.size() != call.args.size()) return std::nullopt;
  InstructionValues values{.results = {call.args.begin() + std::ssize(inputs), call.args.end()},
                           .expected = reproduction.delegate_outputs};
  for (size_t i = 0; i < inputs.size(); ++i) values.read[call.args[i]] = inputs[i];
  return values;
}

// The tensors that a method stores, and those that it works out from them alone, such as a
// transposed weight.
class ProgramConstants {
 public:
  ProgramConstants(const Method& method, const NamedData& named_data)
      : method_(method), named_data_(named_data), is_variable_(variables_of(method)) {
    for (size_t i = 0; i < method.instructions.size(); ++i) {
      if (const auto* call = std::get_if<KernelCall>(&method.instructions[i])) {
        for (const ValueId id : operands_of(method, *call).results) writers_.emplace(id, i);
      }
    }
  }

  // The value as the instruction `reader` finds it. Nothing if it depends on the call.
  std::optional<Value> at(ValueId id, size_t reader) const {
    const TensorSpec* spec = method_.tensor(id);
    if (spec == nullptr || !spec->is_constant()) return derived(id, reader);
    if (spec->is_external && !named_data_.entries.contains(spec->name)) {
      throw Error(format("the weight {} is not in the program", spec->name),
                  "Pass the .ptd that was exported with it");
    }
    return contents_of(*spec, named_data_);
  }

 private:
  std::optional<Value> derived(ValueId id, size_t reader) const {
    if (writers_.count(id) != 1 || writers_.find(id)->second >= reader) return std::nullopt;
    const size_t writer = writers_.find(id)->second;
    const Operands operands =
        operands_of(method_, std::get<KernelCall>(method_.instructions[writer]));
    std::map<ValueId, Value> given;
    for (const ValueId input : with_lists_opened(method_, operands.inputs)) {
      if (method_.tensor(input) == nullptr && !is_variable_[input]) continue;
      std::optional<Value> constant = at(input, writer);
      if (!constant) return std::nullopt;
      given[input] = std::move(*constant);
    }
    // Without operands it may be random. For that, and for an operator that etlens lacks, the value
    // that the run logged becomes an input of the reduced program.
    const KernelCall& call = std::get<KernelCall>(method_.instructions[writer]);
    if (given.empty() ||
        OperatorTable::built_in().find(method_.operators[call.op].full()) == nullptr)
      return std::nullopt;
    const auto result = std::ranges::find(operands.results, id) - operands.results.begin();
    return evaluate_instruction(method_, writer, given, named_data_).at(result);
  }

  const Method& method_;
  const NamedData& named_data_;
  std::vector<bool> is_variable_;
  std::multimap<ValueId, size_t> writers_;
};

// Copies one instruction and its values. Every tensor gets memory of its own.
class InstructionCopier {
 public:
  InstructionCopier(const Method& source, size_t index, const NamedData& named_data,
                    const InstructionValues& values)
      : source_(source), index_(index), values_(values), constants_(source, named_data) {}

  ReducedProgram run() && {
    if (const auto* call = std::get_if<KernelCall>(&source_.instructions[index_])) {
      method_.operators = {source_.operators[call->op]};
      method_.instructions = {KernelCall{0, copies_of(call->args)}};
    } else {
      copy_delegate_call(std::get<DelegateCall>(source_.instructions[index_]));
    }
    method_.outputs = copies_of(values_.results);
    return {{.methods = {std::move(method_)}}, {std::move(inputs_), values_.expected}};
  }

 private:
  void copy_delegate_call(const DelegateCall& call) {
    method_.delegates = {source_.delegates[call.delegate]};
    DelegateCall copy{0, copies_of(call.args), call.scratch};
    for (Scratch& scratch : copy.scratch)
      scratch.placement = append_to_arena(method_, scratch.size);
    method_.instructions = {std::move(copy)};
  }

  std::vector<ValueId> copies_of(std::vector<ValueId> ids) {
    for (ValueId& id : ids) {
      if (id < 0) continue;
      if (!copies_.contains(id)) add_copy_of(id);
      id = copies_.at(id);
    }
    return ids;
  }

  void add_copy_of(ValueId id) {
    ValueSpec spec = source_.values[id];
    const auto read = values_.read.find(id);
    const bool is_read = read != values_.read.end();
    bool is_input = false;
    if (std::vector<ValueId>* items = listed_ids(spec)) {
      *items = copies_of(*items);
    } else if (auto* tensor = std::get_if<TensorSpec>(&spec)) {
      *tensor = detached(*tensor, id);
      is_input = is_read && !tensor->data;
    } else if (is_read) {
      std::visit(
          [&]<class T>(const T& number) {
            if constexpr (std::is_arithmetic_v<T>) spec = number;
          },
          read->second);
    }
    const ValueId copy = copies_[id] = static_cast<ValueId>(method_.values.size());
    method_.values.push_back(std::move(spec));
    if (!is_input) return;
    method_.inputs.push_back(copy);
    inputs_.push_back(read->second);
  }

  // The tensor with its contents if they are constant, and else with a place in the new arena.
  TensorSpec detached(const TensorSpec& original, ValueId id) {
    TensorSpec spec{original.dtype, original.sizes, original.dim_order, original.dynamism};
    const std::optional<Value> constant = constants_.at(id, index_);
    if (!constant) {
      spec.placement = append_to_arena(method_, spec.nbytes());
      return spec;
    }
    const Tensor tensor = std::get<Tensor>(conformed(*constant, spec));
    spec.sizes = tensor.sizes;
    spec.dynamism = Dynamism::Static;
    spec.data = Bytes(tensor.data, tensor.nbytes(), tensor.owner);
    return spec;
  }

  const Method& source_;
  size_t index_;
  const InstructionValues& values_;
  ProgramConstants constants_;
  Method method_{.name = "forward", .arena_sizes = {0, 0}};
  std::vector<Value> inputs_;
  std::map<ValueId, ValueId> copies_;
};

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

// Permuted by `order`, `result` has the layout of `expected`.
Tensor in_layout_of(const Tensor& result, const Tensor& expected, const Dims& order) {
  Tensor laid = converted(expected, result.dtype).clone().reshaped(result.sizes);
  laid.strides = dense_strides(result.sizes, order);
  return laid;
}

}  // namespace

std::optional<ReducedProgram> reduce_to_instruction(const Reproduction& reproduction,
                                                    const Build& subject) {
  if (subject.program == nullptr || !reproduction.instruction) return std::nullopt;
  const Method& method = subject.program->method(reproduction.graph->name());
  const auto index = static_cast<size_t>(*reproduction.instruction);
  if (index >= method.instructions.size()) return std::nullopt;

  const auto* kernel_call = std::get_if<KernelCall>(&method.instructions[index]);
  const auto* delegate_call = std::get_if<DelegateCall>(&method.instructions[index]);
  std::optional<InstructionValues> values;
  if (kernel_call != nullptr) values = values_of_kernel_call(method, *kernel_call, reproduction);
  if (delegate_call != nullptr) values = values_of_delegate_call(*delegate_call, reproduction);
  if (!values) return std::nullopt;

  const NamedData named_data = comparing::all_named_data(subject);
  ReducedProgram reduced = InstructionCopier(method, index, named_data, *values).run();
  if (delegate_call != nullptr) {
    reduced.program.named_data =
        named_data_for(method.delegates[delegate_call->delegate], named_data);
  }
  return reduced;
}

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
  const auto extracted = payload->extract_layers(reproduction.layer->steps, [&](size_t value) {
    return value_in_call(value, *payload, compiled, inputs);
  });
  if (!extracted) return std::nullopt;

  delegate.blob = extracted->blob;
  const std::vector<Tensor>& arguments = extracted->arguments;
  ReducedProgram reduced{{.methods = {method_calling(delegate, arguments)}}};
  reduced.program.named_data = named_data_for(delegate, named_data);
  reduced.test_case = {
      {arguments.begin(), arguments.end() - 1},
      {in_layout_of(arguments.back(), reproduction.layer->expected, reproduction.layer->order)}};
  return reduced;
}

const Value* find_value(const std::vector<Reproduction::NamedValue>& values,
                        std::string_view name) {
  const auto found = std::find_if(values.begin(), values.end(),
                                  [&](const auto& named) { return named.name == name; });
  return found != values.end() ? &found->value : nullptr;
}

}  // namespace etlens
