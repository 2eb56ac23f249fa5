// The built-in operators. Each function adds those of one folder, which has a file per family.
#pragma once

#include <etlens/ops/operator_table.h>

namespace etlens {

void add_math_operators(OperatorTable& table);   // math/: elementwise, reductions, scans, sorting.
void add_data_operators(OperatorTable& table);   // data/: making, copying, viewing and indexing.
void add_layer_operators(OperatorTable& table);  // layers/: what networks are made of.
void add_prim_operators(OperatorTable& table);   // prim_operators.cpp: sizes, scalars and aliases.
void add_tuned_kernels(OperatorTable& table);    // tuned/: SIMD kernels, and fused operators.

}  // namespace etlens
