#include <etlens/analysis/compare/reference/reference_call.h>

namespace etlens::comparing {

ReferenceCall::ReferenceCall(Info info, Replay& replay, const Alignment& alignment)
    : info_(std::move(info)), replay_(replay), alignment_(alignment) {
  for (const auto& [ours, theirs] : alignment) waiting_.try_emplace(theirs);
}

bool ReferenceCall::advance() {
  const CheckedStep* checked = replay_.next();
  if (checked == nullptr) return false;
  if (checked->output) return true;
  predictor_.propagate(*checked->step);
  const auto queue = waiting_.find(checked->step->placed.node);
  if (queue == waiting_.end()) return true;
  std::vector<ReferenceResult>& results = queue->second.emplace_back();
  for (size_t i = 0; i < checked->checks.size(); ++i) {
    const TrackedValue& tracked = checked->step->results[i];
    const bool is_certain = tracked.tensor() != nullptr && !tracked.is_uncertain;
    results.push_back({is_certain ? std::optional(*tracked.tensor()) : std::nullopt,
                       checked->checks[i].outcome == Check::Outcome::Differs,
                       noise_level_of(tracked)});
  }
  return true;
}

std::vector<ReferenceResult> ReferenceCall::results_for(const Node& ours) {
  const auto partner = alignment_.find(&ours);
  if (partner == alignment_.end()) return {};
  auto& queue = waiting_.at(partner->second);
  while (queue.empty()) {
    if (!advance()) return {};
  }
  std::vector<ReferenceResult> results = std::move(queue.front());
  queue.pop_front();
  return results;
}

const std::vector<TrackedValue>& ReferenceCall::outputs() {
  waiting_.clear();
  while (advance()) {
  }
  return replay_.outputs();
}

}  // namespace etlens::comparing
