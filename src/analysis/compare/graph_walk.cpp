#include <etlens/analysis/compare/graph_walk.h>
#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/core/name_map.h>
#include <etlens/core/overloaded.h>

namespace etlens::comparing {
namespace {

constexpr size_t kMostIterations = 1'000'000;

// The index of the last node to need each name; for an output, the count of nodes.
NameViewMap<size_t> last_uses(const Graph& graph) {
  NameViewMap<size_t> last;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string_view name : names_read_by(graph.nodes[i])) last[name] = i;
  }
  for (const std::string_view name : value_names(graph.outputs)) last[name] = graph.nodes.size();
  return last;
}

std::optional<bool> truth_of(const TrackedValue& tracked) {
  const std::optional<Tensor> flag = as_tensor(tracked.value);
  if (!tracked.is_known() || tracked.is_uncertain || !flag || flag->numel() != 1)
    return std::nullopt;
  return load_as_double(flag->dtype, flag->data) != 0;
}

const Graph& untyped_graph() {
  static const Graph kGraph;
  return kGraph;
}

Step slicing_step(TrackedValue& stack, TrackedValue& index) {
  static const Node kNode{.op = "aten.select_copy.int",
                          .inputs = {{"self", {ValueName{"stack"}}},
                                     {"dim", {int64_t{0}}},
                                     {"index", {ValueName{"index"}}}},
                          .outputs = {{ValueName{"slice"}}}};
  return {{&kNode, &untyped_graph()}, {}, {&stack, &index}, {TrackedValue()}, {true}};
}

template <class Range>
void append_values(std::vector<TrackedValue>& values, const Range& more) {
  values.insert(values.end(), more.begin(), more.end());
}

}  // namespace

struct GraphWalk::Scope {
  Scope* outer = nullptr;
  NameViewMap<TrackedValue> values;

  TrackedValue& find(std::string_view name) {
    for (Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) {
        return found->second;
      }
    }
    fail("its graph uses {}, which nothing gives", name);
  }

  // With lists flattened.
  void resolve(const Argument& argument, TrackedValues& into) {
    match(
        argument.content, [&](const ValueName& value) { into.push_back(find(value.name)); },
        [&](const Argument::List& items) {
          for (const Argument& item : items) resolve(item, into);
        },
        [](const Argument::Body&) {}, [](DType) {},
        [&](const auto& literal) { into.push_back(TrackedValue::literal(literal)); });
  }

  // The facts of a node's nth argument, not counting bodies.
  TrackedValues argument(const Node& node, size_t position) {
    TrackedValues resolved;
    for (const Node::Input& input : node.inputs) {
      if (input.argument.get_if<Argument::Body>() == nullptr && position-- == 0) {
        resolve(input.argument, resolved);
      }
    }
    return resolved;
  }

  void drop(std::string_view name) {
    const auto found = values.find(name);
    if (found == values.end()) return;
    if (const Tensor* tensor = found->second.tensor(); tensor != nullptr && tensor->has_data()) {
      release_pages({tensor->data, tensor->span_bytes(), tensor->owner});
    }
    values.erase(found);
  }
};

GraphWalk::GraphWalk(const Graph& graph, std::vector<TrackedValue> inputs, BranchHint enters)
    : enters_(std::move(enters)),
      outputs_(std::move(inputs)),
      steps_(walk(graph, outputs_, nullptr)) {}

Generator<Step> GraphWalk::walk(const Graph& graph, TrackedValues& values, Scope* outer) {
  Scope scope{outer};
  for (size_t i = 0; i < graph.inputs.size() && i < values.size(); ++i) {
    if (const auto* input = graph.inputs[i].get_if<ValueName>()) {
      scope.values[input->name] = std::move(values[i]);
    }
  }
  values.clear();
  const auto last_use = last_uses(graph);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const std::vector<std::string_view> results = value_names(node.outputs);
    Step step{{&node, &graph}, iteration_};
    if (!node.bodies().empty()) {
      Generator<Step> steps = walk_bodies(node, step.results, scope);
      while (Step* inner = steps.next()) co_yield *inner;
      step.results.resize(results.size());
      for (TrackedValue& result : step.results) {
        if (result.producer.graph == &untyped_graph()) result.producer = step.placed;
      }
    } else if (!results.empty()) {
      for (const std::string_view name : operand_names(node)) {
        step.operands.push_back(&scope.find(name));
      }
      // A kernel may leave a spare result unwritten, but never its only one.
      for (const std::string_view name : results) {
        step.is_used.push_back(results.size() == 1 || last_use.contains(name));
      }
      step.results.resize(results.size());
      co_yield step;
    }
    for (const std::string_view name : names_read_by(node)) {
      if (last_use.at(name) == index) scope.drop(name);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (last_use.contains(results[i])) scope.values[results[i]] = std::move(step.results[i]);
    }
  }
  for (const Argument& output : graph.outputs) scope.resolve(output, values);
}

