#include <etlens/ops/families.h>

namespace etlens {

void add_tuned_kernels(OperatorTable&) {}

}  // namespace etlens
