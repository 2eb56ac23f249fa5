#include <unordered_set>

#include <etlens/compiler/decompose/call_example.h>
#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/from_method.h>
#include <etlens/core/overloaded.h>
#include <etlens/program/binding.h>
#include <etlens/program/operands.h>

namespace etlens::compiler {
namespace {

// For each value, whether its contents may change after they were made.
std::vector<bool> mutable_values(const Method& method, const Accesses& accesses,
                                 const OperatorTable& table) {
  std::vector<bool> is_mutable(method.values.size());
  std::vector<bool> is_written(method.values.size());
  const auto write = [&](ValueId id) {
    if (is_written[id]) is_mutable[id] = true;
    is_written[id] = true;
  };
  std::ranges::for_each(method.inputs, write);
  for (const ValueId id : accesses.state) is_mutable[id] = true;
  for (size_t i = 0; i < method.instructions.size(); ++i) {
    for (const ValueId id : accesses.by_instruction[i].updates) is_mutable[id] = true;
    const auto* call = std::get_if<KernelCall>(&method.instructions[i]);
    if (call == nullptr) {
      std::ranges::for_each(accesses.by_instruction[i].writes, write);
      continue;
    }
    const Signature signature(table.at(method.operators[call->op].full()).signature);
    const BoundCall bound = bind_call(method, *call, signature);
    for (const ValueId id : bound.mutated) is_mutable[accesses.base[id]] = true;
    if (signature.results == Signature::Results::Self) continue;
    if (bound.results != operands_of(method, *call).results) {
      fail_unsupported("instruction {} returns other values than it writes", i);
    }
    std::ranges::for_each(bound.results, write);
  }
  // What changes under one name changes under all.
  for (bool has_spread = true; std::exchange(has_spread, false);) {
    const auto spread = [&](ValueId a, ValueId b) {
      if (is_mutable[a] != is_mutable[b]) has_spread = is_mutable[a] = is_mutable[b] = true;
    };
    for (ValueId id = 0; id < std::ssize(method.values); ++id) spread(id, accesses.base[id]);
    for (const Access& access : accesses.by_instruction) {
      for (const auto& [to, from] : access.aliases) spread(to, from);
    }
  }
  for (const Instruction& instruction : method.instructions) {
    if (const auto* move = std::get_if<MoveCall>(&instruction)) is_mutable[move->to] = true;
  }
  return is_mutable;
}

class MethodImporter {
 public:
  MethodImporter(const Method& method, const Accesses& accesses, const NamedData& named_data,
                 const OperatorTable& table)
      : method_(method),
        accesses_(accesses),
        named_data_(named_data),
        table_(table),
        is_variable_(variables_of(method)),
        is_mutable_(mutable_values(method, accesses, table)),
        ids_(method.values.size()) {
    function_.name = method.name;
    for (ValueId id = 0; id < std::ssize(method.values); ++id) {
      if (accesses.base[id] == id) continue;
      if (is_variable_[id]) fail_unsupported("value {} is computed in the place of a buffer", id);
      static_views_.emplace(accesses.base[id], id);
    }
  }

  ir::Function run() && {
    for (const ValueId id : method_.inputs) function_.inputs.push_back(pinned(add_input(id)));
    for (const ValueId id : method_.inputs) import_views_of(id);
    for (const ValueId id : accesses_.state) import_views_of(id);
    for (; index_ < std::ssize(method_.instructions); ++index_) {
      import_instruction(method_.instructions[index_]);
      for (const ValueId id : accesses_.by_instruction[index_].writes) import_views_of(id);
      for (const ValueId id : accesses_.by_instruction[index_].starts) import_views_of(id);
    }
    if (!static_views_.empty() || (index_ == 0 && !function_.body().ops.empty())) {
      fail_unsupported("a view has no instruction during which it could be made");
    }
    add_with_pinned_values(ir::Op::Kind::Yield, method_.outputs);
    function_.output_roles.resize(method_.outputs.size());
    pin_unused_results();
    return std::move(function_);
  }

 private:
  // Passes assume that there is no dead code. It cannot be removed, as it may fail on a device.
  void pin_unused_results() {
    for (const ir::Op& op : function_.body().ops) {
      if (op.op == nullptr || op.is_guard() || function_.has_used_result(op)) continue;
      for (const ir::Id id : op.results) function_[id].is_pinned = true;
    }
  }

  // An input's sizes are held to their bounds, but other tensors only to their planned bytes.
  ir::Type type_of(const TensorSpec& spec, bool is_input) {
    ir::Type type = ir::Type::of(spec.dtype, spec.sizes);
    if (spec.dim_order != identity_order(type.rank())) type.dim_order = spec.dim_order;
    if (spec.dynamism == Dynamism::Static || spec.is_constant()) return type;
    for (size_t dim = 0; dim < type.rank(); ++dim) {
      const int64_t bound = spec.sizes[dim];
      if (is_input && bound <= 1) continue;  // Export lets no size vary below 2.
      type.sizes[dim] = function_.symbols.unknown({0, is_input ? 1.0 * bound : INT32_MAX});
      function_.symbols.set_example(*type.sizes[dim].atom(), bound);
    }
    return type;
  }