Generator<Step> GraphWalk::walk_bodies(const Node& node, TrackedValues& values, Scope& scope) {
  const std::string_view kind = OpName(node.op).base;
  const size_t bodies = node.bodies().size();
  if (kind == "cond" && bodies == 2) return walk_cond(node, values, scope);
  if (kind == "while_loop" && bodies == 2) return walk_while(node, values, scope);
  require(kind == "map_impl" || kind == "scan", "its graph has {}, which cannot be followed",
          node.op);
  return walk_scan(node, values, scope);
}

Generator<Step> GraphWalk::walk_cond(const Node& node, TrackedValues& values, Scope& scope) {
  const std::vector<const Graph*> bodies = node.bodies();
  const TrackedValues test = scope.argument(node, 0);
  require(test.size() == 1, "{} has no condition", node.name);
  std::optional<bool> choice = truth_of(test[0]);
  if (!choice && (enters_(*bodies[0]) || enters_(*bodies[1]))) choice = enters_(*bodies[0]);
  if (!choice) co_return;
  values = scope.argument(node, 1);
  Generator<Step> steps = walk(*bodies[*choice ? 0 : 1], values, &scope);
  while (Step* step = steps.next()) co_yield *step;
  for (TrackedValue& result : values)
    result.propagated.follows_fault |= test[0].propagated.follows_fault;
}

Generator<Step> GraphWalk::walk_while(const Node& node, TrackedValues& values, Scope& scope) {
  const std::vector<const Graph*> bodies = node.bodies();
  const TrackedValues extras = scope.argument(node, 1);
  const std::optional<size_t> outer_iteration = iteration_;
  values = scope.argument(node, 0);
  for (size_t turn = 0;; ++turn) {
    require(turn < kMostIterations, "the loop {} does not end", node.name);
    iteration_ = turn;
    TrackedValues test = values;
    append_values(test, extras);
    Generator<Step> testing = walk(*bodies[0], test, &scope);
    while (Step* step = testing.next()) co_yield *step;
    require(test.size() == 1, "{} has no condition", node.name);
    if (!truth_of(test[0]).value_or(enters_(*bodies[1]))) break;
    append_values(values, extras);
    Generator<Step> turning = walk(*bodies[1], values, &scope);
    while (Step* step = turning.next()) co_yield *step;
  }
  iteration_ = outer_iteration;
}

// A map is a scan that carries nothing.
Generator<Step> GraphWalk::walk_scan(const Node& node, TrackedValues& values, Scope& scope) {
  const Graph& body = *node.bodies().front();
  const size_t first = OpName(node.op).base == "scan" ? 1 : 0;
  if (first == 1) values = scope.argument(node, 0);
  const size_t carried = values.size();
  TrackedValues stacks = scope.argument(node, first);
  const TrackedValues extras = scope.argument(node, first + 1);
  const Tensor* first_stack = stacks.empty() ? nullptr : stacks[0].tensor();
  const bool is_counted = first_stack != nullptr && first_stack->rank() > 0;
  const std::optional<size_t> outer_iteration = iteration_;
  std::vector<TrackedValues> slices;
  for (int64_t turn = 0; is_counted ? turn < first_stack->sizes[0] : enters_(body); ++turn) {
    require(is_counted || static_cast<size_t>(turn) < kMostIterations, "the loop {} does not end",
            node.name);
    iteration_ = turn;
    TrackedValue index = TrackedValue::literal(turn);
    for (TrackedValue& stack : stacks) {
      Step slicing = slicing_step(stack, index);
      co_yield slicing;
      values.push_back(std::move(slicing.results[0]));
    }
    append_values(values, extras);
    Generator<Step> turning = walk(body, values, &scope);
    while (Step* step = turning.next()) co_yield *step;
    require(values.size() >= carried, "the body of {} gives too few results", node.name);
    slices.resize(values.size() - carried);
    for (size_t i = 0; i < slices.size(); ++i) slices[i].push_back(std::move(values[carried + i]));
    values.resize(carried);
  }
  iteration_ = outer_iteration;
  for (TrackedValues& pieces : slices) {
    Step stacking = stacking_step(pieces);
    co_yield stacking;
    values.push_back(std::move(stacking.results[0]));
  }
}

Step GraphWalk::stacking_step(TrackedValues& slices) {
  Step step{.results = {TrackedValue()}, .is_used = {true}};
  Argument::List names;
  for (TrackedValue& slice : slices) {
    names.push_back({ValueName{std::to_string(names.size())}});
    step.operands.push_back(&slice);
  }
  const Node node{.op = "aten.stack.default",
                  .inputs = {{"tensors", {std::move(names)}}},
                  .outputs = {{ValueName{"stack"}}}};
  step.placed = {&stacking_nodes_.try_emplace(slices.size(), node).first->second, &untyped_graph()};
  return step;
}

}  // namespace etlens::comparing
