#include <etlens/ops/families.h>

namespace etlens {

void add_math_operators(OperatorTable&) {}

}  // namespace etlens
