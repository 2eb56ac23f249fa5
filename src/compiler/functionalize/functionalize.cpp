#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <etlens/compiler/compilable.h>
#include <etlens/compiler/functionalize/aliases.h>
#include <etlens/compiler/functionalize/functionalize.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/error.h>

namespace etlens::compiler {
namespace functional {
namespace {

// For an operator that changes an argument, the one that returns a new tensor instead.
std::string functional_op(std::string_view op) {
  static const std::map<std::string_view, std::string_view> kIrregular = {
      {"aten.bernoulli_.float", "aten.bernoulli.p"},
      {"aten.float_power_.Scalar", "aten.float_power.Tensor_Scalar"},
      {"aten.float_power_.Tensor", "aten.float_power.Tensor_Tensor"},
      {"aten.floor_divide_.Tensor", "aten.floor_divide.default"},
      {"aten.ldexp_.default", "aten.ldexp.Tensor"},
      {"aten.normal_.default", "aten.normal_functional.default"},
      {"aten.pow_.Scalar", "aten.pow.Tensor_Scalar"},
      {"aten.pow_.Tensor", "aten.pow.Tensor_Tensor"},
      {"aten.transpose_.default", "aten.transpose.int"},
      {"aten.zero_.default", "aten.zeros_like.default"},
  };
  if (const auto found = kIrregular.find(op); found != kIrregular.end()) {
    return std::string(found->second);
  }
  const std::string_view name = OpName(op).base;
  const std::string_view overload = OpName(op).overload;
  if (!is_in_place(op)) {
    if (const Operator* entry = OperatorTable::built_in().resolve(op)) return entry->graph_name();
    if (overload == "out") return format("aten.{}.default", name);
    return std::string(op.substr(0, op.rfind("_out")));
  }
  if (name.starts_with("__i")) return format("aten.__{}.{}", name.substr(3), overload);
  return format("aten.{}.{}", name.substr(0, name.size() - 1), overload);
}

// PyTorch has no functional twin of fill_diagonal_.
void scatter_filled_diagonal(Node& node, GraphWriter& writer) {
  const Node::Input self = node.inputs[0];
  const TensorType& matrix = writer.type_of(name_in(self.argument));
  if (matrix.sizes.size() != 2 || node.inputs.size() < 2 || input_or(node, "wrap", false)) {
    fail("{} is supported only on a matrix, and without wrap", describe_call(node));
  }
  const SymbolicSize& rows = matrix.sizes[0];
  const SymbolicSize& columns = matrix.sizes[1];
  SymbolicSize length{.value = std::min(rows.value, columns.value)};
  if (!rows.is_static() || !columns.is_static()) {
    length.expression = format("Min({}, {})", expression_of(rows), expression_of(columns));
  }
  const TensorType type{matrix.dtype, {length}, {{1}}};
  const std::string diagonal = writer.add("aten.diagonal.default", {self}, type, node.origin);
  const std::string filled = writer.add(
      "aten.fill.Scalar", {{"self", use_of(diagonal)}, {"value", node.inputs[1].argument}}, type,
      node.origin);
  node.op = "aten.diagonal_scatter.default";
  node.inputs = {self, {"src", use_of(filled)}};
}

// The position of the input that the node overwrites: `self`, or `out`.
std::optional<size_t> written_input(const Node& node) {
  if (!node.op.starts_with("aten.") || node.inputs.empty()) return std::nullopt;
  const bool in_place = is_in_place(node.op);
  if (!in_place && node.inputs.back().name != "out") return std::nullopt;
  const size_t position = in_place ? 0 : node.inputs.size() - 1;
  // An operator on a list of tensors stays, to be reported with the others that have no rule.
  if (node.inputs[position].argument.get_if<ValueName>() == nullptr) return std::nullopt;
  return position;
}

// Those that an operator such as llama.update_cache changes, unless the node returns their new
// values.
std::vector<size_t> updated_inputs(const Node& node, const OperatorTable& operators) {
  const Operator* op = node.op.starts_with("aten.") ? nullptr : operator_for(node.op, operators);
  if (op == nullptr) return {};
  const Signature signature(op->signature);
  if (node.outputs.size() > signature.result_count) return {};
  std::vector<size_t> positions = signature.mutated();
  require(positions.empty() || positions.back() < node.inputs.size(), "{} has too few arguments",
          describe_call(node));
  return positions;
}

// Turns a node that overwrites an input into its functional form, which may need nodes before it.
void make_functional(Node& node, GraphWriter& writer) {
  if (!is_in_place(node.op)) node.inputs.pop_back();
  if (node.op == "aten.requires_grad_.default") {
    node.op = "aten.alias.default";
    node.inputs.resize(1);
  } else if (node.op == "aten.fill_diagonal_.default") {
    scatter_filled_diagonal(node, writer);
  } else {
    node.op = functional_op(node.op);
  }
  node.op_type = node.op.substr(node.op.find('.') + 1);
  if (traits_of(node.op).is(Family::Dropout) && !node.inputs.empty()) {
    node.inputs[0].name = "input";
  }
}

// The dtype in which a functional form gives a result that is then stored as `stored`.
DType computed_dtype(const Node& node, const TensorType& stored, const Graph& graph) {
  if (traits_of(node.op).is(Family::Predicate)) return DType::Bool;
  constexpr std::string_view kTerms[] = {"self",    "other", "exponent", "tensor1",
                                         "tensor2", "min",   "max"};
  // PyTorch refuses to store a higher kind of number, so only a wider one of the same kind counts.
  DType dtype = stored.dtype;
  for (const Node::Input& input : node.inputs) {
    const auto* value = input.argument.get_if<ValueName>();
    const TensorType* type = value != nullptr ? graph.type_of(value->name) : nullptr;
    if (type == nullptr || std::ranges::count(kTerms, input.name) == 0) continue;
    if (type->sizes.empty() && !stored.sizes.empty()) continue;
    if (is_floating(type->dtype) == is_floating(dtype) && size_of(type->dtype) > size_of(dtype)) {
      dtype = type->dtype;
    }
  }
  return dtype;
}

// Rewrites one graph or body in place.
class Functionalizer {
 public:
  Functionalizer(Graph& graph, const OperatorTable& operators)
      : operators_(operators), graph_(graph), writer_(graph), aliases_(writer_) {
    for (Node& node : writer_.take_nodes()) rewrite(std::move(node));
    for (Argument& output : graph.outputs) read(output);
  }

