// The calls that tools/operator_cases recorded from PyTorch.
#pragma once

#include <map>

#include <etlens/ops/evaluate.h>
#include <etlens/ops/operator_table.h>

#include "support/testing.h"

namespace etlens {

/// See `case` in tools/operator_cases/operator_case.py.
struct Case {
  std::vector<Operand> operands;
  std::optional<std::string> refusal;  // PyTorch's message, if it raises.
  std::vector<Value> results;          // And then the arguments that were updated in place.
  size_t result_count = 0;
  bool give_dtypes = false;
  bool compare_values = true;
  bool shape_from_values = false;

  std::vector<ResultRequest> requests() const;
};

struct RecordedOperator {
  struct Parameter {
    std::string name;
    std::string default_text;
    bool is_mutated = false;
  };

  std::string schema;
  std::string graph_overload;
  std::vector<Parameter> parameters;
  std::vector<Case> cases;
};

/// Those of every family, by name.
const std::map<std::string, RecordedOperator>& recorded_operators();

/// "f32[2, 3], 1.5, [0, 1]".
std::string describe_operands(const std::vector<Operand>& operands);

/// Its tests run once for each operator that has cases, so `--gtest_filter='*_add_out'` picks one.
class EachOperator : public testing::TestWithParam<std::string> {
 protected:
  static const Operator& op() { return OperatorTable::built_in().at(GetParam()); }
  static const RecordedOperator& recorded() { return recorded_operators().at(GetParam()); }
};

}  // namespace etlens
