#include <etlens/analysis/inspect/attributor.h>
#include <etlens/analysis/join/method_graph.h>
#include <etlens/analysis/memory/evidence.h>
#include <etlens/core/name_map.h>
#include <etlens/delegates/registry.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

// Pairs the graph's named values with the program's, and then compares each kernel's operands.
class EdgeCheck {
 public:
  EdgeCheck(const Method& method, MethodEvidence& evidence)
      : method_(method),
        evidence_(evidence),
        exported_(evidence.attribution.graph->exported()),
        accesses_(accesses_of(method, evidence.hints)),
        joined_(evidence.attribution.graph->join(outline_of(method))),
        name_of_(method.values.size()),
        producer_of_(method.values.size()) {
    exported_.graph.for_each_node([&](const Node& node, const Graph& graph) {
      if (OpName(node.op).stem() != "view") return;
      const auto results = value_names(node.outputs);
      const auto sources = tensor_operands(node, graph);
      if (!results.empty() && !sources.empty()) scopes_[&graph].viewed[results[0]] = sources[0];
    });
  }

  void run() {
    pair_inputs();
    for (const auto& [index, joined] : joined_) {
      const auto* call = index < std::ssize(method_.instructions)
                             ? std::get_if<KernelCall>(&method_.instructions[index])
                             : nullptr;
      if (call == nullptr || !joined.is_named_alike) continue;
      const Operands operands = operands_of(method_, *call);
      const PlacedNode placed = check_call(index, operands.inputs, joined);
      const auto names = value_names(placed.node->outputs);
      for (size_t i = 0; i < names.size() && names.size() == operands.results.size(); ++i) {
        pair(*placed.graph, names[i], operands.results[i]);
        producer_of_[operands.results[i]] = placed.node;
      }
    }
  }

 private:
  // Each body has its own names.
  struct Scope {
    NameViewMap<std::string_view> viewed;
    NameViewMap<ValueId> value_of;
  };

  // What follows from taking an instruction for a certain node.
  struct Reading {
    std::vector<Problem> problems;
    std::map<ValueId, ValueId> view_bases;
  };

  // The parts of one decomposed operator share a handle, so only their order tells those of one
  // name apart. A partitioner does not keep that order.
  bool are_interchangeable(const Node* a, const Node* b) const {
    return !method_.delegates.empty() && a != nullptr && b != nullptr && a->op == b->op &&
           a->origin.debug_handle == b->origin.debug_handle;
  }

  // Returns the node whose operands the call reads, or else the one that it was joined with.
  PlacedNode check_call(int32_t index, const std::vector<ValueId>& inputs,
                        const JoinedInstruction& joined) {
    PlacedNode placed = joined.node;
    Reading reading = read_operands(index, inputs, placed);
    if (!reading.problems.empty()) {
      for (const PlacedNode& other : evidence_.attribution.graph->nodes_of(joined.handles)) {
        if (!are_interchangeable(other.node, joined.node.node)) continue;
        Reading alternative = read_operands(index, inputs, other);
        if (!alternative.problems.empty()) continue;
        placed = other;
        reading = std::move(alternative);
        break;
      }
    }
    std::vector<Problem>& problems = evidence_.wrong_operands;
    problems.insert(problems.end(), reading.problems.begin(), reading.problems.end());
    for (const auto& [view, base] : reading.view_bases) evidence_.hints.view_bases[view] = base;
    return placed;
  }

  static std::vector<std::string_view> tensor_operands(const Node& node, const Graph& graph) {
    std::vector<std::string_view> names = operand_names(node);
    std::erase_if(names, [&](std::string_view name) { return graph.type_of(name) == nullptr; });
    return names;
  }

  void pair(const Graph& graph, std::string_view name, ValueId id) {
    if (method_.tensor(id) == nullptr) return;
    scopes_[&graph].value_of[name] = id;
    name_of_[id] = name;
  }

  void pair_inputs() {
    const std::vector<const Argument*> inputs = exported_.user_inputs();
    for (size_t i = 0; i < inputs.size() && inputs.size() == method_.inputs.size(); ++i) {
      if (const auto* value = inputs[i]->get_if<ValueName>()) {
        pair(exported_.graph, value->name, method_.inputs[i]);
      }
    }
  }

