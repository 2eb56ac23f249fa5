#pragma once

#include <etlens/ops/operator_table.h>

namespace etlens {

void add_unary_operators(OperatorTable& table);
void add_activation_operators(OperatorTable& table);
void add_arithmetic_operators(OperatorTable& table);
void add_logic_operators(OperatorTable& table);
void add_choice_operators(OperatorTable& table);
void add_reduction_operators(OperatorTable& table);
void add_ordering_operators(OperatorTable& table);
void add_distance_operators(OperatorTable& table);

}  // namespace etlens
