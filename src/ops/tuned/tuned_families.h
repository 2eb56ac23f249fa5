// The families of tuned kernels and fused operators, with a file each.
#pragma once

#include <etlens/ops/operator_table.h>

namespace etlens::tuned {

void tune_attention(OperatorTable& table);
void tune_convolution(OperatorTable& table);
void tune_elementwise(OperatorTable& table);
void tune_matmul(OperatorTable& table);
void tune_movement(OperatorTable& table);
void tune_normalization(OperatorTable& table);
void tune_pooling(OperatorTable& table);
void tune_reductions(OperatorTable& table);

}  // namespace etlens::tuned
