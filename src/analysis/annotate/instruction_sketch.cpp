#include <etlens/analysis/annotate/sketch.h>
#include <etlens/core/overloaded.h>
#include <etlens/delegates/registry.h>
#include <etlens/ops/operator_table.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

class ProgramSketcher {
 public:
  ProgramSketcher(const Method& method, const Accesses& accesses)
      : method_(method), accesses_(accesses) {}

  Sketch run() && {
    for (size_t i = 0; i < method_.inputs.size(); ++i) {
      add({OverviewNode::Kind::Input, format("input {}", i), "input"}, {method_.inputs[i]});
    }
    for (const ValueId id : accesses_.state) {
      add({OverviewNode::Kind::Input, format("state %{}", id), "state"}, {id});
    }
    for (int32_t index = 0; index < std::ssize(method_.instructions); ++index)
      add_instruction(index);
    for (size_t i = 0; i < method_.outputs.size(); ++i) {
      OverviewNode node{OverviewNode::Kind::Output, format("output {}", i), "output"};
      add_argument(node, "value", method_.outputs[i]);
      add(std::move(node), {});
    }
    return std::move(sketch_);
  }

 private:
  void add_instruction(int32_t index) {
    const Instruction& instruction = method_.instructions[index];
    OverviewNode node{.instruction = index};
    std::vector<ValueId> results;
    if (const auto* kernel = std::get_if<KernelCall>(&instruction)) {
      node.op = method_.operators[kernel->op].full();
      const Operands operands = operands_of(method_, *kernel);
      const Operator* op = OperatorTable::built_in().find(node.op);
      const auto parameters =
          op != nullptr ? Signature(op->signature).parameters : std::vector<Signature::Parameter>();
      for (size_t i = 0; i < operands.inputs.size(); ++i) {
        add_argument(node,
                     i < parameters.size() ? std::string(parameters[i].name) : std::to_string(i),
                     operands.inputs[i]);
      }
      results = operands.results;
      add_work(node, operands);
    } else if (const auto* call = std::get_if<DelegateCall>(&instruction)) {
      if (add_layers(index, *call)) return;
      node.op = node.backend = method_.delegates[call->delegate].backend;
      results = accesses_.by_instruction[index].writes;
      for (const ValueId id : call->args) {
        if (std::ranges::find(results, id) != results.end()) continue;
        add_argument(node, std::to_string(node.arguments.size()), id);
      }
    } else {
      // After a cond, a value has a source in each branch.
      if (const auto* move = std::get_if<MoveCall>(&instruction)) {
        const std::vector<NodeEdge> moved = sources_[accesses_.base[move->from]];
        sources_[move->to].insert(sources_[move->to].end(), moved.begin(), moved.end());
      }
      return;
    }
    node.name = format("{}_{}", OpName(node.op).base, index);
    sketch_.node_at[index] = sketch_.method.nodes.size();
    add(std::move(node), results);
  }

  void add_work(OverviewNode& node, const Operands& operands) const {
    std::vector<Dims> sizes;
    for (const ValueId id : operands.inputs) {
      const TensorSpec* tensor = method_.tensor(id);
      if (tensor == nullptr) continue;
      if (tensor->dynamism != Dynamism::Static && !tensor->is_constant()) return;
      sizes.push_back(tensor->sizes);
      node.operand_bytes += tensor->nbytes();
    }
    if (const TensorSpec* result =
            operands.results.empty() ? nullptr : method_.tensor(operands.results[0])) {
      node.flops = traits_of(node.op).count_flops(sizes, result->sizes);
    }
  }

  // False if the call has no layers that can be read.
  bool add_layers(int32_t index, const DelegateCall& call) {
    const Delegate& delegate = method_.delegates[call.delegate];
    const auto read = payload_at(method_, index).payload;  // `show` and `verify` report a problem.
    if (!read || read->layers.empty()) return false;
    const Payload& payload = *read;
    if (payload.inputs.size() + payload.outputs.size() != call.args.size()) return false;
    const std::string op_space = lower_case(payload.delegate_format.facts.name);
    MethodOverview& method = sketch_.method;
    const size_t group = sketch_.partition_at[index] = method.groups.size();
    method.groups.push_back({NodeGroup::Kind::Partition,
                             format("{} {}", delegate.backend, index),
                             {},
                             delegate.backend,
                             {},
                             index});
    std::map<size_t, size_t> writers;
    for (const PayloadLayer& layer : payload.layers) {
      const size_t number = &layer - payload.layers.data();
      OverviewNode node{.name = format("{}_{}_{}", layer.kind->name, index, number),
                        .op = format("{}.{}", op_space, layer.kind->name),
                        .group = group,
                        .debug_handle = layer.debug_handle.value_or(0),
                        .instruction = index,
                        .backend = delegate.backend};
      add_layer_arguments(node, layer, payload, call, writers);
      const PayloadValue& result = payload.values[layer.output];
      node.results.push_back({format("v{}", layer.output), type_string(result),
                              element_count(result.sizes) * size_of(result.dtype)});
      sketch_.layer_at[{index, number}] = writers[layer.output] = method.nodes.size();
      method.nodes.push_back(std::move(node));
    }
    for (size_t i = 0; i < payload.outputs.size(); ++i) {
      const auto writer = writers.find(payload.outputs[i]);
      if (writer != writers.end())
        sources_[call.args[payload.inputs.size() + i]] = {{writer->second}};
    }
    return true;
  }

