// The families of operators that make, copy, view and index tensors, with a file each.
#pragma once

#include <etlens/ops/operator_table.h>

namespace etlens {

void add_factory_operators(OperatorTable& table);
void add_random_operators(OperatorTable& table);
void add_copy_operators(OperatorTable& table);
void add_view_operators(OperatorTable& table);
void add_slice_operators(OperatorTable& table);
void add_split_and_join_operators(OperatorTable& table);
void add_rearranging_operators(OperatorTable& table);
void add_pad_operators(OperatorTable& table);
void add_gather_and_scatter_operators(OperatorTable& table);
void add_subscript_operators(OperatorTable& table);
void add_mask_operators(OperatorTable& table);

}  // namespace etlens
