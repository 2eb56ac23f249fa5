// How a value follows from what the files hold.
//
// A trace does not show views, nor what happens inside a delegate, so such values are worked out.
// Their derivation keeps the operators but not the intermediate tensors. It can be run again with a
// change, to see how far rounding can move the result, or whether a suspected cause explains it.
#pragma once

#include <functional>
#include <memory>

#include <etlens/analysis/join/body_alignment.h>
#include <etlens/ops/operator.h>
#include <etlens/ops/workspace.h>

namespace etlens::comparing {

class Evaluator {
 public:
  explicit Evaluator(Kernels kernels) : kernels_(kernels) {}

  /// Throws if the operator is unknown, or refuses the operands.
  std::vector<Value> operator()(const PlacedNode& placed, std::span<const Value> operands);

  Workspace& workspace() { return workspace_; }

 private:
  Kernels kernels_;
  Workspace workspace_{0};
};

struct Derivation {
  enum class Kind { Traced, Weight, Input, InitialState, Detached, Computed };

  Kind kind = Kind::Detached;
  Value value;       // Unless it is computed.
  std::string name;  // Of a weight or a buffer.
  size_t index = 0;  // Among the method's inputs, or the node's results.

  PlacedNode placed;
  std::vector<std::shared_ptr<const Derivation>> operands;
  double rounding = 0;  // The relative error that this operator may add.
  size_t depth = 0;
};

/// `root` and all that it follows from, each after its operands.
std::vector<const Derivation*> steps_of(const Derivation& root);

/// Gives the value to use in place of the one that a step came to.
using Alteration = std::function<Value(const Derivation& step, Value value)>;

Value recompute(const Derivation& root, Evaluator& evaluator, const Alteration& alter = {});

}  // namespace etlens::comparing
