#include <etlens/ops/families.h>
#include <etlens/ops/math/math_families.h>

namespace etlens {

void add_math_operators(OperatorTable& table) {
  add_unary_operators(table);
  add_activation_operators(table);
  add_arithmetic_operators(table);
  add_logic_operators(table);
  add_choice_operators(table);
  add_reduction_operators(table);
  add_ordering_operators(table);
  add_distance_operators(table);
}

}  // namespace etlens
