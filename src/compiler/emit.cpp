#include <set>

#include <etlens/compiler/call_writer.h>
#include <etlens/compiler/emit.h>
#include <etlens/compiler/to_graph.h>
#include <etlens/ops/operator_table.h>

namespace etlens::compiler {
namespace {

using Ids = std::vector<ValueId>;

class Emitter {
 public:
  Emitter(const ir::Function& function, const Target& target, NamedData& named_data)
      : function_(function), target_(target), named_data_(named_data) {}

  MethodWriter run() && {
    out_.method.name = function_.name;
    function_.body().ops.back().for_each_operand([&](ir::Id id) { returned_.insert(id); });
    add_inputs();
    emit_region(function_.body());
    add_outputs();
    return std::move(out_);
  }

 private:
  ValueId add_value(ir::Id id) {
    const ir::ValueInfo& value = function_[id];
    const ValueId added = out_.add_variable(value.type, /*is_planned=*/!value.constant);
    if (value.constant || value.state != nullptr) store(added, value.stored(), targets_.at(id));
    return added;
  }

  void store(ValueId id, Tensor weight, const std::string& name) {
    if (!weight.is_contiguous()) {
      weight =
          std::get<Tensor>(evaluate(OperatorTable::built_in().at("aten::alias_copy.out"), {weight},
                                    {.kernels = Kernels::Tuned, .workspace = &workspace_})[0]);
    }
    auto& spec = std::get<TensorSpec>(out_.method.values[id]);
    spec.data = Bytes(weight.data, weight.nbytes(), weight.owner);
    spec.name = name;
  }

  // Another planned tensor, or number, of the same type.
  ValueId copy_of(ValueId id) {
    const TensorSpec* spec = out_.method.tensor(id);
    ValueId copy = 0;
    if (spec == nullptr) {
      copy = out_.add(out_.method.values[id]);
    } else {
      const Dynamism dynamism = spec->dynamism;
      copy = out_.add_variable(ir::Type::of(spec->dtype, spec->sizes), true);
      std::get<TensorSpec>(out_.method.values[copy]).dynamism = dynamism;
    }
    out_.assign(copy, id);
    return copy;
  }

  void add_inputs() {
    for (const InputPort& port : input_ports(function_)) {
      const ir::Id* id = port.value.get_if<ir::Id>();
      if (id == nullptr) {  // The caller sets it, so it cannot be a shared literal.
        out_.method.inputs.push_back(out_.add(out_.method.values[calls_.id_of(port.value)]));
      } else if (port.role.kind == PortRole::Kind::User) {
        inputs_[function_[*id].name] = out_.method.inputs.emplace_back(calls_.id_of(*id));
      } else {
        targets_[*id] = port.role.target;
        if (function_[*id].state != nullptr) state_[port.role.target] = calls_.id_of(*id);
      }
    }
  }

