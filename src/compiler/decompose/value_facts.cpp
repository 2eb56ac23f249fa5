#include <etlens/compiler/decompose/value_facts.h>

namespace etlens::compiler {

bool ValueFacts::is_doubtful() const {
  if (!is_tensor()) return !expressions[0].empty() && same_bits(samples[kLarge], samples[kSmall]);
  for (size_t dim = 0; dim < expressions.size(); ++dim) {
    if (!expressions[dim].empty() && tensor(kLarge).sizes[dim] == tensor(kSmall).sizes[dim])
      return true;
  }
  return false;
}

void ValueFacts::mark_dynamic(bool everything) {
  expressions.assign(is_tensor() ? tensor().rank() : 1, "");
  for (size_t i = 0; i < expressions.size(); ++i) {
    const bool differs = is_tensor() ? tensor(kLarge).sizes[i] != tensor(kSmall).sizes[i]
                                     : !same_bits(samples[kLarge], samples[kSmall]);
    if (everything || differs) expressions[i] = "?";
  }
}

}  // namespace etlens::compiler
