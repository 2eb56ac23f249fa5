#include <etlens/analysis/join/call_graphs.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/ops/operator_table.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

// What the calls of one method share.
struct MethodValues {
  MethodValues(const Method& its_method, const MethodGraph& its_graph)
      : method(its_method), graph(its_graph), sites(graph, outline_of(method)) {
    const ExportedGraph& exported = graph.exported();
    const std::set<std::string_view> state = exported.changed_buffers();
    for (size_t i = 0; i < exported.graph.inputs.size(); ++i) {
      const auto* input = exported.graph.inputs[i].get_if<ValueName>();
      if (input == nullptr || exported.input_roles[i].kind == PortRole::Kind::User) continue;
      stored[input->name] = i;
      if (!state.contains(exported.input_roles[i].target)) constants.insert(input->name);
    }
    for (const Node& node : exported.graph.nodes) {
      const bool is_constant = std::ranges::all_of(
          names_read_by(node), [&](std::string_view name) { return constants.contains(name); });
      for (const std::string_view name : value_names(node.outputs)) {
        producers[name] = &node;
        if (is_constant) constants.insert(name);
      }
    }
    name_ports();
    name_kernel_arguments();
  }

  bool may_be(ValueId id, std::string_view name) const {
    const TensorSpec* spec = method.tensor(id);
    const TensorType* type = graph.exported().graph.type_of(name);
    if (spec == nullptr || type == nullptr) return spec == nullptr && type == nullptr;
    const bool are_lone = element_count(spec->sizes) == 1 && type->sizes.empty();
    return spec->dtype == type->dtype && (are_lone || type->admits(spec->sizes));
  }

  void name(std::span<const ValueId> ids, const std::vector<std::string_view>& found) {
    for (size_t i = 0; i < ids.size() && ids.size() == found.size(); ++i) {
      if (may_be(ids[i], found[i])) names[ids[i]].insert(found[i]);
    }
  }

  void name_ports() {
    const ExportedGraph& exported = graph.exported();
    const auto name_in = [](const Argument& port) {
      return port.get_if<ValueName>() != nullptr ? port.get_if<ValueName>()->name
                                                 : std::string_view();
    };
    std::vector<std::string_view> inputs;
    for (const Argument* input : exported.user_inputs()) inputs.push_back(name_in(*input));
    name(method.inputs, inputs);
    std::vector<std::string_view> outputs;
    for (size_t i = 0; i < exported.graph.outputs.size(); ++i) {
      if (exported.output_roles[i].is_returned())
        outputs.push_back(name_in(exported.graph.outputs[i]));
    }
    name(method.user_outputs(), outputs);
  }

  void name_kernel_arguments() {
    const Graph& top = graph.exported().graph;
    for (const auto& [index, joined] : graph.join(outline_of(method))) {
      const auto* call = index < std::ssize(method.instructions)
                             ? std::get_if<KernelCall>(&method.instructions[index])
                             : nullptr;
      if (call == nullptr || !joined.is_named_alike || joined.node.graph != &top) continue;
      const Operands operands = operands_of(method, *call);
      name(operands.results, value_names(joined.node.node->outputs));
      std::vector<ValueId> tensors = with_lists_opened(method, operands.inputs);
      std::erase_if(tensors, [&](ValueId id) { return method.tensor(id) == nullptr; });
      std::vector<std::string_view> read = operand_names(*joined.node.node);
      std::erase_if(read, [&](std::string_view each) { return top.type_of(each) == nullptr; });
      name(tensors, read);
    }
  }

  const Method& method;
  const MethodGraph& graph;
  NodeSites sites;
  NameViewMap<const Node*> producers;
  NameViewMap<size_t> stored;  // Weights and state, with their positions among the graph's inputs.
  std::set<std::string_view> constants;
  std::map<ValueId, std::set<std::string_view>> names;  // Several, where a copy was dropped.
};

class CallGraphFinder {
 public:
  CallGraphFinder(MethodValues& values, int32_t instruction, const DelegateCall& call)
      : values_(values), top_(values.graph.exported().graph), instruction_(instruction) {
    unit_ = values.sites.unit_at(instruction);
    require(unit_ != nullptr && !unit_->nodes.empty() && unit_->nodes[0].graph == &top_,
            "the record does not say which operators it replaced");
    const size_t count = std::min(unit_->logged_outputs, call.args.size());
    input_ids_ = std::span(call.args).first(call.args.size() - count);
    output_ids_ = std::span(call.args).last(count);
    found_.inputs.resize(input_ids_.size());
    found_.outputs.resize(count);
    // Which of a decomposed operator's nodes lie here shows only in what the outputs need.
    for (const PlacedNode& placed : unit_->nodes) {
      if (values.sites.site_of(placed.node)->candidates.empty()) own_.insert(placed.node);
    }
  }

  CallGraph find() && {
    std::vector<PlacedNode> ordered = values_.graph.nodes_of_call(instruction_);
    std::erase_if(ordered, [&](const PlacedNode& each) { return !own_.contains(each.node); });
    for (const PlacedNode& placed : ordered) take(*placed.node, 0);
    find_outputs(ordered);
    // The nodes of the top graph lie in its order.
    for (const Node* node : taken_) found_.nodes.push_back({node, &top_});
    return std::move(found_);
  }

