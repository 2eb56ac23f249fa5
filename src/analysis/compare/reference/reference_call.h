// The reference model, when that is another trace or a .pt2.
#pragma once

#include <deque>

#include <etlens/analysis/compare/calls/build_calls.h>
#include <etlens/analysis/compare/reference/value_pairs.h>

namespace etlens::comparing {

struct ReferenceResult {
  std::optional<Tensor> tensor;
  bool is_wrong = false;  // By the reference's own record.
  NoiseLevel noise;
};

/// The reference's side of one call. It is replayed on demand, so that both sides stream.
class ReferenceCall {
 public:
  struct Info {
    std::string name;  // Of its file.
    const Graph* graph = nullptr;
    const TensorsByName* weights = nullptr;
    bool has_same_inputs = false;  // For certain.
  };

  /// `pairs` must outlive it.
  ReferenceCall(Info info, std::unique_ptr<Replay> replay, const ValuePairs& pairs);

  const Info& info() const { return info_; }

  /// The results that go with the next run of one of the subject's nodes. Empty if none do.
  std::vector<ReferenceResult> results_for(const Node& ours);

  /// Replays the rest of the call, and returns its outputs.
  const std::vector<TrackedValue>& finish();

  /// A sentence for each operator that could not be evaluated, where no trace supplied its result.
  const std::vector<std::string>& omissions() const { return omissions_; }

  /// Whether that was for another reason than that the operator is random.
  bool has_failed() const { return has_failed_; }

  /// For a result that is right by its own graph, but far from the reference's.
  Divergence describe_drift(const Step& step, const TrackedValue& result,
                            const ToleranceChecker& checker) const;

 private:
  bool advance();
  std::optional<Cause> differing_weight(const Step& step) const;

  Info info_;
  std::unique_ptr<Replay> replay_;
  const ValuePairs& pairs_;
  NoisePredictor predictor_;
  /// For each of the reference's paired nodes, the results that have not been asked for yet.
  std::unordered_map<const Node*, std::deque<std::vector<ReferenceResult>>> waiting_;
  std::vector<std::string> omissions_;
  bool has_failed_ = false;
};

class ReferenceSource {
 public:
  /// Null if the subject's own record is the reference. The arguments must outlive the result.
  static std::unique_ptr<ReferenceSource> of(const CompareSources& sources,
                                             ToleranceChecker& checker);

  virtual ~ReferenceSource() = default;

  /// What goes with the subject's next call. Null, with a sentence in `why_not`, if nothing does.
  virtual std::unique_ptr<ReferenceCall> open(const Call& subject, std::string& why_not) = 0;

  /// Adds the inputs that it knows to those that are tried on the subject's calls.
  virtual void share_inputs(MethodContext& /*method*/) {}

  /// Null unless it is a .pt2.
  virtual const Model* model() const { return nullptr; }

 protected:
  const ValuePairs& pairs_of(const Graph& ours, const Graph& theirs);

 private:
  std::map<std::pair<const Graph*, const Graph*>, ValuePairs> pairs_;
};

}  // namespace etlens::comparing
