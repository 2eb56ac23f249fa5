// Turns a method into a draft.
#include <etlens/core/overloaded.h>
#include <etlens/program/operands.h>
#include <etlens/runtime/binding.h>
#include <etlens/runtime/tuning/draft.h>

namespace etlens::tuning {

Draft::Draft(const Method& method, const MemoryUse& use, const NamedData& named_data,
             const OperatorTable& table, Workspace& workspace)
    : method_(method), table_(table), workspace_(workspace), facts_(method.values.size()) {
  const std::vector<bool> is_variable = variables_of(method);
  for (ValueId id = 0; id < std::ssize(method.values); ++id) {
    const TensorSpec* tensor = method.tensor(id);
    facts_[id].is_variable = is_variable[id] || (tensor != nullptr && !tensor->is_constant());
    if (tensor != nullptr && tensor->is_constant()) {
      require(!is_variable[id], "value {} is a constant, but is written", id);
      facts_[id].constant = contents_of(*tensor, named_data);
    }
    if (use.accesses.base[id] == id) continue;
    require(!is_variable[id], "value {} is computed in the place of a buffer", id);
    static_views_.emplace(use.accesses.base[id], id);
  }
  find_mutable(use);
  for (const std::vector<ValueId>* ports : {&method.inputs, &method.outputs}) {
    for (const ValueId port : *ports) {
      for (const ValueId id : tensors_in(port)) facts_[id].is_pinned = true;
    }
  }

  for (const ValueId id : method.inputs) import_views_of(id, 0);
  for (const ValueId id : use.accesses.state) import_views_of(id, 0);
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    import_instruction(index, method.instructions[index]);
    const Access& access = use.accesses.by_instruction[index];
    for (const ValueId id : access.writes) import_views_of(id, index);
    for (const ValueId id : access.starts) import_views_of(id, index);
  }
  require(static_views_.empty() && (tasks_.empty() || !method.instructions.empty()),
          "a view has no place to be made");
}

void Draft::find_mutable(const MemoryUse& use) {
  const auto mark = [&](ValueId id) { return !std::exchange(facts_[id].is_mutable, true); };
  std::vector<bool> is_written(facts_.size());
  for (const ValueId id : method_.inputs) is_written[id] = true;
  for (const ValueId id : use.accesses.state) mark(id);
  for (size_t i = 0; i < method_.instructions.size(); ++i) {
    const Access& access = use.accesses.by_instruction[i];
    for (const ValueId id : access.updates) mark(id);
    for (const ValueId id : access.writes) {
      if (is_written[id]) mark(id);
      is_written[id] = true;
    }
    if (const auto* call = std::get_if<KernelCall>(&method_.instructions[i])) {
      const Signature signature(table_.at(method_.operators[call->op].full()).signature);
      for (const ValueId id : bind_call(method_, *call, signature).mutated) {
        mark(use.accesses.base[id]);
      }
    }
  }
  // What changes under one name changes under all.
  for (bool has_spread = true; std::exchange(has_spread, false);) {
    const auto spread = [&](ValueId a, ValueId b) {
      if (is_mutable(a) != is_mutable(b)) has_spread = mark(is_mutable(a) ? b : a);
    };
    for (const auto& [base, view] : static_views_) spread(base, view);
    for (const Access& access : use.accesses.by_instruction) {
      for (const auto& [to, from] : access.aliases) spread(to, from);
    }
  }
  for (const Instruction& instruction : method_.instructions) {
    if (const auto* move = std::get_if<MoveCall>(&instruction)) mark(move->to);
  }
  for (Facts& facts : facts_) facts.is_pinned |= facts.is_mutable;
}

void Draft::keep(int32_t origin, Instruction instruction, const std::vector<ValueId>& values) {
  for (const ValueId value : values) {
    for (const ValueId id : tensors_in(value)) facts_[id].is_pinned = true;
  }
  add_task(tasks_.end(), {.origin = origin, .arguments = values, .kept = std::move(instruction)});
}

void Draft::import_instruction(int32_t index, const Instruction& instruction) {
  const auto import_kernel = [&](const KernelCall& call) {
    const Operator& op = table_.at(method_.operators[call.op].full());
    const Signature signature(op.signature);
    BoundCall bound = bind_call(method_, call, signature);
    if (signature.results == Signature::Results::Alias) {
      return import_view(bound.results[0], bound.arguments[0], bound.arguments[1], index,
                         /*is_original=*/true);
    }
    // Only our own kernels are known to take any strides, and to do nothing but give results.
    const Operator* built_in = OperatorTable::built_in().find(op.name);
    const bool is_ours = built_in != nullptr && built_in->kernel == op.kernel;
    const bool reads_memory_order = op.name == "aten::as_strided_copy.out";
    if (!is_ours || reads_memory_order || !bound.mutated.empty() || op.is_random) {
      return keep(index, call, call.args);
    }
    add_task(tasks_.end(), {.origin = index,
                            .op = &op,
                            .arguments = std::move(bound.arguments),
                            .results = std::move(bound.results),
                            .is_original = true});
  };
  match(
      instruction, import_kernel, [&](const DelegateCall& call) { keep(index, call, call.args); },
      [&](const MoveCall& move) {
        keep(index, move, {move.from, move.to});
      },
      [&](const JumpFalseCall& jump) { keep(index, jump, {jump.condition}); },
      [&](const FreeCall& free) { spec(free.value); });
}

void Draft::import_views_of(ValueId base, int32_t origin) {
  while (auto entry = static_views_.extract(base)) {
    const ValueId view = entry.mapped();
    require(spec(view).dtype == spec(base).dtype, "value {} reinterprets value {}", view, base);
    import_view(view, base, add_integers(sizes(view)), origin, /*is_original=*/false);
  }
}

// A view takes bytes as they lie. That is a reshape only if both sides are in row-major order, and
// a copy only if neither changes.
void Draft::import_view(ValueId view, ValueId base, ValueId sizes, int32_t origin,
                        bool is_original) {
  const auto is_row_major = [&](ValueId id) {
    const TensorSpec& tensor = spec(id);
    return Tensor{tensor.dtype, tensor.sizes, tensor.strides()}.is_contiguous();
  };
  if (is_row_major(view) && is_row_major(base) && !is_mutable(view)) {
    add_task(tasks_.end(), {.origin = origin,
                            .op = &table_.at(kReshape),
                            .arguments = {base, sizes},
                            .results = {view},
                            .is_original = is_original});
    return;
  }
  method_.operators.push_back({"executorch_prim::et_view", "default"});
  const KernelCall call{static_cast<int32_t>(method_.operators.size()) - 1, {base, sizes, view}};
  keep(origin, call, call.args);
}

}  // namespace etlens::tuning
