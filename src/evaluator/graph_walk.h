// Visits a graph's nodes in the order of one call: into the branch that is taken, and round each
// loop. The walk computes nothing; its caller fills in each step's results. A value is dropped
// after its last use.
#pragma once

#include <functional>

#include <etlens/core/error.h>
#include <etlens/core/generator.h>
#include <etlens/core/overloaded.h>
#include <etlens/core/spill.h>
#include <etlens/evaluator/node_traits.h>

namespace etlens {

/// What a walk holds for each value. A caller that tracks more supplies its own type, with these
/// members.
struct PlainSlot {
  Value value;

  static PlainSlot literal(Value value) { return {std::move(value)}; }

  /// Whether `value` may decide a branch.
  static bool is_certain() { return true; }

  /// Called on each result of a cond or a loop. Only a cond has a `condition`.
  static void leave_control_flow(const PlacedNode& /*node*/, const PlainSlot* /*condition*/) {}
};

/// One run of a node that has no bodies.
template <class Slot>
struct WalkStep {
  PlacedNode placed;
  std::optional<size_t> iteration;  // Of the innermost loop.
  std::vector<Slot*> operands;      // One for each of `operand_names`.
  std::vector<Slot> results;        // One for each name in the node's outputs.
  std::vector<bool> is_used;        // For each result, whether anything reads it.
  NodeTraits traits;

  const Node& node() const { return *placed.node; }
};

/// The nodes that a walk adds to a map or a scan, to slice its inputs and stack its results.
class LoopNodes {
 public:
  static PlacedNode slicing();
  PlacedNode stacking(size_t slices);

  static bool includes(const PlacedNode& placed);

 private:
  std::map<size_t, Node> stacking_nodes_;  // By the number of slices.
};

/// For each name, the index of the last node that reads it; for an output, the count of nodes.
NameViewMap<size_t> last_uses(const Graph& graph);

template <class Slot>
class GraphWalk {
 public:
  using Step = WalkStep<Slot>;
  using Slots = std::vector<Slot>;

  /// Says whether the call enters `body` next. It is asked where no certain value decides that.
  using BranchHint = std::function<bool(const Graph& body)>;

  /// `inputs` has a slot for each of the graph's inputs.
  GraphWalk(const Graph& graph, Slots inputs, const OperatorTable& operators, BranchHint enters)
      : graph_(graph),
        operators_(operators),
        enters_(std::move(enters)),
        slots_(std::move(inputs)),
        steps_(walk(graph, slots_, {})) {}
  GraphWalk(const GraphWalk&) = delete;
  GraphWalk& operator=(const GraphWalk&) = delete;

  /// Null at the end.
  Step* next() {
    Step* step = steps_.next();
    if (step != nullptr) step->traits = {step->node(), operators_};
    return step;
  }

  /// At the end, a slot for each of the graph's outputs.
  Slots& outputs() { return slots_; }

  /// The index in the top graph of the node that is, or holds, the last step.
  size_t position() const { return top_->position; }

  /// Another walk, which goes on from the start of that node with copies of the slots.
  GraphWalk fork() const { return {*this, *top_}; }

 private:
  static constexpr size_t kMostIterations = 1'000'000;

  struct Scope {
    Scope* outer = nullptr;
    std::optional<size_t> iteration;
    NameViewMap<Slot> slots;
    size_t position = 0;  // Of the node that runs.

    Slot& find(std::string_view name) {
      if (const auto found = slots.find(name); found != slots.end()) return found->second;
      require(outer != nullptr, "its graph uses {}, which nothing gives", name);
      return outer->find(name);
    }

    void append(const Argument& argument, Slots& into) {
      match(
          argument.content, [&](const ValueName& value) { into.push_back(find(value.name)); },
          [&](const Argument::List& items) {
            for (const Argument& item : items) append(item, into);
          },
          [](const Argument::Body&) {}, [](DType) {},
          [&](const auto& literal) { into.push_back(Slot::literal(literal)); });
    }

    // Appends the node's argument at `position`, not counting bodies.
    void append(const Node& node, size_t position, Slots& into) {
      for (const Node::Input& input : node.inputs) {
        const bool is_body = input.argument.get_if<Argument::Body>() != nullptr;
        if (!is_body && position-- == 0) append(input.argument, into);
      }
    }

    void drop(std::string_view name) {
      const auto found = slots.find(name);
      if (found == slots.end()) return;
      if (const auto* tensor = std::get_if<Tensor>(&found->second.value)) release_pages_of(*tensor);
      slots.erase(found);
    }
  };

  GraphWalk(const GraphWalk& other, const Scope& top)
      : graph_(other.graph_),
        operators_(other.operators_),
        enters_(other.enters_),
        steps_(walk(graph_, slots_, top)) {}

  static std::optional<bool> truth_of(const Node& node, const Slots& test) {
    require(test.size() == 1, "{} has no condition", node.name);
    const std::optional<Tensor> flag = as_tensor(test[0].value);
    if (!test[0].is_certain() || !flag || flag->numel() != 1) return std::nullopt;
    return load_as_double(flag->dtype, flag->data) != 0;
  }