  ir::Id variable(ValueId id, bool is_input = false) {
    if (ids_[id]) return *ids_[id];
    const ValueSpec& spec = method_.values[id];
    const TensorSpec* tensor = method_.tensor(id);
    if (listed_ids(spec) != nullptr) fail_unsupported("value {} is a list that is written", id);
    const ir::Id added = function_.add_value(
        tensor != nullptr ? type_of(*tensor, is_input)
                          : function_.symbols.unknown_number(
                                as_tensor(literal_of(spec)).value_or(Tensor()).dtype));
    ir::ValueInfo& value = function_[added];
    value.program_value = id;
    value.is_mutable = value.is_pinned = is_mutable_[id];
    if (tensor != nullptr && tensor->is_constant()) {
      require(!is_variable_[id] && !is_mutable_[id], "value {} is a constant, but is written", id);
      value.constant = contents_of(*tensor, named_data_);
    }
    return *(ids_[id] = added);
  }

  ir::Id add_input(ValueId id) {
    defined_.insert(variable(id, /*is_input=*/true));
    return variable(id);
  }

  ir::Argument argument(ValueId id) {
    if (id < 0) return None();
    const ValueSpec& spec = method_.values[id];
    if (is_variable_[id] || method_.tensor(id) != nullptr) {
      const ir::Id used = variable(id);
      // Something other than a call has set it, or it is left from an earlier turn of a loop.
      if (ir::ValueInfo& value = function_[used]; !value.constant && !defined_.contains(used)) {
        value.is_pinned = true;
        value.is_mutable |= is_variable_[id];
      }
      return used;
    }
    if (const std::vector<ValueId>* items = listed_ids(spec)) return arguments(*items);
    if (const auto* flags = std::get_if<std::vector<bool>>(&spec)) {
      const std::vector<double> reals(flags->begin(), flags->end());
      return ir::Argument::List(reals.begin(), reals.end());
    }
    if (const auto* reals = std::get_if<std::vector<double>>(&spec)) {
      return ir::Argument::List(reals->begin(), reals->end());
    }
    return std::visit(
        []<class T>(const T& literal) -> ir::Argument {
          if constexpr (!std::is_same_v<T, Tensor>) return literal;
          return None();
        },
        literal_of(spec));
  }

  ir::Argument::List arguments(const std::vector<ValueId>& ids) {
    ir::Argument::List all;
    all.reserve(ids.size());
    for (const ValueId id : ids) all.push_back(argument(id));
    return all;
  }

  ir::Argument pinned(ir::Argument argument) {
    argument.for_each_id([&](ir::Id id) { function_[id].is_pinned = true; });
    return argument;
  }

  void add_with_pinned_values(ir::Op::Kind kind, const std::vector<ValueId>& values) {
    ir::Op op{.kind = kind, .arguments = arguments(values), .instruction = index_};
    for (ir::Argument& each : op.arguments) each = pinned(std::move(each));
    function_.append(function_.body(), std::move(op));
  }

  void keep(const std::vector<ValueId>& values, const std::vector<ValueId>& results = {}) {
    for (const ValueId id : results) defined_.insert(variable(id));
    add_with_pinned_values(ir::Op::Kind::Opaque, values);
  }

  // Runs the shape rule, so that passes can count on a call being well typed, and gives its results
  // the sizes that follow from its arguments. False if the call does not fit its results.
  bool infer_types(const ir::Op& call) {
    Term::List terms;
    std::vector<DType> dtypes;
    bool has_stable_sizes = true;
    for (const ir::Argument& each : call.arguments) terms.emplace_back(&lowering_, each);
    call.for_each_operand([&](ir::Id id) {
      has_stable_sizes &= !function_[id].is_mutable || function_.type(id).is_static();
    });
    for (const ir::Id id : call.results) dtypes.push_back(function_.type(id).dtype);
    std::vector<ir::Type> inferred;
    try {
      inferred = example_of_call(lowering_, *call.op, Signature(call.op->signature), terms, dtypes)
                     .result_types;
    } catch (const Error&) {
      // A faulty call fails when it runs. A sound reshape may just have lacked a good example.
      const ir::Type* result =
          call.is(ir::kReshape) ? function_.tensor_type(call.result()) : nullptr;
      const auto* sizes =
          result != nullptr ? call.arguments[1].get_if<ir::Argument::List>() : nullptr;
      return sizes != nullptr && sizes->size() == result->rank() && !result->is_static() &&
             function_.tensor_type(call.arguments[0]) != nullptr;
    }
    const auto fits = [&](const ir::Type& found, ir::Id id) {
      const ir::Type& stated = function_.type(id);
      const auto agree = [](const SizeExpression& a, const SizeExpression& b) {
        return !a.constant() || !b.constant() || a == b;
      };
      return found.is_tensor() == stated.is_tensor() &&
             std::ranges::equal(found.sizes, stated.sizes, agree);
    };
    if (!std::ranges::equal(inferred, call.results, fits)) return false;
    for (size_t i = 0; i < inferred.size(); ++i) {
      ir::ValueInfo& result = function_[call.results[i]];
      // Export takes x[:2] to have 2 items, whatever x has. Only a real copy fails if it has fewer.
      if (result.type.is_static() && !inferred[i].is_static()) result.is_pinned = true;
      if (!has_stable_sizes || result.is_mutable || result.type.is_static()) continue;
      if (!result.type.is_tensor()) result.type = inferred[i];
      result.type.set_sizes(inferred[i].sizes);
    }
    return true;
  }

