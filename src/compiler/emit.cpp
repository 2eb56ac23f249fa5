#include <set>

#include <etlens/compiler/emit.h>
#include <etlens/compiler/lowered.h>
#include <etlens/core/name_map.h>
#include <etlens/ops/operator_table.h>

namespace etlens::compiler {
namespace {

using Ids = std::vector<ValueId>;

class Emitter {
 public:
  explicit Emitter(const Model& model) : model_(model), top_(model.exported.graph) {}

  MethodWriter run() && {
    out_.method.name = model_.name;
    out_.method.input_tree = model_.exported.input_tree;
    out_.method.output_tree = model_.exported.output_tree;
    for (const std::string_view name : value_names(top_.outputs)) returned_.emplace(name);
    add_inputs();
    emit_nodes(top_);
    add_outputs();
    return std::move(out_);
  }

 private:
  ValueId new_value(const std::string& name, bool is_planned = true) {
    if (const TensorType* type = top_.type_of(name))
      return ids_[name] = out_.add_tensor(*type, is_planned);
    const ScalarType& type = top_.scalar_types.at(name);
    if (type.kind == ScalarType::Kind::Int)
      return ids_[name] = out_.add(type.size.value.value_or(0));
    return ids_[name] = type.kind == ScalarType::Kind::Bool ? out_.add(false) : out_.add(0.0);
  }

  Ids new_values(std::span<const Argument> arguments) {
    Ids ids;
    for (const std::string_view name : value_names(arguments))
      ids.push_back(new_value(std::string(name)));
    return ids;
  }

  // Another planned tensor, or number, of the same type.
  ValueId copy_of(ValueId id) {
    const TensorSpec* spec = out_.method.tensor(id);
    ValueId copy = 0;
    if (spec == nullptr) {
      copy = out_.add(out_.method.values[id]);
    } else {
      const Dynamism dynamism = spec->dynamism;
      copy = out_.add_tensor(static_type(spec->dtype, spec->sizes), true);
      std::get<TensorSpec>(out_.method.values[copy]).dynamism = dynamism;
    }
    out_.assign(copy, id);
    return copy;
  }

  ValueId add_weight(const std::string& name, const std::string& target, bool is_state) {
    Tensor weight = model_.weights.at(target);
    if (!weight.is_contiguous()) {
      weight =
          std::get<Tensor>(evaluate(OperatorTable::built_in().at("aten::alias_copy.out"), {weight},
                                    {.kernels = Kernels::Tuned, .workspace = &workspace_})[0]);
    }
    const ValueId id = new_value(name, /*is_planned=*/is_state);
    auto& spec = std::get<TensorSpec>(out_.method.values[id]);
    spec.data = Bytes(weight.data, weight.nbytes(), weight.owner);
    spec.name = target;
    return id;
  }

  void add_inputs() {
    const std::set<std::string_view> changed = model_.exported.changed_buffers();
    for (size_t i = 0; i < top_.inputs.size(); ++i) {
      const PortRole& role = model_.exported.input_roles[i];
      const auto* value = top_.inputs[i].get_if<ValueName>();
      if (value == nullptr) {  // The caller sets it, so it cannot be a shared literal.
        out_.method.inputs.push_back(out_.add(out_.method.values[id_of(top_.inputs[i])]));
      } else if (role.kind == PortRole::Kind::User) {
        out_.method.inputs.push_back(new_value(value->name));
      } else if (changed.contains(role.target)) {
        state_[role.target] = add_weight(value->name, role.target, /*is_state=*/true);
      } else {
        weights_[value->name] = role.target;
      }
    }
  }

