#include <etlens/analysis/compare/reference/output_tally.h>

namespace etlens::comparing {

void OutputTally::add(const std::string& method, const std::string& reference,
                      std::span<const Value> expected, std::span<const Value> actual) {
  if (non_finite_output(expected)) {
    counts_.has_non_finite_reference = true;
    return add_unmeasured();
  }
  by_method_[method].add(expected, actual);
  if (counts_.calls++ == 0) counts_.reference = reference;
}

Agreement OutputTally::agreement() const {
  Agreement all = counts_;
  const auto take_lower = [](std::optional<double>& lowest, std::optional<double> figure) {
    if (figure && !(lowest && *lowest < *figure)) lowest = figure;
  };
  for (const auto& [method, agreement] : by_method_) {
    take_lower(all.snr_db, agreement.snr_db());
    take_lower(all.same_top, agreement.same_top());
    if (const std::optional<Estimate> kl = agreement.kl())
      all.kl = std::max(all.kl.value_or(0), kl->value);
  }
  return all;
}

}  // namespace etlens::comparing
