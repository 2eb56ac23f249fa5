#pragma once

#include <bitset>
#include <limits>

#include <etlens/analysis/compare/values/derivation.h>

namespace etlens::comparing {

/// An index into a call's suspects.
using AnomalyId = std::optional<size_t>;

/// A bit for each of a method's inputs. The last stands for all that follow, too.
using InputMask = std::bitset<64>;

struct QuantizationNoise;

/// What a value inherits from the operators before it.
struct PropagatedState {
  std::optional<Value> reference;
  std::optional<Value> unrounded_reference;  // For a quantized value: that of the real one.
  bool follows_fault = false;
  AnomalyId non_finite_source;  // Of the NaNs or infinities that it holds.
  AnomalyId drift_source;       // Where it parted from another model's value.
  /// With that model, when last seen.
  double agreement_db = std::numeric_limits<double>::infinity();
  bool is_repeatable = true;  // It owes nothing to random numbers, or to a choice among equals.
  std::shared_ptr<const QuantizationNoise> noise;  // Null unless quantization has touched it.
  double cancelled_rounding = 0;  // The absolute error of a sum before it whose terms cancelled.
};

/// What is known of one value of a run.
struct TrackedValue {
  std::shared_ptr<const Derivation> derivation;  // Null if it is unknown.
  Value value;

  bool is_uncertain = false;  // So a result that does not follow from it proves nothing.
  bool is_constant = false;   // It follows from weights alone.
  bool is_opaque = false;     // It is unknown because an operator could not be evaluated.
  InputMask inputs;           // Those in its derivation.

  // How far it may be from what the run had, if it was worked out.
  double relative_error = 0;     // Relative.
  double quantization_step = 0;  // Of the quantization that it has been through.

  PlacedNode producer;  // Null for an input or a weight.
  PropagatedState propagated;

  static TrackedValue of(Derivation leaf) {
    TrackedValue tracked{.value = leaf.value, .is_constant = leaf.kind == Derivation::Kind::Weight};
    if (leaf.kind == Derivation::Kind::Input) {
      tracked.inputs.set(std::min(leaf.index, tracked.inputs.size() - 1));
    }
    tracked.propagated.reference = leaf.value;
    tracked.derivation = std::make_shared<const Derivation>(std::move(leaf));
    return tracked;
  }

  static TrackedValue literal(Value value) {
    return of({Derivation::Kind::Weight, std::move(value)});
  }

  /// Forgets how it was worked out, and lets go of all that it took.
  void detach() {
    if (is_known()) derivation = of({Derivation::Kind::Detached, value}).derivation;
    inputs.reset();
  }

  bool is_known() const { return derivation != nullptr; }
  bool is(Derivation::Kind kind) const { return is_known() && derivation->kind == kind; }
  const Tensor* tensor() const { return std::get_if<Tensor>(&value); }
};

}  // namespace etlens::comparing