  bool add_call(std::string_view op, ir::Argument::List given,
                const std::vector<ValueId>& results) {
    ir::Op call{.op = &table_.at(op), .arguments = std::move(given), .instruction = index_};
    for (const ValueId id : results) call.results.push_back(variable(id));
    if (!call.is(ir::kAlias) && !infer_types(call)) return false;
    defined_.insert(call.results.begin(), call.results.end());
    function_.append(function_.body(), std::move(call));
    return true;
  }

  // Only our own kernels are known to take any strides, and to do nothing but give results.
  static bool can_rewrite(const Operator& op, const BoundCall& bound) {
    const Operator* built_in = OperatorTable::built_in().find(op.name);
    return built_in != nullptr && built_in->kernel == op.kernel && !op.traits.reads_memory_order &&
           !op.is_random && bound.mutated.empty() && !bound.results.empty();
  }

  void import_kernel(const KernelCall& call) {
    const Operator& op = table_.at(method_.operators[call.op].full());
    const BoundCall bound = bind_call(method_, call, Signature(op.signature));
    const bool is_imported =
        op.name == ir::kAlias
            ? import_view(bound.results[0], bound.arguments[0], argument(bound.arguments[1]))
            : can_rewrite(op, bound) &&
                  add_call(op.name, arguments(bound.arguments), bound.results);
    if (!is_imported) keep(call.args, bound.results);
  }

  void import_instruction(const Instruction& instruction) {
    match(
        instruction, [&](const KernelCall& call) { import_kernel(call); },
        [&](const DelegateCall& call) { keep(call.args); },
        [&](const MoveCall& move) {
          keep({move.from, move.to});
        },
        [&](const JumpFalseCall& jump) { keep({jump.condition}); },
        [&](const FreeCall& free) {
          require(method_.tensor(free.value) != nullptr, "it frees what is no tensor");
        });
  }

  // A view takes bytes as they lie. That is a reshape only if both sides are in row-major order,
  // and a copy only if neither changes.
  bool import_view(ValueId view, ValueId base, const ir::Argument& sizes) {
    const auto is_row_major = [&](ValueId id) {
      return method_.tensor(id) != nullptr && function_.type(variable(id)).layout().is_contiguous();
    };
    return is_row_major(view) && is_row_major(base) && !is_mutable_[view] &&
           add_call(ir::kReshape, {argument(base), sizes}, {view});
  }

  void import_views_of(ValueId base) {
    while (auto entry = static_views_.extract(base)) {
      const ValueId view = entry.mapped();
      const TensorSpec& spec = *method_.tensor(view);
      if (spec.dtype != method_.tensor(base)->dtype) {
        fail_unsupported("value {} reinterprets the bytes of value {}", view, base);
      }
      if (import_view(view, base, spec.sizes)) continue;
      add_call(ir::kAlias, {pinned(argument(base)), spec.sizes}, {view});
      pinned(variable(view));
    }
  }

  const Method& method_;
  const Accesses& accesses_;
  const NamedData& named_data_;
  const OperatorTable& table_;
  ir::Function function_;
  Lowering lowering_{function_, table_};
  std::vector<bool> is_variable_;
  std::vector<bool> is_mutable_;
  std::vector<std::optional<ir::Id>> ids_;  // By the method's value.
  std::unordered_set<ir::Id> defined_;
  std::multimap<ValueId, ValueId> static_views_;  // By base.
  int32_t index_ = 0;
};

}  // namespace

ir::Function from_method(const Method& method, const MemoryUse& use, const NamedData& named_data,
                         const OperatorTable& table) {
  return MethodImporter(method, use.accesses, named_data, table).run();
}

}  // namespace etlens::compiler
