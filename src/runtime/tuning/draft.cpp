#include <etlens/core/overloaded.h>
#include <etlens/ops/elements.h>
#include <etlens/program/operands.h>
#include <etlens/runtime/evaluate_instruction.h>
#include <etlens/runtime/tuning/draft.h>

namespace etlens::tuning {

TensorSpec& Draft::spec(ValueId id) {
  auto* tensor = std::get_if<TensorSpec>(&method_.values[id]);
  require(tensor != nullptr, "value {} should be a tensor", id);
  return *tensor;
}

bool Draft::is_float32(ValueId id) const {
  const TensorSpec* tensor = method_.tensor(id);
  return tensor != nullptr && tensor->dtype == DType::Float32;
}

const Tensor* Draft::constant(ValueId id) const {
  return facts_[id].constant ? &*facts_[id].constant : nullptr;
}

std::vector<ValueId> Draft::tensors_in(ValueId id) const {
  const auto* list = std::get_if<TensorList>(&method_.values[id]);
  std::vector<ValueId> ids = list != nullptr ? list->items : std::vector<ValueId>{id};
  std::erase_if(ids, [&](ValueId item) { return method_.tensor(item) == nullptr; });
  return ids;
}

bool Draft::is_known(ValueId id) const {
  const auto varies = [&](ValueId item) { return item >= 0 && facts_[item].is_variable; };
  const auto* items = listed_ids(method_.values[id]);
  return !varies(id) && (items == nullptr || std::none_of(items->begin(), items->end(), varies));
}

bool Draft::is_absent(ValueId id) const {
  return is_known(id) && std::holds_alternative<None>(method_.values[id]);
}

std::optional<double> Draft::known_number(ValueId id) const {
  if (!is_known(id)) return std::nullopt;
  const std::optional<Tensor> number =
      constant(id) != nullptr ? *constant(id) : as_tensor(literal_of(method_.values[id]));
  if (!number || number->rank() != 0) return std::nullopt;
  return load_real(*number, 0);
}

Operand Draft::operand(ValueId id) {
  return operand_of(method_, id, [&](ValueId item) -> Value {
    if (const Tensor* tensor = constant(item)) return *tensor;
    const TensorSpec* tensor = method_.tensor(item);
    if (tensor == nullptr) return literal_of(method_.values[item]);
    return Tensor::without_data(tensor->dtype, tensor->sizes);
  });
}

Task* Draft::only_user(ValueId id) const {
  return users(id).size() == 1 && !is_pinned(id) ? users(id).front() : nullptr;
}

ValueId Draft::add_value(const Operand& known) {
  if (const auto* tensor = std::get_if<Tensor>(&known)) {
    const ValueId id = add_tensor(tensor->dtype, tensor->sizes);
    make_constant(id, *tensor);
    return id;
  }
  ValueSpec value = match(
      known,
      [&](const std::vector<int64_t>& integers) -> ValueSpec {
        IntList list;
        for (const int64_t integer : integers) list.items.push_back(add_value(integer));
        return list;
      },
      []<class T>(const T& literal) -> ValueSpec {
        if constexpr (std::is_constructible_v<ValueSpec, T>) return literal;
        fail("a list of tensors cannot be added");
      });
  method_.values.push_back(std::move(value));
  facts_.emplace_back();
  return static_cast<ValueId>(facts_.size()) - 1;
}

ValueId Draft::add_integers(const Dims& integers) {
  return add_value(std::vector<int64_t>(integers.begin(), integers.end()));
}

ValueId Draft::add_tensor(DType dtype, const Dims& sizes) {
  method_.values.emplace_back(TensorSpec{dtype, sizes, identity_order(sizes.size())});
  facts_.push_back({.is_variable = true});
  return static_cast<ValueId>(facts_.size()) - 1;
}

void Draft::make_constant(ValueId id, const Tensor& tensor) {
  facts_[id].constant = tensor;
  facts_[id].is_variable = false;
  facts_[id].producer = nullptr;
  spec(id) = {tensor.dtype,     tensor.sizes, identity_order(tensor.rank()),
              Dynamism::Static, {},           Bytes()};
}

Task& Draft::add_task(std::list<Task>::iterator position, Task task) {
  const auto added = tasks_.insert(position, std::move(task));
  positions_[&*added] = added;
  for (const ValueId argument : added->arguments) {
    for (const ValueId id : tensors_in(argument)) facts_[id].users.push_back(&*added);
  }
  for (const ValueId id : added->results) facts_[id].producer = &*added;
  return *added;
}

Task& Draft::insert(Task& before, std::string_view op, std::vector<ValueId> arguments,
                    std::vector<ValueId> results) {
  return add_task(positions_.at(&before),
                  {before.origin, &table_.at(op), std::move(arguments), std::move(results)});
}

void Draft::insert_reshape(Task& before, ValueId source, ValueId result) {
  insert(before, kReshape, {source, add_integers(sizes(result))}, {result});
}

ValueId Draft::reshape(ValueId id, const Dims& new_sizes, Task& before) {
  while (producer(id) != nullptr && producer(id)->is(kReshape) && !is_mutable(id) &&
         !is_mutable(producer(id)->arguments[0])) {
    id = producer(id)->arguments[0];
  }
  if (sizes(id) == new_sizes && is_static(id)) return id;
  const ValueId result = add_tensor(spec(id).dtype, new_sizes);
  insert_reshape(before, id, result);
  return result;
}

void Draft::forget_use(Task& task, ValueId id) {
  std::vector<Task*>& readers = facts_[id].users;
  const auto found = std::find(readers.begin(), readers.end(), &task);
  if (found != readers.end()) readers.erase(found);
}

void Draft::add_argument(Task& task, ValueId id) {
  task.arguments.push_back(id);
  facts_[id].users.push_back(&task);
}

void Draft::set_argument(Task& task, size_t index, ValueId id) {
  forget_use(task, std::exchange(task.arguments[index], id));
  facts_[id].users.push_back(&task);
}

void Draft::bypass(Task& task, ValueId source, Fate fate) {
  const ValueId result = task.result();
  if (is_pinned(result) || is_mutable(source)) {
    insert(task, "aten::alias_copy.out", {source}, {result});
  } else {
    for (Task* user : std::exchange(facts_[result].users, {})) {
      facts_[source].users.push_back(user);
      for (ValueId& argument : user->arguments) {
        if (argument == result) argument = source;
        auto* list = std::get_if<TensorList>(&method_.values[argument]);
        if (list != nullptr) std::replace(list->items.begin(), list->items.end(), result, source);
      }
    }
  }
  remove(task, fate);
}

void Draft::remove(Task& task, Fate fate) {
  const auto is_needless = [&](const Task& maker) {
    return std::all_of(maker.results.begin(), maker.results.end(), [&](ValueId id) {
      return method_.tensor(id) != nullptr && users(id).empty() && !is_pinned(id);
    });
  };
  task.is_removed = true;
  for (std::vector<Task*> pending = {&task}; !pending.empty();) {
    Task& removed = *pending.back();
    pending.pop_back();
    const bool is_anchor = fate.kind == Fate::Kind::Fused && fate.into == removed.origin;
    if (removed.is_original && !is_anchor) fates_[removed.origin] = fate;
    for (const ValueId id : removed.results) {
      if (producer(id) == &removed) facts_[id].producer = nullptr;
    }
    for (const ValueId argument : removed.arguments) {
      for (const ValueId id : tensors_in(argument)) {
        forget_use(removed, id);
        if (!users(id).empty() || is_pinned(id)) continue;
        facts_[id].constant.reset();  // Frees a weight that has been packed or folded.
        Task* maker = producer(id);
        if (maker == nullptr || maker->is_removed || !is_needless(*maker)) continue;
        maker->is_removed = true;
        pending.push_back(maker);
      }
    }
  }
}

std::vector<Value> Draft::evaluate(std::string_view op, const std::vector<Operand>& operands,
                                   std::vector<ResultRequest> results) {
  return etlens::evaluate(table_.at(op), operands,
                          {std::move(results), Kernels::Tuned, &workspace_});
}

ConstantOverrides Draft::take_constants() {
  ConstantOverrides constants;
  for (ValueId id = 0; id < std::ssize(facts_); ++id) {
    if (facts_[id].constant) constants.emplace(id, *std::exchange(facts_[id].constant, {}));
  }
  return constants;
}

}  // namespace etlens::tuning