  Reading read_operands(int32_t index, const std::vector<ValueId>& inputs,
                        const PlacedNode& placed) {
    std::vector<ValueId> tensors = with_lists_opened(method_, inputs);
    std::erase_if(tensors, [&](ValueId id) { return method_.tensor(id) == nullptr; });
    const std::vector<std::string_view> names = tensor_operands(*placed.node, *placed.graph);
    Reading reading;
    for (size_t i = 0; i < names.size() && names.size() == tensors.size(); ++i) {
      check_operand(index, tensors[i], scopes_[placed.graph], names[i], reading);
    }
    return reading;
  }

  void check_operand(int32_t index, ValueId actual, const Scope& scope, std::string_view name,
                     Reading& reading) const {
    bool is_view = false;
    // Bounded, as a damaged graph may have a view of itself.
    for (size_t hops = scope.viewed.size();
         hops > 0 && !scope.value_of.contains(name) && scope.viewed.contains(name); --hops) {
      name = scope.viewed.at(name);
      is_view = true;
    }
    const auto paired = scope.value_of.find(name);
    if (paired == scope.value_of.end() || paired->second == actual) return;
    const ValueId expected = paired->second;
    if (are_interchangeable(producer_of_[accesses_.base[actual]], producer_of_[expected]) &&
        accesses_.base[actual] != expected)
      return;
    const TensorSpec& spec = *method_.tensor(actual);
    const bool is_unwritten = accesses_.base[actual] != actual ||
                              std::ranges::find(accesses_.state, actual) != accesses_.state.end();
    if (is_view && is_unwritten && !spec.has_contents() && method_.tensor(expected)->placement &&
        spec.nbytes() == method_.tensor(expected)->nbytes()) {
      reading.view_bases[actual] = expected;
    } else if (const std::string_view other = name_of_[accesses_.base[actual]]; !other.empty()) {
      reading.problems.push_back(
          {"operand", method_.name, index,
           format("instruction {} reads value {} ({}), but in the graph it reads {} (value {})",
                  index, actual, other, name, expected)});
    }
  }

  const Method& method_;
  MethodEvidence& evidence_;
  const ExportedGraph& exported_;
  Accesses accesses_;
  JoinedInstructions joined_;
  std::map<const Graph*, Scope> scopes_;
  std::vector<std::string_view> name_of_;  // By value, as is the next.
  std::vector<const Node*> producer_of_;
};

// The attribution of the instruction that first writes the value, or null.
const Attribution* origin_of_value(const MethodEvidence& evidence, const Accesses& accesses,
                                   ValueId id) {
  for (size_t index = 0; index < accesses.by_instruction.size(); ++index) {
    const std::vector<ValueId>& writes = accesses.by_instruction[index].writes;
    if (std::ranges::find(writes, id) != writes.end()) {
      return &evidence.attribution.instructions[index];
    }
  }
  return nullptr;
}

}  // namespace

MethodEvidence gather_evidence(const Program& program, const Method& method, const Record* record) {
  MethodEvidence evidence{attribute_method(program, method, record)};
  const MethodGraph* graph = evidence.attribution.graph.get();
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    const auto* call = std::get_if<DelegateCall>(&method.instructions[index]);
    if (call == nullptr) continue;
    const Delegate& delegate = method.delegates[call->delegate];
    if (const auto count = format_of(delegate.backend).output_count(delegate)) {
      evidence.hints.output_counts[index] = *count;
    } else if (graph != nullptr && graph->debug_map().delegate_output_counts.contains(index)) {
      evidence.hints.output_counts[index] = graph->debug_map().delegate_output_counts.at(index);
    }
  }
  if (graph != nullptr) EdgeCheck(method, evidence).run();
  return evidence;
}

std::vector<MethodEvidence> gather_evidence(const Program& program, const Record* record) {
  std::vector<MethodEvidence> evidence;
  evidence.reserve(program.methods.size());
  for (const Method& method : program.methods) {
    evidence.push_back(gather_evidence(program, method, record));
  }
  return evidence;
}

std::string describe_value(const Method& method, const MethodEvidence& evidence,
                           const Accesses& accesses, ValueId id) {
  const TensorSpec* tensor = method.tensor(id);
  if (tensor == nullptr) return "its scratch";
  std::vector<std::string> facts = {type_string(tensor->dtype, tensor->sizes)};
  if (!tensor->name.empty()) facts.push_back(tensor->name);
  if (const Attribution* origin = origin_of_value(evidence, accesses, id)) {
    if (!origin->op.empty())
      facts.push_back(origin->node != nullptr ? origin->node->name : origin->op);
    if (!origin->module.value_or("").empty()) facts.push_back("in " + *origin->module);
    if (!origin->source.file.empty()) facts.push_back(origin->source.location());
  }
  return format("value {} ({})", id, join(facts));
}

}  // namespace etlens