  // State and inputs change last, once nothing needs what they held.
  void add_outputs() {
    out_.set_handle(0);
    const std::vector<PortRole>& roles = model_.exported.output_roles;
    Ids targets;
    Ids sources;
    Ids results;
    std::set<ValueId> trained;
    for (size_t i = 0; i < top_.outputs.size(); ++i) {
      const ValueId id = id_of(top_.outputs[i]);
      if (roles[i].is_returned()) {
        results.push_back(id);
        if (roles[i].kind == PortRole::Kind::TrainedParameter) trained.insert(id);
      } else if (roles[i].kind == PortRole::Kind::BufferMutation) {
        targets.push_back(state_.at(roles[i].target));
        sources.push_back(id);
      } else if (roles[i].kind == PortRole::Kind::InputMutation) {
        targets.push_back(out_.method.outputs.emplace_back(ids_.at(roles[i].target)));
        sources.push_back(id);
      }
    }
    // A caller reads outputs from the arena, and must not see them change with the state.
    // Only an optimizer wants the parameters themselves.
    for (ValueId& id : results) {
      const TensorSpec* tensor = out_.method.tensor(id);
      const bool is_copied = tensor != nullptr && (!tensor->placement || is_among(id, targets));
      if (is_copied && !trained.contains(id)) id = copy_of(id);
      out_.method.outputs.push_back(id);
    }
    sources = detached_from(targets, sources);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (sources[i] == targets[i]) continue;
      out_.call("aten::copy_", {targets[i], sources[i], out_.literal(false)}, targets[i]);
    }
  }

  bool is_among(ValueId id, const Ids& ids) const {
    const auto base = view_bases_.find(id);
    return std::find(ids.begin(), ids.end(), base != view_bases_.end() ? base->second : id) !=
           ids.end();
  }

