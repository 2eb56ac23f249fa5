// One concrete instance of a call whose sizes may be dynamic, for the operator table to judge.
#pragma once

#include <etlens/compiler/decompose/term.h>
#include <etlens/ir/type.h>
#include <etlens/ops/evaluate.h>

namespace etlens::compiler {

struct CallExample {
  std::vector<Operand> operands;  // Only small constants have data.
  std::vector<Tensor> results;    // None, for an operator that gives a number.
  std::vector<ir::Type> result_types;
};

/// Runs the operator's shape rule on the export's example sizes, and throws what that throws.
/// `dtypes` are as for Site::emit.
CallExample example_of_call(Lowering& lowering, const Operator& op, const Signature& signature,
                            const Term::List& arguments, const std::vector<DType>& dtypes);

}  // namespace etlens::compiler
