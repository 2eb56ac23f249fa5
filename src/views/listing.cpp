#include <etlens/core/overloaded.h>
#include <etlens/core/text.h>
#include <etlens/program/operands.h>
#include <etlens/views/listing.h>

namespace etlens {
namespace {

// "f32[<=8, <=3]": a dynamic tensor's sizes are upper bounds.
std::string spec_string(const TensorSpec& tensor) {
  std::string text =
      format("{}[{}]", short_name_of(tensor.dtype),
             join(tensor.sizes, ", ", [&](int64_t size) -> std::string {
               if (tensor.dynamism == Dynamism::Unbounded) return "?";
               return (tensor.dynamism == Dynamism::Bounded ? "<=" : "") + std::to_string(size);
             }));
  if (tensor.dim_order == identity_order(tensor.sizes.size())) return text;
  return text + (tensor.dim_order == Dims{0, 2, 3, 1} ? " channels-last"
                                                      : " order " + to_string(tensor.dim_order));
}

}  // namespace

std::string placement_string(const Placement& placement) {
  return format("@{}+{}", placement.arena, placement.offset);
}

Listing::Listing(const Method& method, bool with_memory)
    : method_(method), with_memory_(with_memory), is_variable_(variables_of(method)) {}

std::string Listing::use(ValueId id) const {
  if (id < 0) return "None";
  if (is_variable_[id]) return format("%{}", id);
  const auto list = [&](const std::vector<ValueId>& items) {
    return format("[{}]", join(items, ", ", [&](ValueId item) { return use(item); }));
  };
  return match(
      method_.values[id], [&](const TensorSpec&) { return format("%{}", id); },
      [&](const IntList& ints) { return list(ints.items); },
      [&](const TensorList& tensors) { return list(tensors.items); },
      []<class T>(const std::vector<T>& items) {
        return format("[{}]", join(items, ", ", [](T item) { return describe(item); }));
      },
      [](const auto& scalar) { return describe(scalar); });
}

std::string Listing::definition(ValueId id) const {
  const std::string type = match(
      method_.values[id],
      [&](const TensorSpec& tensor) {
        const bool is_placed = with_memory_ && tensor.placement;
        return spec_string(tensor) + (is_placed ? " " + placement_string(*tensor.placement) : "");
      },
      [](int64_t) -> std::string { return "int"; }, [](bool) -> std::string { return "bool"; },
      [](double) -> std::string { return "float"; }, [](const auto&) { return std::string(); });
  const bool is_named = is_variable_[id] || method_.tensor(id) != nullptr;
  return is_named && !type.empty() ? format("%{}: {}", id, type) : use(id);
}

// A constant is defined nowhere else in the listing.
std::string Listing::operand(ValueId id) const {
  const TensorSpec* tensor = method_.tensor(id);
  return tensor != nullptr && tensor->is_constant()
             ? format("%{}: const {}", id, spec_string(*tensor))
             : use(id);
}

std::string Listing::role(ValueId id) const {
  const auto is_in = [&](const std::vector<ValueId>& ids) {
    return std::ranges::find(ids, id) != ids.end();
  };
  if (is_in(method_.inputs)) return "input";
  if (is_in(method_.outputs)) return "output";
  const TensorSpec* tensor = method_.tensor(id);
  if (tensor == nullptr) return is_variable_[id] ? "variable" : "literal";
  if (tensor->is_constant()) return tensor->is_external ? "external constant" : "constant";
  return tensor->has_contents() ? "state" : "activation";
}

std::string Listing::instruction(size_t index) const {
  const auto defined = [&](ValueId id) { return definition(id); };
  const auto used = [&](ValueId id) { return operand(id); };
  return match(
      method_.instructions[index],
      [&](const KernelCall& call) {
        const Operands operands = operands_of(method_, call);
        return format("{} = {}({})", join(operands.results, ", ", defined),
                      method_.operators[call.op].full(), join(operands.inputs, ", ", used));
      },
      [&](const DelegateCall& call) {
        std::string text = format("delegate {}({})", method_.delegates[call.delegate].backend,
                                  join(call.args, ", ", defined));
        for (const Scratch& scratch : call.scratch) {
          text += format(", scratch {}", byte_size(scratch.size));
          if (with_memory_) text += " " + placement_string(scratch.placement);
        }
        return text;
      },
      [&](const MoveCall& move) { return format("%{} = move {}", move.to, use(move.from)); },
      [&](const JumpFalseCall& jump) {
        const std::string condition = use(jump.condition);
        return condition == "False" ? format("jump to {}", jump.destination)
                                    : format("jump to {} unless {}", jump.destination, condition);
      },
      [&](const FreeCall& free) { return format("free %{}", free.value); });
}

}  // namespace etlens
