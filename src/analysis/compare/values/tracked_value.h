#pragma once

#include <bitset>
#include <limits>

#include <etlens/analysis/compare/derivation.h>

namespace etlens::comparing {

/// An index into a call's suspects.
using SuspectId = std::optional<size_t>;

/// A bit for each of a method's inputs. The last stands for all that follow, too.
using InputMask = std::bitset<64>;

struct QuantizationNoise;

/// What a value inherits from the operators before it.
struct Lineage {
  std::optional<Value> reference;
  std::optional<Value> unrounded_reference;  // For a quantized value: that of the real one.
  bool follows_fault = false;
  SuspectId birth;  // Of the NaNs or infinities that it holds.
  SuspectId drift;  // Where it parted from another model's value.
  /// With that model, when last seen.
  double agreement_db = std::numeric_limits<double>::infinity();
  bool is_repeatable = true;  // It owes nothing to random numbers, or to a choice among equals.
  std::shared_ptr<const QuantizationNoise> noise;  // Null unless quantization has touched it.
  double cancelled_rounding = 0;  // The absolute error of a sum before it whose terms cancelled.
};

/// What is known of one value of a run.
struct Fact {
  std::shared_ptr<const Derivation> derivation;  // Null if it is unknown.
  Value value;

  bool is_guess = false;     // So a result that does not follow from it proves nothing.
  bool is_constant = false;  // It follows from weights alone.
  bool is_opaque = false;    // It is unknown because an operator could not be evaluated.
  InputMask inputs;          // Those in its derivation.

  // How far it may be from what the run had, if it was worked out.
  double slack = 0;  // Relative.
  double step = 0;   // Of the quantization that it has been through.

  PlacedNode producer;  // Null for an input or a weight.
  Lineage lineage;

  static Fact of(Derivation leaf) {
    Fact fact{.value = leaf.value, .is_constant = leaf.kind == Derivation::Kind::Weight};
    if (leaf.kind == Derivation::Kind::Input) {
      fact.inputs.set(std::min(leaf.index, fact.inputs.size() - 1));
    }
    fact.lineage.reference = leaf.value;
    fact.derivation = std::make_shared<const Derivation>(std::move(leaf));
    return fact;
  }

  static Fact literal(Value value) { return of({Derivation::Kind::Weight, std::move(value)}); }

  /// Forgets how it was worked out, and lets go of all that it took.
  void settle() {
    if (is_known()) derivation = of({Derivation::Kind::Settled, value}).derivation;
    inputs.reset();
  }

  bool is_known() const { return derivation != nullptr; }
  bool is(Derivation::Kind kind) const { return is_known() && derivation->kind == kind; }
  const Tensor* tensor() const { return std::get_if<Tensor>(&value); }
};

}  // namespace etlens::comparing
