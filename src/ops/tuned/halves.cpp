#include <array>
#include <cmath>

#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/halves.h>

namespace etlens::tuned {
namespace {

// Parsing the signature would allocate. A parameter is a type and a name, each followed by a space.
size_t parameter_count(const Operator& op) {
  return std::ranges::count(op.signature.substr(0, op.signature.rfind("->")), ' ') / 2;
}

// Other arithmetic takes a lone number in float32, but a sum rounds it first.
bool rounds_numbers(const Operator& op) {
  const std::string_view base = OpName(op.name).base;
  return base == "add" || base == "sub";
}

// PyTorch takes a square root for these powers, but not in float16. The two differ for infinity.
bool is_float16_root(const Operator& op, const Call& call) {
  return call.result().dtype == DType::Float16 && op.name == "aten::pow.Tensor_Scalar_out" &&
         std::abs(call.real(1)) == 0.5;
}

}  // namespace

bool run_in_float32(const Operator& op, const Call& call) {
  constexpr size_t kMostSlots = 12;
  if (call.result_count() == 0 || !is_half(call.result().dtype) || call.result().rank() == 0 ||
      op.traits.is(Family::Cast, Family::Factory) || is_float16_root(op, call) ||
      (op.traits.only_moves_data() && !op.traits.is(Family::Choice))) {
    return false;
  }
  const DType dtype = call.result().dtype;
  const size_t count = parameter_count(op);
  if (count + call.result_count() > kMostSlots) return false;
  Workspace& workspace = call.workspace();
  std::array<Slot, kMostSlots> stand_ins;
  std::array<Slot*, kMostSlots> slots{};
  const auto stand_in = [&](size_t index, auto content) {
    stand_ins[index].content = std::move(content);
    slots[index] = &stand_ins[index];
  };

  for (size_t i = 0; i < count; ++i) {
    slots[i] = &call.slot(i);
    const Tensor* tensor = call.is_tensor(i) ? &call.tensor(i) : nullptr;
    if (tensor != nullptr && tensor->dtype == dtype) {
      stand_in(i, widened(workspace, *tensor));
    } else if (rounds_numbers(op)) {
      if (tensor != nullptr && tensor->rank() > 0) return false;
      stand_in(i, rounded_to(dtype, tensor != nullptr ? load_real(*tensor, 0) : call.real(i)));
    }
  }
  for (size_t i = 0; i < call.result_count(); ++i) {
    slots[count + i] = &call.result_slot(i);
    const Tensor& result = call.result(i);
    if (is_half(result.dtype)) stand_in(count + i, scratch_like(workspace, DType::Float32, result));
  }
  const std::span<Slot* const> all = slots;
  const Call wide(all.first(count), all.subspan(count, call.result_count()), workspace);
  if (!op.tuned(wide)) return false;
  for (size_t i = 0; i < call.result_count(); ++i) {
    if (is_half(call.result(i).dtype)) copy(workspace, call.result(i), wide.result(i));
  }
  return true;
}

}  // namespace etlens::tuned
