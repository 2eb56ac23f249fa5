#include <etlens/analysis/compare/descriptions.h>
#include <etlens/analysis/compare/program_evidence.h>
#include <etlens/program/operands.h>
#include <etlens/runtime/binding.h>

namespace etlens::comparing {

std::vector<Tensor> ProgramEvidence::constants_read_at(const NodeSite& site) const {
  constexpr int32_t kMostParts = 4;  // Of a linear: a permute, two views and the product.
  const int32_t parts = site.kind == NodeSite::Kind::LastPart ? kMostParts : 1;
  std::vector<ValueId> ids;
  for (int32_t index = site.instruction; index > site.instruction - parts && index >= 0; --index) {
    const auto* call = std::get_if<KernelCall>(&method_.instructions.at(index));
    if (call == nullptr) continue;
    const std::vector<ValueId> inputs = operands_of(method_, *call).inputs;
    ids.insert(ids.end(), inputs.begin(), inputs.end());
  }
  std::vector<Tensor> constants;
  for (const ValueId id : with_lists_opened(method_, ids)) {
    const TensorSpec* tensor = method_.tensor(id);
    if (tensor == nullptr || !tensor->is_constant()) continue;
    if (!tensor->is_external) constants.push_back(contents_of(*tensor, {}));
    for (const NamedData& data : build_.weights) {
      if (tensor->is_external && data.entries.contains(tensor->name)) {
        constants.push_back(contents_of(*tensor, data));
      }
    }
  }
  return constants;
}

std::optional<ChangedWeight> ProgramEvidence::changed_weight(const CheckedStep& checked,
                                                             const Judge& judge) const {
  if (checked.site == nullptr) return std::nullopt;
  const NodeSite::Kind kind = checked.site->kind;
  if (kind != NodeSite::Kind::Kernel && kind != NodeSite::Kind::LastPart) return std::nullopt;
  return find_changed_weight(checked.step->operands, constants_read_at(*checked.site), judge);
}

std::optional<ChangedWeight> find_changed_weight(std::span<Fact* const> operands,
                                                 std::vector<Tensor> constants,
                                                 const Judge& judge) {
  std::vector<const Fact*> unmatched;
  const auto is_like = [](const Fact& fact, const Tensor& constant) {
    return constant.dtype == fact.tensor()->dtype && constant.sizes == fact.tensor()->sizes;
  };
  for (const Fact* operand : operands) {
    if (!operand->is_constant || operand->tensor() == nullptr) continue;
    if (operand->is(Derivation::Kind::Traced)) continue;
    const auto twin = std::find_if(constants.begin(), constants.end(), [&](const Tensor& each) {
      return is_like(*operand, each) && !judge(*operand, each);
    });
    if (twin == constants.end()) {
      unmatched.push_back(operand);
    } else {
      constants.erase(twin);
    }
  }
  for (const Fact* operand : unmatched) {
    for (const Tensor& constant : constants) {
      if (!is_like(*operand, constant)) continue;
      const Mismatch mismatch = judge(*operand, constant);
      const std::string name = weights_behind(*operand);
      const std::string message = format(
          "The weight {} differs between the program and the record, in {} of {}: at {} it is "
          "{:.7g} in the program and {:.7g} in the record. Export both from the same checkpoint.",
          name, with_commas(mismatch.count), counted(constant.numel(), "element"),
          to_string(mismatch.worst.index), mismatch.worst.actual, mismatch.worst.expected);
      return ChangedWeight{operand, constant, mismatch, {Cause::Kind::Weight, message, name}};
    }
  }
  return std::nullopt;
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

bool ProgramEvidence::has_state_without_value() {
  const std::vector<ValueId>& state = memory().accesses.state;
  return std::any_of(state.begin(), state.end(),
                     [&](ValueId id) { return !method_.tensor(id)->has_contents(); });
}

}  // namespace etlens::comparing
