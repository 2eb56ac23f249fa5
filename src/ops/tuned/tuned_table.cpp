#include <etlens/ops/families.h>
#include <etlens/ops/tuned/tuned_families.h>

namespace etlens {

void add_tuned_kernels(OperatorTable& table) {
  tuned::tune_attention(table);
  tuned::tune_convolution(table);
  tuned::tune_elementwise(table);
  tuned::tune_matmul(table);
  tuned::tune_movement(table);
  tuned::tune_normalization(table);
  tuned::tune_pooling(table);
  tuned::tune_reductions(table);
}

}  // namespace etlens