  // State and inputs change last, once nothing needs what they held.
  void add_outputs() {
    out_.set_handle(0);
    const std::vector<PortRole>& roles = function_.output_roles;
    Ids targets;
    Ids sources;
    Ids results;
    std::set<ValueId> trained;
    for (size_t i = 0; i < roles.size(); ++i) {
      const ValueId id = calls_.id_of(function_.body().outputs()[i]);
      if (roles[i].is_returned()) {
        results.push_back(id);
        if (roles[i].kind == PortRole::Kind::TrainedParameter) trained.insert(id);
      } else if (roles[i].kind == PortRole::Kind::BufferMutation) {
        targets.push_back(state_.at(roles[i].target));
        sources.push_back(id);
      } else if (roles[i].kind == PortRole::Kind::InputMutation) {
        targets.push_back(out_.method.outputs.emplace_back(inputs_.at(roles[i].target)));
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
    return std::ranges::find(ids, base_of(id)) != ids.end();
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

  Ids list_argument(const ir::Op& op, size_t index) {
    return calls_.ids_of(*op.arguments[index].get_if<ir::Argument::List>());
  }

  void emit_region(const ir::Region& region) {
    Partition partition;
    for (const ir::Op& op : region.ops) {
      if (op.kind == ir::Op::Kind::Yield) break;
      out_.set_handle(++last_handle_);
      if (op.is_delegated()) {
        if (partition.ops.empty()) partition.first_handle = last_handle_;
        partition.ops.push_back(&op);
        if (std::next(op.position)->partition != op.partition) {
          emit_partition(std::exchange(partition, {}));
        }
      } else if (op.kind == ir::Op::Kind::Call) {
        emit_call(op);
      } else if (op.kind == ir::Op::Kind::Cond) {
        emit_cond(op);
      } else if (op.kind == ir::Op::Kind::While) {
        emit_while(op);
      } else {
        emit_scan(op);
      }
    }
  }

  void emit_partition(Partition partition) {
    DebugHandles handles;
    for (const ir::Op* op : partition.ops) {
      handles.push_back(partition.first_handle + std::ssize(handles));
      const auto is_outside = [&](const ir::Op* user) { return user->partition != op->partition; };
      for (const ir::Id id : op->results) {
        if (std::ranges::any_of(function_[id].users, is_outside)) partition.outputs.push_back(id);
      }
    }
    WrittenPartition written = target_.write(function_, partition, named_data_);
    Ids inputs;
    for (const std::variant<ir::Id, Tensor>& input : written.inputs) {
      if (const auto* tensor = std::get_if<Tensor>(&input)) {
        const ir::Type type = ir::Type::of(tensor->dtype, tensor->sizes);
        store(inputs.emplace_back(out_.add_variable(type, /*is_planned=*/false)), *tensor, "");
      } else {
        inputs.push_back(calls_.id_of(std::get<ir::Id>(input)));
      }
    }
    out_.call(std::move(written.delegate), std::move(inputs), calls_.ids_of(partition.outputs),
              std::move(handles));
  }

  // Whether it is state, or an update of that, which nothing else reads.
  bool may_overwrite(const ir::Op& op, ir::Id id) {
    return op.parent == &function_.body() && function_.only_user(id) == &op &&
           std::ranges::any_of(state_,
                               [&](const auto& entry) { return entry.second == calls_.id_of(id); });
  }

  // The operator works on its last results, which start as the arguments that it updates.
  void emit_update(ir::Op call, const ir::Op& original) {
    const Signature signature(call.op->signature);
    const std::vector<size_t> positions = signature.mutated();
    const size_t first = call.results.size() - positions.size();
    for (size_t i = 0; i < positions.size(); ++i) {
      const ir::Id before = call.operand(positions[i]);
      const ValueId place = calls_.id_of(before);
      calls_.bind(call.results[first + i],
                  may_overwrite(original, before) ? place : copy_of(place));
      call.arguments[positions[i]] = call.results[first + i];
    }
    call.results.resize(signature.result_count);
    calls_.write(call);
  }

  ValueId base_of(ValueId id) const {
    const auto base = view_bases_.find(id);
    return base != view_bases_.end() ? base->second : id;
  }

  // Whether a call computes it, in memory that nothing else changes until the next call.
  bool is_activation(ir::Id id) {
    const ir::Op* producer = function_[id].producer;
    if (producer != nullptr && producer->is(ir::kReshape))
      return is_activation(producer->operand(0));
    const ValueId base = base_of(calls_.id_of(id));
    return producer != nullptr &&
           std::ranges::none_of(state_, [&](const auto& entry) { return entry.second == base; });
  }

  // A reshape shares its operand's memory. An output is planned all the same, since a caller must
  // give memory to any that is not, and would then read that. Its own place stays unused.
  void emit_call(const ir::Op& op) {
    if (op.op->signature.find('!') != std::string_view::npos) return emit_update(op, op);
    const ir::StateBuffer* state =
        op.is("aten::index_put.out") ? function_[op.operand(0)].state : nullptr;
    if (state != nullptr && state->is_cache) {
      ir::Op in_place = op;
      in_place.op = &OperatorTable::built_in().at("aten::index_put_");
      return emit_update(std::move(in_place), op);
    }
    const bool is_returned = op.is(ir::kReshape) && returned_.contains(op.result());
    if (!op.is(ir::kReshape) || (is_returned && !is_activation(op.operand(0))))
      return calls_.write(op);
    const Ids args = calls_.ids_of(op.arguments);
    const ValueId view = out_.add_variable(function_.type(op.result()), /*is_planned=*/is_returned);
    calls_.bind(op.result(), view);
    view_bases_[view] = base_of(args[0]);
    out_.call(ir::kAlias, {args[0], args[1], view});
  }

  // Returns the body's outputs. The instructions after it are the enclosing operation's again.
  Ids emit_body(const ir::Region& body, const Ids& inputs) {
    for (size_t i = 0; i < body.parameters.size(); ++i) calls_.bind(body.parameters[i], inputs[i]);
    const int64_t handle = out_.handle();
    emit_region(body);
    out_.set_handle(handle);
    return calls_.ids_of(body.outputs());
  }

  void emit_cond(const ir::Op& op) {
    const Ids results = calls_.ids_of(op.results);
    const int32_t to_else = out_.jump_unless(calls_.id_of(op.arguments[0]));
    assign_all(results, emit_body(op.regions[0], {}));
    const int32_t to_end = out_.jump_unless({});
    out_.land(to_else);
    assign_all(results, emit_body(op.regions[1], {}));
    out_.land(to_end);
  }

  // The operation's results are the loop's variables.
  void emit_while(const ir::Op& op) {
    const Ids carried = calls_.ids_of(op.results);
    assign_all(carried, list_argument(op, 0));
    const int32_t head = out_.here();
    const int32_t to_end = out_.jump_unless(emit_body(op.regions[0], carried).at(0));
    assign_all(carried, emit_body(op.regions[1], carried));
    out_.jump_unless({}, head);
    out_.land(to_end);
  }

  void emit_scan(const ir::Op& op) {
    const ir::Region& body = op.regions[0];
    const Ids initial = list_argument(op, 0);
    const Ids stacks = list_argument(op, 1);
    const Ids results = calls_.ids_of(op.results);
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
    for (const ValueId slice : calls_.ids_of(std::span(body.parameters).subspan(carried.size()))) {
      out_.call("aten::select_copy.int_out",
                {stacks[inputs.size() - carried.size()], zero, turn, slice}, slice);
      inputs.push_back(slice);
    }
    const Ids outputs = emit_body(body, inputs);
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

  const ir::Function& function_;
  const Target& target_;
  NamedData& named_data_;
  MethodWriter out_;
  CallWriter calls_{function_, out_, [this](ir::Id id) { return add_value(id); }};
  Workspace workspace_{0};
  int64_t last_handle_ = 0;
  std::map<ir::Id, std::string> targets_;  // Of weights, which are added on their first use.
  std::map<std::string, ValueId> state_;   // By target.
  std::map<std::string, ValueId> inputs_;  // By name.
  std::set<ir::Id> returned_;
  std::map<ValueId, ValueId> view_bases_;
};

}  // namespace

MethodWriter emit(const ir::Function& function, const Target& target, NamedData& named_data) {
  return Emitter(function, target, named_data).run();
}

}  // namespace etlens::compiler
