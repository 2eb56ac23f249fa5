// The compiler's rules for dynamic sizes agree with PyTorch on every recorded call.
#include <etlens/compiler/compilable.h>
#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/decompose/sizes/result_sizes.h>
#include <etlens/core/overloaded.h>

#include "ops/cases.h"

namespace etlens::compiler {
namespace {

Term term_for(Lowering& lowering, const Operand& operand) {
  return match(
      operand, [](None) { return Term(); },
      [&](const Tensor& tensor) { return lowering.constant(tensor); },
      [](const std::string& text) { return Term(text.c_str()); },
      [](const std::vector<double>& reals) { return Term(Term::List(reals.begin(), reals.end())); },
      [&](const std::vector<std::optional<Tensor>>& tensors) {
        Term::List items;
        for (const auto& item : tensors) items.push_back(item ? lowering.constant(*item) : Term());
        return Term(items);
      },
      [](const auto& literal) { return Term(literal); });
}

TEST_P(EachOperator, HasARuleForDynamicSizes) {
  // Lists of results are lowered to slices, and masks to indices.
  if (operator_for(op().graph_name()) != &op() || op().shape == nullptr || !has_size_rule(op()))
    return;
  for (const Case& call : recorded().cases) {
    if (call.refusal || (call.shape_from_values && !op().traits.has_data_dependent_sizes)) continue;
    SCOPED_TRACE(describe_operands(call.operands));
    ir::Function function;
    Lowering lowering(function);
    Term::List arguments;
    for (const Operand& operand : call.operands) arguments.push_back(term_for(lowering, operand));
    const std::vector<Shape> shapes = result_sizes(lowering, op(), arguments, call.result_count);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Dims& sizes = std::get<Tensor>(call.results[i]).sizes;
      EXPECT_TRUE(std::ranges::equal(shapes[i], sizes, [&](const auto& size, int64_t found) {
        const Interval range = size.range();
        return range.least <= found && found <= range.most;
      })) << join(shapes[i], ", ", std::mem_fn(&SizeExpression::text));
    }
  }
}

}  // namespace
}  // namespace etlens::compiler
