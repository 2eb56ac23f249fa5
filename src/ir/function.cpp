#include <etlens/core/overloaded.h>
#include <etlens/ir/function.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/operator_table.h>

namespace etlens::ir {
namespace {

void replace_in(Argument& argument, Id id, Id replacement) {
  if (argument == id) argument = replacement;
  if (auto* items = std::get_if<Argument::List>(&argument.content)) {
    for (Argument& item : *items) replace_in(item, id, replacement);
  }
}

void erase_removed_from(Region& region) {
  std::erase_if(region.ops, [](const Op& op) { return op.is_removed; });
  for (Op& op : region.ops) std::ranges::for_each(op.regions, erase_removed_from);
}

}  // namespace

std::vector<Id> Function::ids() const {
  std::vector<Id> all(values_.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Id>(i);
  return all;
}

const Type* Function::tensor_type(const Argument& argument) const {
  const Id* id = argument.get_if<Id>();
  return id != nullptr && type(*id).is_tensor() ? &type(*id) : nullptr;
}

bool Function::is_float32(const Argument& argument) const {
  const Type* found = tensor_type(argument);
  return found != nullptr && found->dtype == DType::Float32;
}

const Tensor* Function::constant(const Argument& argument) const {
  const Id* id = argument.get_if<Id>();
  if (id == nullptr) return nullptr;
  const std::optional<Tensor>& tensor = (*this)[*id].constant;
  return tensor ? &*tensor : nullptr;
}

std::optional<double> Function::known_number(const Argument& argument) const {
  if (const auto* real = argument.get_if<double>()) return *real;
  if (const auto* integer = argument.get_if<int64_t>()) return static_cast<double>(*integer);
  if (const auto* flag = argument.get_if<bool>()) return *flag ? 1 : 0;
  const Tensor* tensor = constant(argument);
  if (tensor == nullptr || tensor->rank() != 0) return std::nullopt;
  return load_real(*tensor, 0);
}

Op* Function::producer(const Argument& argument) const {
  const Id* id = argument.get_if<Id>();
  Op* op = id != nullptr && !(*this)[*id].is_mutable ? (*this)[*id].producer : nullptr;
  const auto changes = [&](const Argument& each) { return is_mutable(each); };
  return op == nullptr || op->op == nullptr || std::ranges::any_of(op->arguments, changes) ? nullptr
                                                                                           : op;
}

bool Function::is_known(const Argument& argument) const {
  bool all = true;
  argument.for_each_id([&](Id id) { all = all && (*this)[id].constant; });
  return all;
}

bool Function::is_weight(const Argument& argument) const {
  constexpr size_t kMostCalls = 16;  // More than any dequantization takes. It bounds the search.
  std::vector<Id> pending;
  const auto add = [&](Id id) {
    if (!(*this)[id].constant) pending.push_back(id);
  };
  argument.for_each_id(add);
  for (size_t i = 0; i < pending.size(); ++i) {
    const Op* op = producer(pending[i]);
    if (i == kMostCalls || op == nullptr || !op->is_pure()) return false;
    op->for_each_operand(add);
  }
  return true;
}

bool Function::is_mutable(const Argument& argument) const {
  bool any = false;
  argument.for_each_id([&](Id id) { any = any || (*this)[id].is_mutable; });
  return any;
}

bool Function::has_used_result(const Op& op) const {
  return std::ranges::any_of(op.results, [&](Id id) { return is_used(id); });
}

Op* Function::only_user(Id id) const {
  const ValueInfo& value = (*this)[id];
  return value.users.size() == 1 && !value.is_pinned ? value.users.front() : nullptr;
}

Value Function::stand_in(Id id) const {
  const ValueInfo& value = (*this)[id];
  if (value.constant) return *value.constant;
  if (value.type.is_tensor()) return value.type.layout();
  if (value.type.dtype == DType::Bool) return true;
  return value.type.dtype == DType::Int64 ? Value(int64_t{1}) : Value(1.0);
}

Id Function::add_value(Type type, std::string_view stem) {
  std::string unique(stem);
  while (!stem.empty() && !names_.emplace(unique, 0).second) {
    unique = format("{}_{}", stem, ++names_[stem]);
  }
  values_.push_back({std::move(type), std::move(unique)});
  return static_cast<Id>(values_.size() - 1);
}

Id Function::add_constant(const Tensor& tensor, std::string_view stem, std::string weight_path) {
  const Id id = add_value(Type::of(tensor.dtype, tensor.sizes), stem);
  (*this)[id].constant = tensor;
  (*this)[id].weight_path = std::move(weight_path);
  return id;
}

void Function::add_uses(Op& op) {
  op.for_each_operand([&](Id id) { (*this)[id].users.push_back(&op); });
}

Op& Function::link(Region& region, std::list<Op>::iterator position, Op op) {
  const auto added = region.ops.insert(position, std::move(op));
  added->parent = &region;
  added->position = added;
  add_uses(*added);
  for (const Id id : added->results) (*this)[id].producer = &*added;
  return *added;
}

Op& Function::append(Region& region, Op op) {
  return link(region, region.ops.end(), std::move(op));
}

Op& Function::insert(Op& before, std::string_view op, std::vector<Argument> arguments,
                     std::vector<Id> results) {
  return link(*before.parent, before.position,
              {.op = &OperatorTable::built_in().at(op),
               .arguments = std::move(arguments),
               .results = std::move(results),
               .origin = before.origin,
               .instruction = before.instruction});
}

Id Function::insert_value(Op& before, std::string_view op, std::vector<Argument> arguments,
                          Type type) {
  const std::string& stem = (*this)[before.result()].name;
  const Id id =
      add_value(std::move(type), stem.empty() ? "" : format("{}_{}", stem, OpName(op).base));
  insert(before, op, std::move(arguments), {id});
  return id;
}

void Function::drop_uses(Op& op, const std::vector<Argument>& arguments, std::vector<Op*>& unused) {
  const auto drop = [&](Id id) {
    ValueInfo& value = (*this)[id];
    value.users.erase(std::ranges::find(value.users, &op));
    if (is_used(id)) return;
    value.constant.reset();
    Op* maker = value.producer;
    if (maker != nullptr && maker->op != nullptr && !maker->is_guard() &&
        !has_used_result(*maker)) {
      unused.push_back(maker);
    }
  };
  for (const Argument& argument : arguments) argument.for_each_id(drop);
}

void Function::remove_all(std::vector<Op*> pending, Fate fate) {
  while (!pending.empty()) {
    Op& op = *pending.back();
    pending.pop_back();
    if (std::exchange(op.is_removed, true)) continue;
    // A view that follows an instruction is a part of it, and says little about what became of it.
    if (op.instruction >= 0 && (fate.kind != Fate::Kind::View || !fates.contains(op.instruction))) {
      fates[op.instruction] = fate;
    }
    for (const Id id : op.results) {
      if ((*this)[id].producer == &op) (*this)[id].producer = nullptr;
    }
    drop_uses(op, op.arguments, pending);
    for (Region& region : op.regions) {
      for (Op& inner : region.ops) pending.push_back(&inner);
    }
  }
}

void Function::set_arguments(Op& op, std::vector<Argument> arguments, Fate fate) {
  const std::vector<Argument> before = std::exchange(op.arguments, std::move(arguments));
  add_uses(op);
  std::vector<Op*> unused;
  drop_uses(op, before, unused);
  remove_all(std::move(unused), fate);
}

void Function::replace_operand(Op& op, Id id, Id replacement) {
  std::vector<Argument> arguments = op.arguments;
  for (Argument& argument : arguments) replace_in(argument, id, replacement);
  set_arguments(op, std::move(arguments));
}

void Function::set_call(Op& op, std::string_view name, std::vector<Argument> arguments) {
  op.op = &OperatorTable::built_in().at(name);
  set_arguments(op, std::move(arguments));
}

void Function::remove(Op& op, Fate fate) { remove_all({&op}, fate); }

void Function::bypass(Op& op, Id source, Fate fate) {
  if ((*this)[op.result()].is_pinned || (*this)[source].is_mutable) {
    insert(op, "aten::alias_copy.out", {source}, {op.result()});
  } else {
    replace_uses(op.result(), source);
  }
  remove(op, fate);
}

void Function::replace_uses(Id id, Id replacement) {
  for (Op* user : std::exchange((*this)[id].users, {})) {
    (*this)[replacement].users.push_back(user);
    for (Argument& argument : user->arguments) replace_in(argument, id, replacement);
  }
}

void Function::erase_removed() { erase_removed_from(body()); }

void Function::copy_region(const Region& from, Region& to) {
  to.parameters = from.parameters;
  for (const Op& op : from.ops) {
    if (op.is_removed) continue;
    Op& copy = append(to, op);
    for (size_t i = 0; i < op.regions.size(); ++i) {
      copy.regions[i].ops.clear();
      copy_region(op.regions[i], copy.regions[i]);
    }
  }
}

Function Function::clone() const {
  Function copy;
  copy.name = name;
  copy.inputs = inputs;
  copy.output_roles = output_roles;
  copy.symbols = symbols;
  copy.fates = fates;
  copy.shares_weights = shares_weights;
  copy.workspace = workspace;
  copy.names_ = names_;
  copy.values_ = values_;
  for (ValueInfo& value : copy.values_) value.users.clear();
  copy.copy_region(body(), copy.body());
  return copy;
}

Module Module::clone() const {
  Module copy{.state = state};
  for (const Function& method : methods) {
    Function& added = copy.methods.emplace_back(method.clone());
    for (const Id id : added.ids()) {
      const StateBuffer*& buffer = added[id].state;
      if (buffer != nullptr) buffer = &copy.state[buffer - state.data()];
    }
  }
  return copy;
}

std::vector<Value> Function::evaluate(const Operator& op, const std::vector<Operand>& operands,
                                      std::vector<ResultRequest> results) const {
  std::vector<Value> values =
      etlens::evaluate(op, operands, {std::move(results), Kernels::Tuned, workspace});
  if (workspace != nullptr) workspace->release();
  return values;
}

Tensor Function::evaluate(std::string_view op, const std::vector<Operand>& operands) const {
  return std::get<Tensor>(evaluate(OperatorTable::built_in().at(op), operands).front());
}

}  // namespace etlens::ir