  // Sources that are about to be overwritten, as in a swap, are copied first.
  Ids detached_from(const Ids& targets, Ids sources) {
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i] != targets[i] && is_among(sources[i], targets))
        sources[i] = copy_of(sources[i]);
    }
    return sources;
  }

  void assign_all(const Ids& targets, const Ids& sources) {
    const Ids safe =
        detached_from(targets, {sources.begin(), sources.begin() + std::ssize(targets)});
    for (size_t i = 0; i < targets.size(); ++i) out_.assign(targets[i], safe[i]);
  }

  ValueId id_of(const Argument& argument, std::string_view type = "") {
    if (const auto* value = argument.get_if<ValueName>()) {
      if (const auto known = ids_.find(value->name); known != ids_.end()) return known->second;
      return add_weight(value->name, weights_.at(value->name), /*is_state=*/false);
    }
    const auto* items = argument.get_if<Argument::List>();
    if (items != nullptr && !type.starts_with("float")) {
      if (!type.starts_with("Tensor")) return out_.add(IntList{ids_of(*items)});
      return out_.add(TensorList{ids_of(*items), /*is_optional=*/type.starts_with("Tensor?")});
    }
    const auto refuse = [](const std::string&) -> Value {
      fail("a list of floats cannot be dynamic");
    };
    return std::visit(
        [&]<class T>(const T& operand) {
          if constexpr (std::is_same_v<T, std::vector<double>>) return out_.add(operand);
          if constexpr (std::is_constructible_v<Value, T>) return out_.literal(operand);
          return out_.literal(None());
        },
        to_operand(argument, type, refuse));
  }

  Ids ids_of(const Argument::List& arguments) {
    Ids ids;
    for (const Argument& argument : arguments) ids.push_back(id_of(argument));
    return ids;
  }

  Ids list_input(const Node& node, size_t index) {
    return ids_of(std::get<Argument::List>(node.inputs.at(index).argument.content));
  }

  void emit_nodes(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      out_.set_handle(node.origin.debug_handle);
      const std::string_view kind = node.bodies().empty() ? "" : OpName(node.op).base;
      if (kind == "cond") {
        emit_cond(node);
      } else if (kind == "while_loop") {
        emit_while(node);
      } else if (kind == "scan") {
        emit_scan(node, list_input(node, 1), list_input(node, 2));
      } else if (kind == "map_impl") {
        emit_scan(node, {}, list_input(node, 1));
      } else {
        emit_kernel(node);
      }
    }
  }

  void emit_kernel(const Node& node) {
    const Operator& op = *operator_for(node.op);
    const Signature signature(op.signature);
    Ids args;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      args.push_back(id_of(node.inputs[i].argument, signature.parameters[i].type));
    }
    if (op.name == "aten::view_copy.out" && !returned_.contains(value_names(node.outputs)[0])) {
      const ValueId view =
          new_value(std::string(value_names(node.outputs)[0]), /*is_planned=*/false);
      view_bases_[view] = view_bases_.contains(args[0]) ? view_bases_[args[0]] : args[0];
      return out_.call("executorch_prim::et_view.default", {args[0], args[1], view});
    }
    const Ids results = new_values(node.outputs);
    const bool is_list = signature.results == Signature::Results::TensorList;
    const ValueId returned =
        is_list || results.size() > 1 ? out_.add(TensorList{results}) : results[0];
    if (is_list) {
      args.push_back(returned);
    } else {
      args.insert(args.end(), results.begin(), results.end());
    }
    const bool is_prim = signature.results == Signature::Results::Scalar;
    out_.call(op.name, std::move(args), is_prim ? std::nullopt : std::optional(returned));
  }

  // Returns the body's outputs. The instructions after it are the enclosing node's again.
  Ids emit_body(const Node& node, const Graph& body, const Ids& inputs) {
    const auto names = value_names(body.inputs);
    for (size_t i = 0; i < names.size(); ++i) ids_[std::string(names[i])] = inputs.at(i);
    emit_nodes(body);
    out_.set_handle(node.origin.debug_handle);
    return ids_of(body.outputs);
  }

  void emit_cond(const Node& node) {
    const Ids results = new_values(node.outputs);
    const int32_t to_else = out_.jump_unless(id_of(node.inputs[0].argument));
    assign_all(results, emit_body(node, *node.bodies()[0], {}));
    const int32_t to_end = out_.jump_unless({});
    out_.land(to_else);
    assign_all(results, emit_body(node, *node.bodies()[1], {}));
    out_.land(to_end);
  }

  // The node's results are the loop's variables.
  void emit_while(const Node& node) {
    const Ids carried = new_values(node.outputs);
    assign_all(carried, list_input(node, 2));
    const int32_t head = out_.here();
    const int32_t to_end = out_.jump_unless(emit_body(node, *node.bodies()[0], carried).at(0));
    assign_all(carried, emit_body(node, *node.bodies()[1], carried));
    out_.jump_unless({}, head);
    out_.land(to_end);
  }

  void emit_scan(const Node& node, const Ids& initial, const Ids& stacks) {
    const Graph& body = *node.bodies()[0];
    const Ids results = new_values(node.outputs);
    const Ids carried(results.begin(), results.begin() + std::ssize(initial));
    const ValueId zero = out_.literal(int64_t{0});
    const ValueId length = out_.add(int64_t{0});
    const ValueId turn = out_.add(int64_t{0});
    const ValueId goes_on = out_.add(false);
    assign_all(carried, initial);
    out_.call("aten::sym_size.int", {stacks[0], zero, length});
    out_.assign(turn, zero);

    const int32_t head = out_.here();
    out_.call("executorch_prim::lt.Scalar", {turn, length, goes_on});
    const int32_t to_end = out_.jump_unless(goes_on);
    Ids inputs = carried;
    for (const ValueId slice : new_values(std::span(body.inputs).subspan(carried.size()))) {
      out_.call("aten::select_copy.int_out",
                {stacks[inputs.size() - carried.size()], zero, turn, slice}, slice);
      inputs.push_back(slice);
    }
    const Ids outputs = emit_body(node, body, inputs);
    for (size_t i = carried.size(); i < results.size(); ++i) {
      std::get<TensorSpec>(out_.method.values[results[i]]).dynamism = Dynamism::Bounded;
      // The stock et_copy_index resizes only the first dimension, so the first turn sets the
      // others.
      if (out_.method.tensor(outputs[i])->dynamism != Dynamism::Static) {
        out_.call("executorch_prim::eq.Scalar", {turn, zero, goes_on});
        const int32_t to_copy = out_.jump_unless(goes_on);
        out_.call("aten::unsqueeze_copy.out", {outputs[i], zero, results[i]}, results[i]);
        out_.land(to_copy);
      }
      out_.call("executorch_prim::et_copy_index.tensor", {results[i], outputs[i], turn});
    }
    assign_all(carried, outputs);
    out_.call("executorch_prim::add.Scalar", {turn, out_.literal(int64_t{1}), turn});
    out_.jump_unless({}, head);
    out_.land(to_end);
  }

  const Model& model_;
  const Graph& top_;
  MethodWriter out_;
  Workspace workspace_{0};
  NameMap<ValueId> ids_;
  NameMap<std::string> weights_;          // Targets, by input; added on first use.
  std::map<std::string, ValueId> state_;  // By target.
  std::set<std::string, std::less<>> returned_;
  std::map<ValueId, ValueId> view_bases_;
};

}  // namespace

MethodWriter emit(const Model& model) { return Emitter(model).run(); }

}  // namespace etlens::compiler
