#include <algorithm>
#include <cmath>

#include <etlens/core/op_name.h>
#include <etlens/passes/exactness.h>

namespace etlens::ir {

std::unordered_set<const Op*> calls_that_must_be_exact(const Function& function) {
  std::unordered_set<Id> rounded;  // What follows a product differs in its last places anyway.
  std::vector<const Op*> early;
  walk(function.body(), [&](const Op& op) {
    if (op.op == nullptr || op.op->traits.is(Family::Scalar, Family::Factory)) return;
    bool is_rounded = op.op->traits.is_product();
    op.for_each_operand([&](Id id) { is_rounded |= rounded.contains(id); });
    is_rounded ? rounded.insert(op.results.begin(), op.results.end()) : early.push_back(&op);
  });
  std::unordered_set<Id> decisive;
  std::unordered_set<const Op*> exact;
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