 private:
  static constexpr size_t kLongestChain = 256;  // Of nodes that have no instruction.

  void take(const Node& node, size_t depth) {
    require(depth < kLongestChain, "too many operators before it have no instruction");
    if (!taken_.insert(&node).second) return;
    for (const std::string_view name : names_read_by(node)) need(name, depth);
  }

  bool is_named(ValueId id, std::string_view name) const {
    return values_.names.contains(id) && values_.names.at(id).contains(name);
  }

  template <class Predicate>
  bool bind_input(std::string_view name, Predicate holds) {
    for (size_t i = 0; i < input_ids_.size(); ++i) {
      if (!found_.inputs[i].empty() || !holds(input_ids_[i])) continue;
      found_.inputs[i] = name;
      return true;
    }
    return false;
  }

  void need(std::string_view name, size_t depth) {
    const auto producer = values_.producers.find(name);
    const Node* node = producer != values_.producers.end() ? producer->second : nullptr;
    if (!read_inside_.insert(name).second || own_.contains(node)) return;
    if (bind_input(name, [&](ValueId id) { return is_named(id, name); })) return;
    const auto may_be_it = [&](ValueId id) {
      const TensorSpec* spec = values_.method.tensor(id);
      return !values_.names.contains(id) && (spec == nullptr || !spec->is_constant()) &&
             values_.may_be(id, name);
    };
    const bool is_constant = values_.constants.contains(name);
    if (!is_constant && bind_input(name, may_be_it)) return;
    if (values_.stored.contains(name)) return found_.held.push_back(values_.stored.at(name));
    // A pass has dropped its node or given each reader a copy of it, or a partitioner has split the
    // nodes of one handle.
    const NodeSite* site = node != nullptr ? values_.sites.site_of(node) : nullptr;
    require(node != nullptr && (is_constant || site == nullptr || !site->candidates.empty() ||
                                is_quantizer_op(*node)),
            "none of its arguments is the record's {}", name);
    take(*node, depth + 1);
  }

  // A name that the call gives itself, or that follows from those by nodes without instructions.
  bool take_output(std::string_view name) {
    const auto producer = values_.producers.find(name);
    if (producer == values_.producers.end()) return std::ranges::count(found_.inputs, name) > 0;
    const NodeSite* site = values_.sites.site_of(producer->second);
    const bool is_elsewhere =
        site != nullptr && std::ranges::count(site->instructions(), instruction_) == 0;
    if (is_elsewhere && !is_quantizer_op(*producer->second)) return false;
    take(*producer->second, 0);
    return true;
  }

  void find_outputs(const std::vector<PlacedNode>& ordered) {
    for (size_t i = 0; i < output_ids_.size(); ++i) {
      for (const std::string_view name : values_.names[output_ids_[i]]) {
        if (found_.outputs[i].empty() && take_output(name)) found_.outputs[i] = name;
      }
    }
    std::vector<std::string_view> candidates;
    for (const auto* names : {&unit_->outputs, &unit_->possible_outputs, &unit_->results}) {
      for (const PlacedNode& placed : ordered) {
        for (const std::string_view name : value_names(placed.node->outputs)) {
          if (!names->contains(name) || (names == &unit_->results && read_inside_.contains(name)))
            continue;
          candidates.push_back(name);
          // Where its readers each got a copy of a dequantize, the levels leave the call.
          if (traits_of(placed.node->op).is(Family::Dequantize) &&
              !operand_names(*placed.node).empty())
            candidates.push_back(operand_names(*placed.node).at(0));
        }
      }
    }
    for (size_t i = 0; i < output_ids_.size(); ++i) {
      const auto free = std::ranges::find_if(candidates, [&](std::string_view name) {
        return values_.may_be(output_ids_[i], name) &&
               std::ranges::count(found_.outputs, name) == 0;
      });
      require(!found_.outputs[i].empty() || free != candidates.end(),
              "the record does not tell which value its output {} is", i);
      if (found_.outputs[i].empty()) found_.outputs[i] = *free;
      values_.names[output_ids_[i]].insert(found_.outputs[i]);
    }
  }

  MethodValues& values_;
  const Graph& top_;
  int32_t instruction_;
  const DelegateUnit* unit_ = nullptr;
  std::span<const ValueId> input_ids_;
  std::span<const ValueId> output_ids_;
  std::set<const Node*> own_;
  std::set<const Node*> taken_;
  std::set<std::string_view> read_inside_;
  CallGraph found_;
};

}  // namespace

CallGraphs::CallGraphs(const Method& method, const MethodGraph& graph) {
  MethodValues values(method, graph);
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    const auto* call = std::get_if<DelegateCall>(&method.instructions[index]);
    try {
      if (call != nullptr) calls_.emplace(index, CallGraphFinder(values, index, *call).find());
    } catch (const Error& error) {
      calls_.emplace(index, error);
    }
  }
}

const CallGraph& CallGraphs::at(int32_t instruction) const {
  const auto& found = calls_.at(instruction);
  if (const auto* problem = std::get_if<Error>(&found)) throw Error(*problem);
  return std::get<CallGraph>(found);
}

}  // namespace etlens
