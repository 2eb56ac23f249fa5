// Compiles models with quantized layers, and says what that cost.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <etlens/compiler/compile.h>
#include <etlens/targets/scheme.h>

namespace etlens::quantizer {

/// One call's inputs. They are read anew for each use, so that memory does not grow with the number
/// of samples.
struct Sample {
  std::string name;  // For messages: its folder.
  std::string method;
  /// Gives inputs that the method takes, and that are finite.
  std::function<std::vector<Value>()> read;
};

struct Budget {
  std::optional<double> min_snr_db;
  std::optional<double> max_kl;
  std::optional<uint64_t> max_bytes;
};

/// With the same models and samples, a recipe always gives the same program.
struct Recipe {
  /// For each layer that is not listed. Nothing stands for `auto`, which chooses by the budget.
  std::optional<Scheme> scheme;
  std::map<std::string, Scheme> layers;  // By `LayerReport::name`.
  std::string file_name;                 // For messages. Empty unless it was read from a file.
};

struct Options {
  Recipe recipe;
  std::vector<std::string> keep_float;  // Modules, or layers by name. It overrides the recipe.
  std::vector<Sample> samples;          // If the models have state, one sequence of calls.
  Budget budget;
};

struct LayerReport {
  std::string name;  // Its module or, where that has several layers, its weight. It is unique.
  std::string module;
  Scheme scheme = Scheme::Float;
  uint64_t bytes = 0;  // Of its weight and scales.
  uint64_t float_bytes = 0;
  /// What the output's SNR would gain if it were left in float. Absent if nothing was measured.
  std::optional<double> cost_db;
};

struct Report {
  enum class JudgedOn {
    Nothing,         ///< There were no samples, and the export has no example that runs.
    Example,         ///< The export's example inputs.
    HeldOutSamples,  ///< Samples that nothing was fitted to.
  };

  Budget budget;  // In effect.
  bool has_default_budget = false;
  /// If not, all else describes the program that came nearest.
  bool meets_budget = true;

  JudgedOn judged_on = JudgedOn::Nothing;
  size_t fitted_samples = 0;
  size_t judged_samples = 0;
  size_t repeated_samples = 0;  // Equal to an earlier one, and so left out.

  // Of the program against the float model, as `OutputAgreement` defines them.
  std::optional<double> snr_db;
  std::optional<double> kl;
  std::optional<double> same_top;

  uint64_t bytes = 0;        // Of the .pte, with its weights.
  uint64_t float_bytes = 0;  // The same without quantizing, and before the target's passes.

  std::vector<LayerReport> layers;  // The costliest first.
  /// Whether their costs come from each layer's own error, and not from its effect on the outputs.
  bool has_estimated_costs = false;

  Recipe recipe;  // It lists every layer.
};

struct Quantized {
  compiler::Compiled compiled;
  Report report;
};

/// Throws if the target cannot quantize, if the scheme or the budget needs samples and has too few,
/// and for a name in `keep_float` or the recipe that fits no layer.
Quantized quantize(std::vector<Model> models, const compiler::CompileOptions& compile_options,
                   const Options& options);

}  // namespace etlens::quantizer
