// The families of operators that networks are made of, with a file each.
#pragma once

#include <etlens/ops/operator_table.h>

namespace etlens::layers {

void add_matmul(OperatorTable& table);
void add_convolution(OperatorTable& table);
void add_pooling(OperatorTable& table);
void add_normalization(OperatorTable& table);
void add_softmax(OperatorTable& table);
void add_upsampling(OperatorTable& table);
void add_grid_sampler(OperatorTable& table);
void add_quantization(OperatorTable& table);
void add_quantized_weights(OperatorTable& table);
void add_attention(OperatorTable& table);

}  // namespace etlens::layers
