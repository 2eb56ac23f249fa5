// A value of a run, with what `compare` knows about it.
#pragma once

#include <bitset>
#include <limits>
#include <memory>

#include <etlens/evaluator/evaluator.h>
#include <etlens/evaluator/graph_walk.h>

namespace etlens::comparing {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// How a value follows from what the files hold, as an expression graph.
///
/// A trace shows neither views nor the inside of a delegate, so such values are computed. Their
/// derivation keeps the operators but not the intermediate tensors. It can be run again with a
/// change, to see how far rounding can move the result, or whether a possible cause explains it.
struct Derivation {
  enum class Kind { Traced, Weight, Input, InitialState, Detached, Computed };

  Kind kind = Kind::Detached;
  Value value;       // Of a leaf, which is any kind but Computed.
  std::string name;  // Of a weight or a buffer.
  size_t index = 0;  // Among the method's inputs, or the node's results.

  PlacedNode placed;
  NodeTraits traits;
  std::vector<std::shared_ptr<const Derivation>> operands;
  double rounding = 0;  // The relative error that this operator may add.
  size_t depth = 0;
};

/// `root` and all that it follows from, each after its operands.
std::vector<const Derivation*> steps_of(const Derivation& root);

/// Returns the value to use in place of the one that a step gave.
using Alteration = std::function<Value(const Derivation& step, Value value)>;

Value recompute(const Derivation& root, Evaluator& evaluator, const Alteration& alter = {});

/// An index into a call's anomalies.
using AnomalyId = std::optional<size_t>;

/// A bit for each of a method's inputs. The last bit also stands for all further inputs.
using InputMask = std::bitset<64>;

struct QuantizationNoise;

/// What flows from operands to results, even where a traced result replaces the computed one.
struct PropagatedState {
  /// The value in a faultless run: the reference model's, or else that of the record's graph.
  std::optional<Value> reference;
  std::optional<Value> unrounded_reference;  // Of a quantize's result: its operand's reference.
  bool follows_fault = false;                // It depends on a wrong result.
  AnomalyId non_finite_source;               // Where its NaNs or infinities arose.
  AnomalyId drift_source;                    // Where it began to differ from the reference model.
  double agreement_db = kInfinity;           // With the reference model, when last measured.
  bool is_repeatable = true;                 // It depends on no random number and no tie.
  std::shared_ptr<const QuantizationNoise> noise;  // Null unless it depends on a quantized value.
  std::optional<DType> table_dtype;  // If it follows from rows of one constant table alone.
  double cancelled_rounding = 0;     // The absolute error of an earlier sum whose terms cancelled.
};

struct TrackedValue {
  std::shared_ptr<const Derivation> derivation;  // Null if the value is unknown.
  Value value;

  bool is_uncertain = false;  // The run may have had another value, so a mismatch proves nothing.
  bool is_constant = false;   // It follows from weights alone.
  bool is_opaque = false;     // It is unknown because an operator could not be evaluated.
  InputMask inputs;           // Those among its derivation's leaves.

  // How far a computed value may be from the one that the run had.
  double relative_error = 0;
  double quantization_step = 0;

  PlacedNode producer;  // Null for an input or a weight.
  PropagatedState propagated;

  static TrackedValue of(Derivation leaf);
  static TrackedValue literal(Value value) {
    return of({Derivation::Kind::Weight, std::move(value)});
  }

  /// Makes it a leaf, which frees all that it was computed from.
  void detach();

  void leave_control_flow(const PlacedNode& node, const TrackedValue* condition);

  bool is_known() const { return derivation != nullptr; }
  bool is_certain() const { return is_known() && !is_uncertain; }
  bool is(Derivation::Kind kind) const { return is_known() && derivation->kind == kind; }
  const Tensor* tensor() const { return std::get_if<Tensor>(&value); }
  bool holds_floats() const { return tensor() != nullptr && is_inexact(tensor()->dtype); }

  /// The weights that a known value follows from, but for quantization scales.
  std::string weight_names() const;
};

using Step = WalkStep<TrackedValue>;

}  // namespace etlens::comparing