  // `writers` gives the node of each of the payload's values so far.
  void add_layer_arguments(OverviewNode& node, const PayloadLayer& layer, const Payload& payload,
                           const DelegateCall& call, const std::map<size_t, size_t>& writers) {
    for (const std::optional<size_t> input : layer.inputs) {
      const std::string port = std::to_string(node.arguments.size());
      const auto outer = std::ranges::find(payload.inputs, input);
      if (input && outer != payload.inputs.end()) {
        add_argument(node, port, call.args[outer - payload.inputs.begin()]);
        continue;
      }
      node.arguments.emplace_back(port, input ? type_string(payload.values[*input]) : "None");
      if (input && writers.contains(*input)) node.inputs.push_back({writers.at(*input), 0, port});
    }
    if (layer.clamp) {
      node.arguments.emplace_back("clamp",
                                  format("[{}, {}]", layer.clamp->first, layer.clamp->second));
    }
  }

  void add(OverviewNode node, const std::vector<ValueId>& results) {
    for (const ValueId id : results) {
      const TensorSpec* tensor = method_.tensor(id);
      sources_[id] = {{sketch_.method.nodes.size(), node.results.size()}};
      node.results.push_back(
          {format("%{}", id),
           tensor != nullptr ? type_string(tensor->dtype, tensor->sizes) : "scalar",
           tensor != nullptr ? tensor->nbytes() : 0});
    }
    sketch_.method.nodes.push_back(std::move(node));
  }

  void add_argument(OverviewNode& node, const std::string& port, ValueId id) {
    node.arguments.emplace_back(port, read(node, port, id));
  }

  // Adds the edges that reading a value makes, and returns its text.
  std::string read(OverviewNode& node, const std::string& port, ValueId id) {
    if (id < 0) return "None";
    const auto found = sources_.find(sources_.contains(id) ? id : accesses_.base[id]);
    if (found != sources_.end()) {
      for (const NodeEdge& source : found->second)
        node.inputs.push_back({source.node, source.result, port});
      return format("%{}", id);
    }
    const auto list = [&](const std::vector<ValueId>& items) {
      return format("[{}]",
                    join(items, ", ", [&](ValueId item) { return read(node, port, item); }));
    };
    return match(
        method_.values[id], [&](const IntList& ints) { return list(ints.items); },
        [&](const TensorList& tensors) { return list(tensors.items); },
        [&](const TensorSpec& tensor) {
          return format("{}: {}", tensor.name.empty() ? format("%{}", id) : tensor.name,
                        type_string(tensor.dtype, tensor.sizes));
        },
        [](const std::vector<double>& items) { return format("[{}]", join(items)); },
        [](const std::vector<bool>& items) { return format("[{}]", join(items)); },
        [](const auto& literal) { return describe(Value(literal)); });
  }

  const Method& method_;
  const Accesses& accesses_;
  Sketch sketch_;
  std::unordered_map<ValueId, std::vector<NodeEdge>> sources_;
};

}  // namespace

Sketch sketch_of_program(const Method& method, const Accesses& accesses) {
  return ProgramSketcher(method, accesses).run();
}

Sketch sketch_of_trace(const Outline& outline) {
  Sketch sketch{{.has_edges = false}};
  for (const auto& [index, instruction] : outline.instructions) {
    const bool is_delegate = instruction.kind == InstructionKind::Delegate;
    if (!is_delegate && instruction.kind != InstructionKind::Kernel) continue;
    const std::string_view stem = is_delegate                ? "delegate"
                                  : instruction.name.empty() ? "operator"
                                                             : instruction.base_name();
    sketch.node_at[index] = sketch.method.nodes.size();
    sketch.method.nodes.push_back({.name = format("{}_{}", stem, index),
                                   .op = describe(instruction),
                                   .instruction = index,
                                   .backend = std::string(is_delegate ? kUnnamedBackend : "")});
  }
  return sketch;
}

}  // namespace etlens
