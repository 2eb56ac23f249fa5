// The reference's side of one call, when that is another trace or a .pt2. It is replayed only as
// far as it is asked for, so both sides stream.
#pragma once

#include <deque>

#include <etlens/analysis/compare/alignment.h>
#include <etlens/analysis/compare/replay/replay.h>
#include <etlens/analysis/compare/values/quantization_noise.h>

namespace etlens::comparing {

struct ReferenceResult {
  std::optional<Tensor> tensor;
  bool is_wrong = false;  // By the reference's own record.
  NoiseLevel noise;
};

class ReferenceCall {
 public:
  struct Info {
    std::string name;  // Its file.
    const Graph* graph = nullptr;
    const TensorsByName* weights = nullptr;
    bool has_same_inputs = false;  // For certain.
  };

  /// `replay` and `alignment` must outlive it.
  ReferenceCall(Info info, Replay& replay, const Alignment& alignment);

  const Info& info() const { return info_; }

  /// What goes with the next run of one of our nodes. Empty if nothing does.
  std::vector<ReferenceResult> results_for(const Node& ours);

  /// Replays the rest of the call.
  const std::vector<TrackedValue>& outputs();

 private:
  bool advance();

  Info info_;
  Replay& replay_;
  const Alignment& alignment_;
  NoisePredictor predictor_;
  /// Results that have not been asked for yet, by their node. Only partners have an entry.
  std::unordered_map<const Node*, std::deque<std::vector<ReferenceResult>>> waiting_;
};

}  // namespace etlens::comparing
