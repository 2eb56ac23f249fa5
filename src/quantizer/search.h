// Chooses a scheme for each layer, to meet a budget.
#pragma once

#include <etlens/evaluator/output_agreement.h>
#include <etlens/quantizer/losses.h>
#include <etlens/quantizer/quantize.h>

namespace etlens::quantizer {

/// A plan, compiled and run. With several methods each figure is that of the worst.
struct Outcome {
  Plan plan;
  compiler::Compiled compiled;
  uint64_t bytes = 0;
  std::optional<Estimate> noise_ratio;
  std::optional<Estimate> kl;
  std::optional<double> same_top;

  /// The loss over what the budget allows, after adding so many standard errors. Infinite if the
  /// budget limits a figure that could not be measured.
  double share_of(const Budget& budget, double standard_errors = 0) const;
  bool meets(const Budget& budget) const;
};

/// The cheapest outcome that meets the budget or, if that limits only the size, the most accurate.
/// If none meets it, the one that comes nearest. `schemes` has those that each layer may get.
Outcome search(std::span<const Layer> layers, std::span<const std::vector<Scheme>> schemes,
               const LayerLosses& losses, const Budget& budget,
               const std::function<Outcome(const Plan&)>& try_plan);

}  // namespace etlens::quantizer
