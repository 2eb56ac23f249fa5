#include <etlens/ops/families.h>

namespace etlens {

void add_data_operators(OperatorTable&) {}

}  // namespace etlens
