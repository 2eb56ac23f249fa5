// The reference's side of one call, when that is another trace or a .pt2. It is replayed only as
// far as it is asked for, so both sides stream.
#pragma once

#include <deque>

#include <etlens/analysis/compare/alignment.h>
#include <etlens/analysis/compare/quantization_noise.h>
#include <etlens/analysis/compare/replay.h>

namespace etlens::comparing {

struct PartnerResult {
  std::optional<Tensor> tensor;
  bool is_wrong = false;  // By the reference's own record.
  NoiseLevel noise;
};

class Counterpart {
 public:
  struct Facts {
    std::string name;  // Its file.
    const Graph* graph = nullptr;
    const TensorsByName* weights = nullptr;
    bool has_same_inputs = false;  // For certain.
  };

  /// `replay` and `alignment` must outlive it.
  Counterpart(Facts facts, Replay& replay, const Alignment& alignment);

  const Facts& facts() const { return facts_; }

  /// What goes with the next run of one of our nodes. Empty if nothing does.
  std::vector<PartnerResult> partner_of(const Node& ours);

  /// Replays the rest of the call.
  const std::vector<Fact>& outputs();

 private:
  bool advance();

  Facts facts_;
  Replay& replay_;
  const Alignment& alignment_;
  NoisePredictor predictor_;
  /// Results that have not been asked for yet, by their node. Only partners have an entry.
  std::unordered_map<const Node*, std::deque<std::vector<PartnerResult>>> waiting_;
};

}  // namespace etlens::comparing
