#include <etlens/ops/families.h>

namespace etlens {

void add_layer_operators(OperatorTable&) {}

}  // namespace etlens
