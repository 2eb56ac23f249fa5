#include <etlens/ops/families.h>
#include <etlens/ops/operator_table.h>

namespace etlens {

const OperatorTable& OperatorTable::built_in() {
  static const OperatorTable table = [] {
    OperatorTable all;
    add_math_operators(all);
    add_data_operators(all);
    add_layer_operators(all);
    add_prim_operators(all);
    add_tuned_kernels(all);
    return all;
  }();
  return table;
}

void OperatorTable::add(Operator op) {
  std::string name = op.name;
  entries_.insert_or_assign(std::move(name), std::move(op));
}

void OperatorTable::add(std::initializer_list<Operator> ops) {
  for (const Operator& op : ops) add(op);
}

Operator& OperatorTable::entry(std::string_view name) {
  const auto found = entries_.find(name);
  require(found != entries_.end(), "there is no operator {} to give a kernel", name);
  return found->second;
}

void OperatorTable::tune(std::string_view name, TunedKernel kernel) { entry(name).tuned = kernel; }

void OperatorTable::mimic_stock(std::string_view name, TunedKernel kernel) {
  entry(name).stock = kernel;
}

const Operator* OperatorTable::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found != entries_.end() ? &found->second : nullptr;
}

const Operator& OperatorTable::at(std::string_view name) const {
  const Operator* op = find(name);
  require(op != nullptr, "there is no operator {}", name);
  return *op;
}

}  // namespace etlens