  bool changes_input(size_t index) const {
    const auto* input = graph_.inputs[index].get_if<ValueName>();
    return input != nullptr && aliases_.has_changed(input->name);
  }

  Argument last_value_of_input(size_t index) {
    Argument value = graph_.inputs[index];
    read(value);
    return value;
  }

  /// Under these, each reshape is a copy wherever a write depends on that.
  std::vector<std::string> guards() const {
    std::vector<std::string> all;
    for (const Node* copy : aliases_.decisive_copies()) {
      std::ranges::move(guards_of_copy(*copy, graph_), std::back_inserter(all));
    }
    return all;
  }

 private:
  void read(Argument& argument) {
    edit_names(argument, [&](std::string& name) { name = aliases_.read(name); });
  }

  void rewrite(Node node) {
    const std::vector<Node::Input> tensors = node.inputs;  // By their names in the old graph.
    for (Node::Input& input : node.inputs) read(input.argument);
    const auto tensor_at = [&](size_t i) { return name_in(tensors[i].argument); };

    if (node.op == "higher_order.cond") return rewrite_cond(std::move(node), tensors);
    rewrite_loop_bodies(node);
    if (wraps_custom_update(node)) unwrap(node);
    if (!updated_inputs(node, operators_).empty()) return append_update(std::move(node), tensors);
    const std::optional<size_t> written = written_input(node);
    if (written) {
      make_functional(node, writer_);
      if (value_names(node.outputs).empty()) {
        node.outputs = {new_value("written", writer_.type_of(tensor_at(*written)))};
      }
    }
    if (!written && rearranges_operands(node, graph_)) {
      add_rearranged_views(node, tensors);
    } else if (const std::optional<ViewKind> kind = view_kind_of(node, graph_)) {
      // What is in place and yet a view, such as t_, changes no elements.
      aliases_.add_views(node, *kind, tensor_at(0));
    } else if (written) {
      return append_write(std::move(node), tensor_at(*written));
    } else if (may_alias_at_size_one(node, graph_)) {
      aliases_.add_conditional_copy(node, tensor_at(0));
    }
    graph_.nodes.push_back(std::move(node));
  }

