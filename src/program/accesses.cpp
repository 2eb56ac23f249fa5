#include <numeric>
#include <set>

#include <etlens/core/overloaded.h>
#include <etlens/ops/operator_table.h>
#include <etlens/program/accesses.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

bool is_in_place(const OperatorName& op) {
  return !op.overload.ends_with("out") && OpName(op.name).is_in_place();
}

bool gives_view(const OperatorName& op) {
  return op.name == "executorch_prim::et_view" || op.overload == kViewOverload;
}

// How the calls of one operator use their arguments, as far as the built-in table knows.
struct OperatorUse {
  bool is_custom = false;
  bool is_elementwise = false;
  std::vector<size_t> side_effects;  // The arguments that it changes besides its `out` ones.
  std::vector<size_t> scratch;       // Those that it only works in.

  explicit OperatorUse(const OperatorName& name) {
    const std::string full = name.full();
    const Operator& op = OperatorTable::built_in().describe(full);
    is_custom = op.kernel == nullptr && OpName(full).space != "aten";
    is_elementwise = op.traits.is_elementwise();
    if (op.name != full) return;
    const Signature signature(op.signature);
    for (size_t i = 0; i < signature.parameters.size() && signature.has_out_tensors(); ++i) {
      if (signature.parameters[i].is_mutated()) side_effects.push_back(i);
      if (signature.parameters[i].is_scratch()) scratch.push_back(i);
    }
  }
};

