#include <etlens/ops/families.h>
#include <etlens/ops/layers/layer_families.h>

namespace etlens {

void add_layer_operators(OperatorTable& table) {
  layers::add_matmul(table);
  layers::add_convolution(table);
  layers::add_pooling(table);
  layers::add_normalization(table);
  layers::add_softmax(table);
  layers::add_upsampling(table);
  layers::add_grid_sampler(table);
  layers::add_quantization(table);
  layers::add_quantized_weights(table);
  layers::add_attention(table);
}

}  // namespace etlens
