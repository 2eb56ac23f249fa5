#include <etlens/analysis/compare/counterpart.h>

namespace etlens::comparing {

Counterpart::Counterpart(Facts facts, Replay& replay, const Alignment& alignment)
    : facts_(std::move(facts)), replay_(replay), alignment_(alignment) {
  for (const auto& [ours, theirs] : alignment) waiting_.try_emplace(theirs);
}

bool Counterpart::advance() {
  const CheckedStep* checked = replay_.next();
  if (checked == nullptr) return false;
  if (checked->output) return true;
  predictor_.pass_on(*checked->step);
  const auto queue = waiting_.find(checked->step->placed.node);
  if (queue == waiting_.end()) return true;
  std::vector<PartnerResult>& results = queue->second.emplace_back();
  for (size_t i = 0; i < checked->checks.size(); ++i) {
    const Fact& fact = checked->step->results[i];
    const bool is_certain = fact.tensor() != nullptr && !fact.is_guess;
    results.push_back({is_certain ? std::optional(*fact.tensor()) : std::nullopt,
                       checked->checks[i].outcome == Check::Outcome::Differs,
                       noise_level_of(fact)});
  }
  return true;
}

std::vector<PartnerResult> Counterpart::partner_of(const Node& ours) {
  const auto partner = alignment_.find(&ours);
  if (partner == alignment_.end()) return {};
  auto& queue = waiting_.at(partner->second);
  while (queue.empty()) {
    if (!advance()) return {};
  }
  std::vector<PartnerResult> results = std::move(queue.front());
  queue.pop_front();
  return results;
}

const std::vector<Fact>& Counterpart::outputs() {
  waiting_.clear();
  while (advance()) {
  }
  return replay_.outputs();
}

}  // namespace etlens::comparing
