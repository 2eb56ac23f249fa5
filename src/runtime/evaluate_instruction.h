#pragma once

#include <functional>
#include <map>

#include <etlens/ops/evaluate.h>
#include <etlens/ops/operator_table.h>
#include <etlens/program/program.h>

namespace etlens {

/// Runs one kernel call on its own, and returns its results. `given` holds the values that it reads
/// and that the file does not; it may also replace constants. Nothing in it is changed.
std::vector<Value> evaluate_instruction(const Method& method, size_t index,
                                        const std::map<ValueId, Value>& given,
                                        const NamedData& named_data = {},
                                        Kernels kernels = Kernels::Plain,
                                        const OperatorTable& table = OperatorTable::built_in());

/// A value as an operand. `lookup` gives each tensor and each scalar that it is or lists.
Operand operand_of(const Method& method, ValueId id, const std::function<Value(ValueId)>& lookup);

}  // namespace etlens