class AccessFinder {
 public:
  AccessFinder(const Method& method, const AccessHints& hints)
      : method_(method),
        hints_(hints),
        uses_(method.operators.begin(), method.operators.end()),
        is_seen_(method.values.size()) {
    result_.base.resize(method.values.size());
    std::iota(result_.base.begin(), result_.base.end(), 0);
    result_.by_instruction.resize(method.instructions.size());
    for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
      if (const auto* jump = std::get_if<JumpFalseCall>(&method.instructions[index])) {
        jumps_.emplace_back(index, jump->destination);
      }
    }
  }

  Accesses find() && {
    for (const ValueId id : method_.inputs) define(id);
    std::set<std::string_view> names;
    for (ValueId id = 0; id < std::ssize(method_.values); ++id) {
      const TensorSpec* tensor = method_.tensor(id);
      if (tensor == nullptr || !tensor->placement) continue;
      // An app can read a named buffer at any time, even one that this method never touches.
      // Upstream gives a static view its base's name.
      const bool is_named =
          !tensor->name.empty() && !is_seen_[id] && names.insert(tensor->name).second;
      if (is_named || tensor->has_contents()) add_state(id);
    }
    for (index_ = 0; index_ < std::ssize(method_.instructions); ++index_) {
      Access& access = result_.by_instruction[index_];
      match(
          method_.instructions[index_], [&](const KernelCall& call) { add_kernel(call, access); },
          [&](const DelegateCall& call) { add_delegate(call, access); },
          [&](const MoveCall& move) { add_move(move, access); },
          [&](const JumpFalseCall& jump) { read(jump.condition, access); }, [](const FreeCall&) {});
    }
    Access at_exit;
    for (const ValueId id : method_.outputs) read(id, at_exit);
    return std::move(result_);
  }

 private:
  using Extent = std::tuple<uint32_t, uint64_t, uint64_t>;

  std::optional<Extent> extent_of(ValueId id) const {
    const TensorSpec* tensor = method_.tensor(id);
    if (tensor == nullptr || !tensor->placement) return std::nullopt;
    return Extent{tensor->placement->arena, tensor->placement->offset, tensor->nbytes()};
  }

  void define(ValueId id, std::optional<int32_t> when = {}) {
    is_seen_[id] = true;
    if (const auto extent = extent_of(id)) {
      writers_[*extent].emplace_back(when.value_or(index_), id);
    }
  }

  void add_state(ValueId id) {
    define(id, -1);
    result_.state.push_back(id);
  }

  // Whether no path to the current instruction goes around `earlier`.
  bool always_runs_before(int32_t earlier) const {
    return std::ranges::none_of(jumps_, [&](const auto& jump) {
      return jump.first < earlier && earlier < jump.second && jump.second <= index_;
    });
  }

  std::optional<ValueId> last_written_at(ValueId id) const {
    const auto extent = extent_of(id);
    const auto found = extent ? writers_.find(*extent) : writers_.end();
    if (found == writers_.end()) return std::nullopt;
    for (auto writer = found->second.rbegin(); writer != found->second.rend(); ++writer) {
      if (always_runs_before(writer->first)) return writer->second;
    }
    return std::nullopt;
  }

  // A planned tensor that is used before anything wrote it is a view, or else state.
  ValueId used(ValueId id) {
    if (!is_seen_[id] && extent_of(id)) {
      if (const auto known = hints_.view_bases.find(id); known != hints_.view_bases.end()) {
        result_.base[id] = known->second;
      } else if (const auto base = last_written_at(id)) {
        result_.base[id] = *base;
      } else {
        add_state(id);
      }
    }
    is_seen_[id] = true;
    return result_.base[id];
  }

  void read(ValueId id, Access& access) {
    if (const auto* list = std::get_if<TensorList>(&method_.values[id])) {
      for (const ValueId item : list->items) {
        if (item >= 0) read(item, access);
      }
    } else if (method_.tensor(id) != nullptr) {
      access.reads.push_back(used(id));
    }
  }

  void write(ValueId id, Access& access) {
    if (method_.tensor(id) == nullptr) return;
    access.writes.push_back(result_.base[id]);
    define(result_.base[id]);
  }

  void update(ValueId id, Access& access) {
    if (method_.tensor(id) != nullptr) access.updates.push_back(used(id));
  }

  void add_alias(ValueId to, ValueId from, Access& access) {
    if (method_.tensor(from) == nullptr || to == from) return;
    read(from, access);
    is_seen_[to] = true;
    access.aliases.emplace_back(to, used(from));
  }

  // Upstream plans a static view of a cond's result at the target's own, unused, offset.
  void add_move(const MoveCall& move, Access& access) {
    add_alias(move.to, move.from, access);
    if (method_.tensor(move.from) != nullptr) define(move.to, -1);
  }

  // A loop's stack of results begins just before the innermost loop around this instruction.
  void start_stack(ValueId id) {
    int32_t head = -1;
    for (const auto& [from, to] : jumps_) {
      if (to <= index_ && index_ <= from) head = std::max(head, to);
    }
    const int32_t before = (head >= 0 ? head : index_) - 1;
    if (before >= 0) result_.by_instruction[before].starts.push_back(id);
    define(id, before);
  }

  // A vendor's kernel may take a tensor to work in. That is neither state, which shares its bytes
  // with nothing, nor a view, which has its base's dtype.
  bool is_scratch(ValueId id) const {
    if (is_seen_[id] || !extent_of(id)) return false;
    const TensorSpec& tensor = *method_.tensor(id);
    if (const auto base = last_written_at(id)) return method_.tensor(*base)->dtype != tensor.dtype;
    const Placement& place = *tensor.placement;
    return std::ranges::any_of(method_.values, [&](const ValueSpec& value) {
      const auto* other = std::get_if<TensorSpec>(&value);
      return other != nullptr && other->placement && other->placement->arena == place.arena &&
             (other->placement != place || other->nbytes() != tensor.nbytes()) &&
             other->placement->offset < place.offset + tensor.nbytes() &&
             place.offset < other->placement->offset + other->nbytes();
    });
  }

  // A loop fills what it carries twice: before it starts, and in each turn. Any other tensor whose
  // first use is to be copied into is state that this method only writes.
  bool is_carried(ValueId id) const {
    return std::ranges::any_of(jumps_, [&](const auto& jump) {
      const auto [from, to] = jump;
      return index_ <= from && to >= 0 && to <= from && is_updated_between(id, to, from);
    });
  }

  // Whether the next use of `buffer` is a copy_ into it from its own bytes, so that nothing needs
  // what it holds now.
  bool is_written_back_in_place(ValueId buffer) const {
    for (size_t next = index_ + 1; next < method_.instructions.size(); ++next) {
      const Instruction& instruction = method_.instructions[next];
      const auto* kernel = std::get_if<KernelCall>(&instruction);
      const auto* delegate = std::get_if<DelegateCall>(&instruction);
      if (kernel == nullptr && delegate == nullptr) return false;
      const std::vector<ValueId> args =
          with_lists_opened(method_, kernel != nullptr ? kernel->args : delegate->args);
      if (std::ranges::find(args, buffer) == args.end()) continue;
      return kernel != nullptr && method_.operators[kernel->op].name == "aten::copy_" &&
             args.size() > 1 && args[0] == buffer && extent_of(args[1]) == extent_of(buffer);
    }
    return false;
  }

  // Upstream's reinplace pass plans such a result onto an operand of the same type.
  void write_elementwise(const Operands& operands, Access& access) {
    const ValueId id = operands.results.front();
    const TensorSpec* result = method_.tensor(id);
    for (const ValueId input : operands.inputs) {
      const TensorSpec* operand = method_.tensor(input);
      if (result == nullptr || operand == nullptr || input == id ||
          operand->dtype != result->dtype || operand->sizes != result->sizes ||
          operand->dim_order != result->dim_order) {
        continue;
      }
      if (extent_of(id) && extent_of(id) == extent_of(input) && !is_seen_[id] &&
          is_written_back_in_place(
              result_.base[input])) {  // Then it is the buffer, under another id.
        is_seen_[id] = true;
        result_.base[id] = result_.base[input];
        return update(input, access);
      }
      access.reusable.push_back(result_.base[input]);
    }
    write(id, access);
  }

  void add_kernel(const KernelCall& call, Access& access) {
    const OperatorName& op = method_.operators[call.op];
    const Operands operands = operands_of(method_, call);
    if (operands.inputs.empty() && operands.results.empty()) return;
    const ValueId self = call.args.front();
    if (gives_view(op)) {
      return add_alias(call.args.back(), self, access);
    }
    if (is_stacking(op) && !is_seen_[self]) start_stack(self);

    // The first touch of a loop's carried value fills it, so it is neither a view nor state.
    const bool fills_self = op.name == "aten::copy_" && extent_of(self) &&
                            (filled_.contains(self) || (!is_seen_[self] && is_carried(self)));
    for (size_t i = fills_self ? 1 : 0; i < operands.inputs.size(); ++i) {
      const ValueId id = operands.inputs[i];
      const OperatorUse& use = uses_[call.op];
      const bool is_worked_in =
          use.is_custom ? is_scratch(id) : std::ranges::count(use.scratch, i) > 0;
      is_worked_in ? write(id, access) : read(id, access);
    }
    for (const size_t position : uses_[call.op].side_effects) {
      if (position < operands.inputs.size()) update(operands.inputs[position], access);
    }
    if (fills_self) {
      filled_.insert(self);
      write(self, access);
    } else if (is_in_place(op) || is_stacking(op)) {
      update(self, access);
    } else if (operands.results.size() == 1 && uses_[call.op].is_elementwise) {
      write_elementwise(operands, access);
    } else {
      for (const ValueId id : operands.results) write(id, access);
    }
    if (is_in_place(op)) add_alias(call.args.back(), self, access);
  }

  // Outputs come last. Without a count, they start at the first argument that nothing could have
  // written; any unwritten one before that could be either.
  void add_delegate(const DelegateCall& call, Access& access) {
    const size_t count = call.args.size();
    size_t first_output = count - std::min<size_t>(count, 1);
    size_t first_doubtful = first_output;
    if (const auto known = hints_.output_counts.find(index_); known != hints_.output_counts.end()) {
      first_doubtful = first_output = count - std::min(count, known->second);
    } else {
      while (first_doubtful > 0 && !is_seen_[call.args[first_doubtful - 1]] &&
             extent_of(call.args[first_doubtful - 1])) {
        --first_doubtful;
      }
    }
    for (size_t i = 0; i < count; ++i) {
      const ValueId id = call.args[i];
      const bool is_doubtful = i >= first_doubtful && i < first_output;
      // State that a delegate reads is written back by a later copy_.
      const bool is_written_back =
          is_doubtful && is_updated_between(id, index_, std::ssize(method_.instructions));
      if (const auto base = is_doubtful ? last_written_at(id) : std::nullopt) {
        result_.possible_views.emplace_back(id, *base);
        access.starts.push_back(id);
        define(id);
      } else if (i < first_doubtful || is_written_back) {
        read(id, access);
      } else {
        write(id, access);
      }
    }
  }

  bool is_updated_between(ValueId id, ptrdiff_t first, ptrdiff_t end) const {
    return std::any_of(method_.instructions.begin() + first, method_.instructions.begin() + end,
                       [&](const Instruction& instruction) {
                         const auto* call = std::get_if<KernelCall>(&instruction);
                         return call != nullptr && !call->args.empty() && call->args[0] == id &&
                                is_in_place(method_.operators[call->op]);
                       });
  }

  const Method& method_;
  const AccessHints& hints_;
  std::vector<OperatorUse> uses_;
  Accesses result_;
  int32_t index_ = -1;
  std::vector<bool> is_seen_;
  std::set<ValueId> filled_;
  std::vector<std::pair<int32_t, int32_t>> jumps_;  // From, to.
  std::map<Extent, std::vector<std::pair<int32_t, ValueId>>> writers_;
};

}  // namespace

Accesses accesses_of(const Method& method, const AccessHints& hints) {
  return AccessFinder(method, hints).find();
}

std::vector<bool> alias_targets(const Method& method) {
  std::vector<bool> is_alias(method.values.size());
  for (const Instruction& instruction : method.instructions) {
    if (const auto* move = std::get_if<MoveCall>(&instruction)) is_alias[move->to] = true;
    const auto* call = std::get_if<KernelCall>(&instruction);
    if (call == nullptr || call->args.empty()) continue;
    const OperatorName& op = method.operators[call->op];
    if (gives_view(op) || (is_in_place(op) && call->args.back() != call->args.front())) {
      is_alias[call->args.back()] = true;
    }
  }
  for (const ValueId id : method.inputs) is_alias[id] = false;
  return is_alias;
}

}  // namespace etlens
