#include <algorithm>

#include <etlens/compiler/lowered.h>
#include <etlens/compiler/nodes.h>
#include <etlens/compiler/passes/dataflow.h>
#include <etlens/core/name_map.h>

namespace etlens::compiler {
namespace {

void for_each_read(const Node& node, const std::function<void(const std::string&)>& visit) {
  for_each_operand(node, visit);
  for (const Graph* body : node.bodies()) {
    for (const Node& inner : body->nodes) for_each_read(inner, visit);
    for (const std::string_view name : value_names(body->outputs)) visit(std::string(name));
  }
}

bool draws_random_numbers(const Node& node) {
  const std::vector<const Graph*> bodies = node.bodies();
  const Operator* op = bodies.empty() ? operator_for(node.op) : nullptr;
  if (op != nullptr) return op->is_random;
  return std::any_of(bodies.begin(), bodies.end(), [](const Graph* body) {
    return std::any_of(body->nodes.begin(), body->nodes.end(), draws_random_numbers);
  });
}

void sort_without_repeats(std::vector<size_t>& indices) {
  std::sort(indices.begin(), indices.end());
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
}

}  // namespace

Dataflow::Dataflow(const Graph& graph, const Graph& top) : steps(graph.nodes.size()) {
  // Values from outside the graph are in neither: no order changes what they take.
  NameMap<size_t> step_of;
  NameMap<size_t> buffer_of;
  std::optional<size_t> last_draw;
  std::optional<size_t> last_guard;

  for (size_t index = 0; index < steps.size(); ++index) {
    const Node& node = graph.nodes[index];
    Step& step = steps[index];
    for_each_read(node, [&](const std::string& name) {
      if (step_of.contains(name)) step.needs.push_back(step_of[name]);
      if (buffer_of.contains(name)) step.reads.push_back(buffer_of[name]);
    });
    if (draws_random_numbers(node)) {
      if (last_draw) step.needs.push_back(*last_draw);
      last_draw = index;
    }
    // What follows a guard may count on it.
    if (last_guard) step.needs.push_back(*last_guard);
    if (is_guard(node)) last_guard = index;
    sort_without_repeats(step.needs);
    sort_without_repeats(step.reads);
    for (const size_t need : step.needs) steps[need].followers.push_back(index);
    for (const size_t buffer : step.reads) buffers[buffer].readers.push_back(index);

    for (const Argument& output : node.outputs) {
      const std::string& name = name_in(output);
      step_of[name] = index;
      if (node.op == "aten.view_copy.default") {
        if (!step.reads.empty()) buffer_of[name] = step.reads.front();
      } else if (const TensorType* type = top.type_of(name)) {
        buffer_of[name] = buffers.size();
        step.makes.push_back(buffers.size());
        buffers.push_back({element_count(largest_sizes(*type)) * size_of(type->dtype)});
      }
    }
  }
  for (const std::string_view name : value_names(graph.outputs)) {
    const auto found = buffer_of.find(name);
    if (found != buffer_of.end()) buffers[found->second].is_output = true;
  }
}

}  // namespace etlens::compiler
