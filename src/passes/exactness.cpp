#include <algorithm>
#include <cmath>

#include <etlens/core/op_name.h>
#include <etlens/passes/exactness.h>

namespace etlens::ir {
namespace {

bool computes_on_elements(const Op& op) {
  return op.op != nullptr && !op.results.empty() &&
         !op.op->traits.is(Family::Scalar, Family::Factory);
}

}  // namespace

bool is_subnormal(double number, DType dtype) {
  return number != 0 && std::abs(number) < (dtype == DType::Float16 ? 0x1p-14 : 0x1p-126);
}

std::unordered_set<Id> values_after_products(const Function& function) {
  std::unordered_set<Id> rounded;
  walk(function.body(), [&](const Op& op) {
    if (!computes_on_elements(op)) return;
    bool is_rounded = op.op->traits.is_product();
    op.for_each_operand([&](Id id) { is_rounded |= rounded.contains(id); });
    if (is_rounded) rounded.insert(op.results.begin(), op.results.end());
  });
  return rounded;
}

std::unordered_set<const Op*> calls_on_subnormals(const Function& function, DType dtype) {
  const auto is_tiny = [&](const Argument& argument) {
    return is_subnormal(function.known_number(argument).value_or(0), dtype);
  };
  std::unordered_set<Id> tiny;
  std::unordered_set<const Op*> calls;
  walk(function.body(), [&](const Op& op) {
    if (!computes_on_elements(op) || function.type(op.result()).dtype != dtype) return;
    const Traits& traits = op.op->traits;
    const bool passes_on = traits.only_moves_data() || traits.is(Family::Reduction);
    if (!traits.is_elementwise() && !passes_on) return;
    const bool is_given = std::ranges::any_of(op.arguments, is_tiny);
    bool reads = false;
    op.for_each_operand([&](Id id) { reads |= tiny.contains(id); });
    if (is_given || reads) calls.insert(&op);
    if (is_given || (reads && passes_on)) tiny.insert(op.result());
  });
  return calls;
}

std::unordered_set<const Op*> calls_that_must_be_exact(const Function& function) {
  const std::unordered_set<Id> rounded = values_after_products(function);
  std::vector<const Op*> early;
  walk(function.body(), [&](const Op& op) {
    if (computes_on_elements(op) && !rounded.contains(op.result())) early.push_back(&op);
  });
  std::unordered_set<Id> decisive;
  std::unordered_set<const Op*> exact = calls_on_subnormals(function, DType::Float32);
  for (auto op = early.rbegin(); op != early.rend(); ++op) {
    const Traits& traits = (*op)->op->traits;
    const std::string_view name = OpName((*op)->op->name).base;
    const bool is_step = !traits.is(Family::Quantize, Family::ChooseScale) &&
                         (name == "floor" || name == "ceil" || name == "round" || name == "trunc" ||
                          !is_floating(function.type((*op)->result()).dtype));
    const bool leads_to_step =
        std::ranges::any_of((*op)->results, [&](Id id) { return decisive.contains(id); });
    if (leads_to_step) exact.insert(*op);
    if (!is_step && !leads_to_step) continue;
    (*op)->for_each_operand([&](Id id) {
      if (is_floating(function.type(id).dtype)) decisive.insert(id);
    });
  }
  return exact;
}

void divide_exactly(Function& function) {
  const std::unordered_set<const Op*> exact = calls_that_must_be_exact(function);
  walk(function.body(), [&](Op& op) {
    if (!op.is("aten::div.out") || op.is_delegated() || !exact.contains(&op)) return;
    const Type& divisor = function.type(op.operand(1));
    const bool may_be_lone = std::ranges::all_of(
        divisor.sizes, [](const SizeExpression& size) { return size.range().least <= 1; });
    int exponent = 0;
    const bool is_power_of_two =
        std::frexp(function.known_number(op.arguments[1]).value_or(0), &exponent) == 0.5;
    if (may_be_lone && !is_power_of_two)
      function.set_call(op, "aten::div.out_mode", {op.arguments[0], op.arguments[1], None()});
  });
}

}  // namespace etlens::ir
