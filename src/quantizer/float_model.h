// The methods of a draft, as the evaluator runs them.
#pragma once

#include <etlens/compiler/draft.h>
#include <etlens/evaluator/evaluator.h>
#include <etlens/quantizer/layer.h>

namespace etlens::quantizer {

/// A sample, with the index of its method.
struct SampleCall {
  std::string name;
  size_t method = 0;
  std::function<std::vector<Value>()> read;
  /// The calls that lead from the initial state to the one in which this call is made. The lists of
  /// one sequence start at the same address. An export's example belongs to none.
  std::span<const SampleCall> earlier;
};

constexpr std::string_view kSampleRemedy = "Check that the model runs on these inputs";

/// One run of a call of the IR.
struct SeenCall {
  Place place;  // Of its first result.
  const ir::Op& op;
  const EvaluatedNode& evaluated;

  /// The value of an operand or a result.
  const Value& value(ir::Id id) const;
  const Tensor& tensor(ir::Id id) const { return std::get<Tensor>(value(id)); }
};

using CallObserver = std::function<void(const SeenCall&)>;

/// As the evaluator's `Trial`.
struct CallTrial {
  Place first;
  CallObserver change;
  std::function<void(std::vector<Value>)> take_outputs;
};

class FloatModel {
 public:
  /// It computes what the draft does now. Observers may be given only while that stays the same.
  FloatModel(const compiler::Draft& draft, Evaluator& evaluator);

  /// Returns the outputs that the method's user sees, and then the new state, through which an
  /// error reaches later calls. Caches are left out, since this call reads them too. Samples run
  /// fastest in their order.
  std::vector<Value> run(const SampleCall& sample, const CallObserver& observe = {},
                         std::span<const CallTrial> trials = {});

  /// The sum of `EvaluatedNode::work` over all runs so far.
  double work() const { return work_; }

  /// One call, on other operands.
  Tensor evaluate(Place call, std::span<const Value> operands) const;

 private:
  struct Method {
    Model model;
    std::vector<const ir::Op*> ops;  // By debug handle.
    std::map<ir::Id, PlacedNode> nodes;
    std::map<std::string, const ir::StateBuffer*> state;  // By target.
  };
  using State = std::map<const ir::StateBuffer*, Tensor>;  // Those that calls have changed.

  Observer adapted(size_t method, const CallObserver& observe);
  void enter_state_after(std::span<const SampleCall> calls);

  std::deque<Method> methods_;
  Evaluator& evaluator_;
  double work_ = 0;
  std::span<const SampleCall> calls_made_;  // Those that led to `state_`.
  State state_;
  std::optional<State> next_state_;  // If the call after those has run too.
};

}  // namespace etlens::quantizer