  // Takes the graph's inputs from `slots`, and leaves its outputs there.
  Generator<Step> walk(const Graph& graph, Slots& slots, Scope scope) {
    for (size_t i = 0; i < graph.inputs.size() && i < slots.size(); ++i) {
      const auto* input = graph.inputs[i].get_if<ValueName>();
      if (input != nullptr) scope.slots[input->name] = std::move(slots[i]);
    }
    slots.clear();
    const NameViewMap<size_t> last_use = last_uses(graph);
    if (scope.outer == nullptr) top_ = &scope;
    for (size_t& index = scope.position; index < graph.nodes.size(); ++index) {
      const Node& node = graph.nodes[index];
      const std::vector<std::string_view> results = value_names(node.outputs);
      Step step{{&node, &graph}, scope.iteration};
      if (!node.bodies().empty()) {
        co_yield walk_control_flow(step.placed, step.results, scope);
      } else if (!results.empty()) {
        for (const std::string_view name : operand_names(node)) {
          step.operands.push_back(&scope.find(name));
        }
        // A kernel may leave an unused result unwritten, but never its only one.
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
        if (last_use.contains(results[i])) scope.slots[results[i]] = std::move(step.results[i]);
      }
    }
    for (const Argument& output : graph.outputs) scope.append(output, slots);
  }

  Generator<Step> walk_body(const Graph& body, Slots& slots, Scope& outer,
                            std::optional<size_t> iteration) {
    return walk(body, slots, {&outer, iteration});
  }

  Generator<Step> walk_control_flow(PlacedNode placed, Slots& results, Scope& scope) {
    const Node& node = *placed.node;
    const std::string_view kind = OpName(node.op).base;
    const std::vector<const Graph*> bodies = node.bodies();
    Slots test;
    if (kind == "cond" && bodies.size() == 2) {
      scope.append(node, 0, test);
      const std::optional<bool> truth = truth_of(node, test);
      const bool takes_first = truth ? *truth : enters_(*bodies[0]);
      // If nothing tells which branch was taken, the results stay empty slots.
      if (truth || takes_first || enters_(*bodies[1])) {
        scope.append(node, 1, results);
        co_yield walk_body(*bodies[takes_first ? 0 : 1], results, scope, scope.iteration);
      }
    } else if (kind == "while_loop" && bodies.size() == 2) {
      co_yield walk_while(node, results, scope);
    } else if (kind == "map_impl" || kind == "scan") {
      co_yield walk_scan(node, results, scope);
    } else {
      fail_unsupported("its graph has {}, which cannot be followed", node.op);
    }
    results.resize(value_names(node.outputs).size());
    for (Slot& result : results)
      result.leave_control_flow(placed, test.empty() ? nullptr : &test[0]);
  }

  Generator<Step> walk_while(const Node& node, Slots& carried, Scope& scope) {
    const std::vector<const Graph*> bodies = node.bodies();
    scope.append(node, 0, carried);
    for (size_t turn = 0;; ++turn) {
      require(turn < kMostIterations, "the loop {} does not end", node.name);
      Slots test = carried;
      scope.append(node, 1, test);
      co_yield walk_body(*bodies[0], test, scope, turn);
      const std::optional<bool> truth = truth_of(node, test);
      if (!(truth ? *truth : enters_(*bodies[1]))) break;
      scope.append(node, 1, carried);
      co_yield walk_body(*bodies[1], carried, scope, turn);
    }
  }

  // A map is a scan that carries nothing.
  Generator<Step> walk_scan(const Node& node, Slots& slots, Scope& scope) {
    const Graph& body = *node.bodies().front();
    const size_t first = OpName(node.op).base == "scan" ? 1 : 0;
    if (first == 1) scope.append(node, 0, slots);
    const size_t carried = slots.size();
    Slots stacks;
    scope.append(node, first, stacks);
    const Tensor* stack = stacks.empty() ? nullptr : std::get_if<Tensor>(&stacks[0].value);
    const bool is_counted = stack != nullptr && stack->rank() > 0;
    std::vector<Slots> slices;
    for (size_t turn = 0; is_counted ? std::cmp_less(turn, stack->sizes[0]) : enters_(body);
         ++turn) {
      require(is_counted || turn < kMostIterations, "the loop {} does not end", node.name);
      Slot index = Slot::literal(static_cast<int64_t>(turn));
      for (Slot& each : stacks) {
        Step slicing{LoopNodes::slicing(), {}, {&each, &index}, Slots(1), {true}};
        co_yield slicing;
        slots.push_back(std::move(slicing.results[0]));
      }
      scope.append(node, first + 1, slots);
      co_yield walk_body(body, slots, scope, turn);
      require(slots.size() >= carried, "the body of {} gives too few results", node.name);
      slices.resize(slots.size() - carried);
      for (size_t i = 0; i < slices.size(); ++i) slices[i].push_back(std::move(slots[carried + i]));
      slots.resize(carried);
    }
    for (Slots& pieces : slices) {
      Step stacking{loop_nodes_.stacking(pieces.size()), {}, {}, Slots(1), {true}};
      for (Slot& piece : pieces) stacking.operands.push_back(&piece);
      co_yield stacking;
      slots.push_back(std::move(stacking.results[0]));
    }
  }

  const Graph& graph_;
  const OperatorTable& operators_;
  BranchHint enters_;
  const Scope* top_ = nullptr;  // While the walk is under way.
  LoopNodes loop_nodes_;
  Slots slots_;
  Generator<Step> steps_;
};

}  // namespace etlens
