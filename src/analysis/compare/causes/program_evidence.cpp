#include <etlens/analysis/compare/causes/program_evidence.h>

namespace etlens::comparing {

const ChangedWeight* ProgramEvidence::changed_weight(const CheckedStep& checked,
                                                     size_t result) const {
  if (changed_weights_.empty()) return nullptr;
  std::unordered_set<const Node*> readers;
  if (!checked.output) readers.insert(checked.step->placed.node);
  if (const TrackedValue& expected = checked.checks[result].expected; expected.is_known()) {
    for (const Derivation* step : steps_of(*expected.derivation)) readers.insert(step->placed.node);
  }
  const auto found =
      std::find_if(changed_weights_.begin(), changed_weights_.end(),
                   [&](const ChangedWeight& each) { return readers.contains(each.reader.node); });
  return found != changed_weights_.end() ? &*found : nullptr;
}

const MemoryUse& ProgramEvidence::memory() {
  if (!memory_) {
    evidence_ = gather_evidence(*build_.program, method_, build_.record);
    memory_ = memory_use_of(method_, evidence_.hints);
  }
  return *memory_;
}

std::optional<Cause> ProgramEvidence::overwrite_before(std::optional<int32_t> reader) {
  constexpr std::string_view kRemedy = "`etlens plan -o` writes the program with a sound plan.";
  const MemoryUse& use = memory();
  const auto named = [&](ValueId id) {
    return describe_value(method_, evidence_, use.accesses, id);
  };
  const std::vector<ValueId>& reads =
      reader ? use.accesses.by_instruction.at(*reader).reads : method_.outputs;
  const auto is_read = [&](ValueId id) {
    return std::find(reads.begin(), reads.end(), id) != reads.end();
  };
  // The last write is the one whose bytes were read.
  for (auto each = use.collisions.rbegin(); each != use.collisions.rend(); ++each) {
    const bool is_earlier = !reader || each->instruction <= *reader;
    if (each->reader != reader && !(is_earlier && is_read(each->live_value))) continue;
    Cause cause{Cause::Kind::Overwritten,
                format("The memory plan is unsound: {}. {}", describe(*each, named), kRemedy)};
    if (each->instruction < 0) return cause;
    const Attribution& writer = evidence_.attribution.instructions[each->instruction];
    cause.name = writer.node != nullptr ? writer.node->name : writer.op;
    cause.instruction = each->instruction;
    return cause;
  }
  for (const ValueId view : use.misplaced_views) {
    if (!is_read(use.accesses.base[view]) && !is_read(view)) continue;
    return Cause{Cause::Kind::Overwritten,
                 format("The memory plan is unsound: value {} is a view of {}, but does not lie on "
                        "its bytes. {}",
                        view, named(use.accesses.base[view]), kRemedy),
                 format("value {}", view), reader};
  }
  return std::nullopt;
}

bool ProgramEvidence::has_delegates() const {
  const std::vector<Method>& methods = build_.program->methods;
  return std::any_of(methods.begin(), methods.end(),
                     [](const Method& method) { return !method.delegates.empty(); });
}

bool ProgramEvidence::has_state_without_value() {
  const std::vector<ValueId>& state = memory().accesses.state;
  return std::any_of(state.begin(), state.end(),
                     [&](ValueId id) { return !method_.tensor(id)->has_contents(); });
}

}  // namespace etlens::comparing
