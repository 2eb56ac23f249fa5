#include <etlens/analysis/compare/reduce/reduce.h>
#include <etlens/analysis/compare/reduce/reduce_to_instruction.h>
#include <etlens/compiler/compile.h>
#include <etlens/core/overloaded.h>
#include <etlens/delegates/registry.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/runtime/inputs.h>

namespace etlens {
namespace {

// Numbers that the run worked out, such as sizes, become literals.
void freeze_numbers(Argument& argument, const Reproduction& reproduction) {
  if (auto* items = std::get_if<Argument::List>(&argument.content)) {
    for (Argument& item : *items) freeze_numbers(item, reproduction);
  }
  const auto* name = argument.get_if<ValueName>();
  const Value* value = name != nullptr ? find_value(reproduction.operands, name->name) : nullptr;
  if (value == nullptr) return;
  match(
      *value, [](const Tensor&) {}, [&](const auto& number) { argument.content = number; });
}

// A graph of just the bad nodes, with the static shapes of this one run.
ExportedGraph graph_of_bad_nodes(const Reproduction& reproduction, std::vector<Value>& inputs) {
  Graph graph;
  const auto declare = [&](const Reproduction::NamedValue& named) {
    const auto* tensor = std::get_if<Tensor>(&named.value);
    return tensor != nullptr &&
           graph.tensor_types.emplace(named.name, static_type(tensor->dtype, tensor->sizes)).second;
  };
  for (const Reproduction::NamedValue& operand : reproduction.operands) {
    if (!declare(operand)) continue;
    graph.inputs.push_back({ValueName{operand.name}});
    inputs.push_back(operand.value);
  }
  for (const Reproduction::NamedValue& result : reproduction.expected) {
    declare(result);
    graph.outputs.push_back({ValueName{result.name}});
  }
  for (const PlacedNode& placed : reproduction.nodes) {
    Node& node = graph.nodes.emplace_back(*placed.node);
    for (Node::Input& input : node.inputs) freeze_numbers(input.argument, reproduction);
    for (const std::string_view name : value_names(node.outputs)) {
      const TensorType* type = placed.graph->type_of(name);
      if (type != nullptr && is_static(*type)) graph.tensor_types.emplace(name, *type);
    }
  }
  // Where the reference fails too, nothing is expected.
  if (graph.outputs.empty() && !graph.nodes.empty()) {
    for (const std::string_view name : value_names(graph.nodes.back().outputs)) {
      graph.outputs.push_back({ValueName{std::string(name)}});
    }
  }
  return {graph, std::vector<PortRole>(graph.inputs.size()),
          std::vector<PortRole>(graph.outputs.size())};
}

ReducedProgram reduce_to_nodes(const Reproduction& reproduction) {
  ReducedProgram reduced;
  const Model model{.exported = graph_of_bad_nodes(reproduction, reduced.test_case.inputs)};
  reduced.program = compiler::compile({model}, {.optimize = false}).program;
  // An input that is changed in place comes back too, before the results.
  std::vector<ValueId>& outputs = reduced.program.methods[0].outputs;
  outputs.erase(outputs.begin(), outputs.end() - std::ssize(model.exported.graph.outputs));
  for (const Reproduction::NamedValue& result : reproduction.expected) {
    reduced.test_case.expected_outputs.push_back(result.value);
  }
  return reduced;
}

// Upstream copies and compares raw bytes, so a test case needs the method's dimension orders.
Bundle bundle_of(ReducedProgram reduced) {
  const Method& method = reduced.program.methods[0];
  TestCase& test_case = reduced.test_case;
  for (size_t i = 0; i < test_case.inputs.size(); ++i) {
    test_case.inputs[i] = conformed(test_case.inputs[i], method.values[method.inputs[i]]);
  }
  for (size_t i = 0; i < test_case.expected_outputs.size(); ++i) {
    Value& expected = test_case.expected_outputs[i];
    try {
      expected = conformed(expected, method.values[method.outputs[i]]);
    } catch (const Error&) {
      continue;  // The fault is that the result has another type, and the test should show it.
    }
  }
  return {{"the reduced program", pte_bytes(reduced.program)}, {{method.name, {test_case}}}};
}

[[noreturn]] void explain_lack_of_reproduction(const Divergence& first) {
  const std::string& node = first.where.node;
  if (first.kind == Divergence::Kind::Failure) {
    throw Error(format("{} failed, so there is no result to expect of it", node),
                "`etlens bundle` packs the whole program with its inputs");
  }
  if (first.kind == Divergence::Kind::Output) {
    throw Error("no one operator is to blame",
                "`etlens bundle` packs the whole program with its inputs");
  }
  if (first.cause && first.cause->kind == Cause::Kind::Weight) {
    throw Error(
        format("the weight {} differs, but no result on these inputs shows it", first.cause->name),
        "Export the program and the record from the same checkpoint");
  }
  if (first.is_quantization_loss()) {
    throw Error(
        format("{} does as it is told, and the fault lies in its quantization range", node));
  }
  throw Error(format("the fault is not one of {} alone, or its operands are not known", node),
              "Give the call's inputs with --inputs, and trace every intermediate value");
}

}  // namespace

Reduction reduce(const Comparison& comparison, const Build& subject) {
  const Divergence& first = comparison.divergences.at(0);
  const std::string& node = first.where.node;
  if (!comparison.reproduction) explain_lack_of_reproduction(first);
  const Reproduction& reproduction = *comparison.reproduction;
  if (auto reduced = reduce_to_layer(reproduction, subject)) {
    const std::vector<size_t>& steps = reproduction.layer->steps;
    const DelegateFormat& backend = format_of(reduced->program.methods[0].delegates[0].backend);
    return {bundle_of(std::move(*reduced)),
            format("node{} {} of the {} call at instruction {} of {}", steps.size() > 1 ? "s" : "",
                   join(steps), backend.facts.name, *reproduction.instruction,
                   subject.program->file_name)};
  }
  if (auto reduced = reduce_to_instruction(reproduction, subject)) {
    return {bundle_of(std::move(*reduced)),
            format("instruction {} of {}", *reproduction.instruction, subject.program->file_name)};
  }
  const size_t count = reproduction.nodes.size();
  return {
      bundle_of(reduce_to_nodes(reproduction)),
      format("{}{} compiled from the record, so without the program's own weights and delegates",
             node, count > 1 ? format(" and {} before it", counted(count - 1, "node")) : "")};
}

}  // namespace etlens
