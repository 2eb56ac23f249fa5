// What goes into `Evaluator::run`, and what comes out.
#pragma once

#include <etlens/analysis/compare/compare.h>
#include <etlens/evaluator/evaluator.h>

namespace etlens::comparing {

/// A .pt2 as the evaluator takes it.
Model functionalized(Model model, const OperatorTable& operators);

/// Those among all the graph's outputs that a call of the program returns.
std::vector<Value> returned_outputs(const ExportedGraph& exported, std::vector<Value> outputs);

/// A functionalized model, whose buffers last from call to call.
class RunningModel {
 public:
  RunningModel(Model model, const CompareOptions& options)
      : model_(std::move(model)),
        evaluator_(options.kernels.value_or(Kernels::Tuned), *options.operators) {}

  const Model& model() const { return model_; }

  std::vector<Value> call(const std::vector<Value>& inputs,
                          std::span<const Observer> observers = {});

 private:
  Model model_;
  Evaluator evaluator_;
};

/// `model`, with only the last token's logits if `subject` is a language model that returns no
/// more.
Model with_logits_like(Model model, const ExportedGraph& subject);

}  // namespace etlens::comparing
