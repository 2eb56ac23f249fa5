#include <etlens/targets/target.h>

namespace etlens {

bool Target::keeps(std::string_view op) const {
  return std::ranges::count(kept, op) + std::ranges::count(composites, op, &Operator::name) > 0;
}

}  // namespace etlens