  // No operator undoes these views. So the same call on the positions of the elements tells where
  // each element of a result lies.
  void add_rearranged_views(const Node& node, const std::vector<Node::Input>& tensors) {
    const size_t index = node.op == "aten.einsum.default" ? 1 : 0;
    const std::vector<std::string_view> bases = value_names({&tensors.at(index).argument, 1});
    const auto as_positions = [&](std::string_view name) {
      TensorType type = writer_.type_of(std::string(name));
      type.dtype = DType::Int64;
      return type;
    };
    Node twin = node;
    edit_names(twin.inputs[index].argument, [&](std::string& name) {
      name = writer_.add("etlens.element_positions.default", {{"self", use_of(name)}},
                         as_positions(name), node.origin);
    });
    for (Argument& output : twin.outputs) {
      edit_names(output, [&](std::string& name) {
        name = name_in(new_value("positions", as_positions(name)));
      });
    }
    const std::vector<std::string_view> results = value_names(node.outputs);
    const std::vector<std::string_view> positions = value_names(twin.outputs);
    for (size_t i = 0; i < results.size(); ++i) {
      const std::string base(bases.at(i));
      const std::string result(results[i]);
      const Node take{
          .op = "aten.take.default",
          .op_type = node.op,
          .inputs = {{"self", use_of(base)}, {"index", use_of(std::string(positions[i]))}},
          .outputs = {use_of(result)},
          .origin = node.origin};
      const bool repeats =
          may_repeat_elements(node, writer_.type_of(base), writer_.type_of(result));
      aliases_.add_views(take, repeats ? ViewKind::Irreversible : ViewKind::Take, base);
    }
    twin.name = positions.front();
    graph_.nodes.push_back(std::move(twin));
  }

  Argument new_value(std::string_view stem, const TensorType& type) {
    const std::string name = writer_.claim(stem);
    graph_.tensor_types[name] = type;
    return use_of(name);
  }

  void append_write(Node node, const std::string& target) {
    const std::string result(value_names(node.outputs).front());
    const Origin origin = node.origin;
    const TensorType stored = writer_.type_of(result);
    graph_.tensor_types[result].dtype = computed_dtype(node, stored, graph_);
    graph_.nodes.push_back(std::move(node));
    aliases_.write(target, writer_.cast(result, stored.dtype, origin), origin);
    aliases_.add_name(result, target);
  }

  static void unwrap(Node& node) {
    Node call = unwrapped_call(node);
    node.op = node.op_type = std::move(call.op);
    node.inputs = std::move(call.inputs);
  }

  void append_update(Node node, const std::vector<Node::Input>& tensors) {
    std::vector<std::pair<std::string, std::string>> writes;
    for (const size_t position : updated_inputs(node, operators_)) {
      const std::string& target = name_in(tensors[position].argument);
      node.outputs.push_back(new_value(target, writer_.type_of(target)));
      writes.emplace_back(target, name_in(node.outputs.back()));
    }
    append_with_writes(std::move(node), writes);
  }

  // Each pair has a tensor, and the result that is its new value.
  void append_with_writes(Node node, std::span<const std::pair<std::string, std::string>> writes) {
    const Origin origin = node.origin;
    graph_.nodes.push_back(std::move(node));
    for (const auto& [target, value] : writes) aliases_.write(target, value, origin);
  }

