#include <etlens/ops/families.h>
#include <etlens/ops/operator_table.h>

namespace etlens {

const OperatorTable& OperatorTable::built_in() {
  static const OperatorTable table = [] {
    OperatorTable all;
    add_unary_operators(all);
    add_arithmetic_operators(all);
    add_logic_operators(all);
    add_reduction_operators(all);
    add_ordering_operators(all);
    movement::add_factory_operators(all);
    movement::add_copy_operators(all);
    movement::add_slice_operators(all);
    movement::add_rearranging_operators(all);
    movement::add_pad_operators(all);
    movement::add_gather_and_scatter_operators(all);
    movement::add_subscript_operators(all);
    layers::add_matmul(all);
    layers::add_convolution(all);
    layers::add_pooling(all);
    layers::add_normalization(all);
    layers::add_resampling(all);
    layers::add_quantization(all);
    layers::add_quantized_weights(all);
    layers::add_attention(all);
    layers::add_llm_layers(all);
    layers::add_fourier_transforms(all);
    layers::add_cortex_m_operators(all);
    add_complex_kernels(all);
    add_prim_operators(all);
    tuned::add_quantized_maps(all);
    tuned::add_quantized_products(all);
    tuned::tune_attention(all);
    tuned::tune_convolution(all);
    tuned::tune_elementwise(all);
    tuned::tune_matmul(all);
    tuned::tune_movement(all);
    tuned::tune_normalization(all);
    tuned::tune_pooling(all);
    tuned::tune_reductions(all);
    tuned::tune_resampling(all);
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

void OperatorTable::Group::add(Operator op) const {
  op.traits = traits;
  op.traits.takes_any_strides |= op.view != nullptr;
  table.add(std::move(op));
}

void OperatorTable::Group::add(std::initializer_list<Operator> ops) const {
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

const Operator* OperatorTable::find_overload(const OpName& name, bool accepts_any) const {
  if (name.space.empty()) {
    // Tries each namespace in turn: ATen first, and Cortex-M, which repeats others' names, last.
    OpName guess = name;
    const Operator* found = nullptr;
    for (auto at = entries_.begin(); at != entries_.end();) {
      guess.space = OpName(at->first).space;
      if (const Operator* op = guess.space.empty() ? nullptr : find_overload(guess, accepts_any)) {
        found = op;
        if (guess.space != "cortex_m") break;
      }
      // ';' sorts after ':'.
      at = guess.space.empty() ? std::next(at)
                               : entries_.lower_bound(std::string(guess.space) + ":;");
    }
    return found;
  }
  // The overloads of an operator are neighbours, since '.' sorts before all else in a name.
  const std::string prefix = std::string(name.space).append("::").append(name.base);
  const Operator* first = nullptr;
  for (auto at = entries_.lower_bound(prefix); at != entries_.end(); ++at) {
    const Operator& op = at->second;
    const OpName own(op.name);
    if (own.base != name.base || own.space != name.space) break;
    if (name.overload == own.overload || name.overload == op.graph_overload) return &op;
    if (first == nullptr) first = &op;
  }
  return accepts_any ? first : nullptr;
}

const Operator* OperatorTable::resolve(std::string_view name) const {
  return find_overload(OpName(name), false);
}

const Operator& OperatorTable::describe(std::string_view text) const {
  static const Operator kUnknown;
  OpName name(text);
  for (;; name.base.remove_suffix(1)) {
    if (const Operator* op = find_overload(name, true)) return *op;
    if (const Operator* op = find_composite(name)) return *op;
    if (!name.base.ends_with('_')) return kUnknown;  // Otherwise add_ is like add.
  }
}

const Traits& traits_of(std::string_view name) {
  return OperatorTable::built_in().describe(name).traits;
}

}  // namespace etlens