  // An operand that either branch changes becomes one more result of both.
  void rewrite_cond(Node node, const std::vector<Node::Input>& tensors) {
    const std::vector<const Graph*> bodies = node.bodies();
    const auto* operands =
        tensors.size() == 4 ? tensors[3].argument.get_if<Argument::List>() : nullptr;
    require(bodies.size() == 2 && operands != nullptr &&
                bodies[0]->inputs.size() == operands->size() &&
                bodies[1]->inputs.size() == operands->size(),
            "a cond should have two branches, each with an input for every operand");
    std::array<Graph, 2> branches = {*bodies[0], *bodies[1]};
    Functionalizer if_true(branches[0], operators_);
    Functionalizer if_false(branches[1], operators_);

    std::vector<std::pair<std::string, std::string>> writes;
    for (size_t i = 0; i < operands->size(); ++i) {
      const auto* operand = (*operands)[i].get_if<ValueName>();
      if (operand == nullptr || !(if_true.changes_input(i) || if_false.changes_input(i))) continue;
      branches[0].outputs.push_back(if_true.last_value_of_input(i));
      branches[1].outputs.push_back(if_false.last_value_of_input(i));
      node.outputs.push_back(new_value(operand->name, writer_.type_of(operand->name)));
      writes.emplace_back(operand->name, name_in(node.outputs.back()));
    }
    node.inputs[1].argument = {std::make_shared<const Graph>(std::move(branches[0]))};
    node.inputs[2].argument = {std::make_shared<const Graph>(std::move(branches[1]))};
    append_with_writes(std::move(node), writes);
  }

  void rewrite_loop_bodies(Node& node) const {
    edit_bodies(node, [&](Graph& body) {
      const Functionalizer inner(body, operators_);
      for (size_t i = 0; i < body.inputs.size(); ++i) {
        if (!inner.changes_input(i)) continue;
        throw Error(format("the body of {} changes its input '{}' in place", describe_call(node),
                           name_in(body.inputs[i])),
                    "Change a clone, and carry it from one iteration to the next");
      }
    });
  }

  const OperatorTable& operators_;
  Graph& graph_;
  GraphWriter writer_;
  Aliases aliases_;
};

void refuse_custom_mutation(const Node& node, const OperatorTable& operators) {
  if (!wraps_custom_update(node)) return;
  const std::string op = unwrapped_call(node).op;
  if (operator_for(op, operators) != nullptr) return;
  throw Error(format("{} calls the custom operator {}, which changes its arguments",
                     describe_call(node), op),
              "Write that step with ATen operators, or add the operator with its signature through "
              "the C++ API");
}

void remove_writes(ExportedGraph& exported, const OperatorTable& operators) {
  Graph& graph = exported.graph;
  Functionalizer functionalizer(graph, operators);
  Argument::List values;
  std::vector<PortRole> roles;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    PortRole& role = exported.input_roles[i];
    const bool is_changed = functionalizer.changes_input(i);
    if (!is_changed && role.kind == PortRole::Kind::User) continue;
    // This counts as a read even if nothing changed it, since the next call reads a buffer.
    Argument last_value = functionalizer.last_value_of_input(i);
    if (!is_changed) continue;
    values.push_back(std::move(last_value));
    if (role.kind == PortRole::Kind::User) {
      roles.push_back({PortRole::Kind::InputMutation, name_in(graph.inputs[i])});
    } else {
      role.kind = PortRole::Kind::Buffer;  // A parameter or a constant that changes is state too.
      roles.push_back({PortRole::Kind::BufferMutation, role.target});
    }
  }
  std::ranges::move(functionalizer.guards(), std::back_inserter(exported.guards));
  graph.outputs.insert(graph.outputs.begin(), values.begin(), values.end());
  exported.output_roles.insert(exported.output_roles.begin(), roles.begin(), roles.end());
}

}  // namespace
}  // namespace functional

void functionalize(Model& model, const OperatorTable& operators) {
  functional::merge_aliased_buffers(model);
  bool writes = false;
  model.exported.graph.for_each_node([&](const Node& node, const Graph&) {
    functional::refuse_custom_mutation(node, operators);
    writes |= functional::written_input(node) || wraps_custom_update(node) ||
              !functional::updated_inputs(node, operators).empty();
  });
  if (writes) functional::remove_writes(model.exported, operators);
  functional::refuse_writes_to_shared_weights(model);
}

}  // namespace etlens::compiler
