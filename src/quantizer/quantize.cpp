#include <cmath>

#include <etlens/core/progress.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/quantizer/apply_plan.h>
#include <etlens/quantizer/equalize.h>
#include <etlens/quantizer/judge.h>
#include <etlens/quantizer/quantize.h>
#include <etlens/quantizer/samples.h>
#include <etlens/quantizer/schemes.h>
#include <etlens/quantizer/search.h>
#include <etlens/targets/target.h>

namespace etlens::quantizer {
namespace {

constexpr double kDefaultSnrDb = 30;

// A choice of schemes depends on the layers' losses, while a report only ranks them.
constexpr Effort kEffortToChoose{.most_work = INFINITY, .total_work = 3e11};
constexpr Effort kEffortToReport{.most_work = 3.5e11, .total_work = 5e10};
constexpr Effort kEffortOnExample{.most_work = 1e10};

constexpr const char* kCalibrateRemedy =
    "Give --calibrate DIR, with a folder of input_<i>.npy files in it for each of about 32 real "
    "calls";

using SchemeLists = std::vector<std::vector<Scheme>>;

const QuantizationRules& rules_of(const Target& target) {
  if (!target.quantization)
    throw Error("this target has no kernels for quantized layers", "Choose another target");
  return *target.quantization;
}

Plan cheapest_plan(const SchemeLists& schemes) {
  Plan plan;
  for (const std::vector<Scheme>& list : schemes) plan.push_back(list.front());
  return plan;
}

Memory memory_of(const compiler::Draft& draft) {
  const std::vector<ir::StateBuffer>& buffers = draft.state.buffers;
  if (buffers.empty()) return Memory::None;
  return std::ranges::all_of(buffers, &ir::StateBuffer::is_cache) ? Memory::Cache : Memory::State;
}

void keep_worse(std::optional<Estimate>& worst, const std::optional<Estimate>& other) {
  if (other && (!worst || other->value > worst->value)) worst = other;
}

class Quantizer {
 public:
  Quantizer(std::vector<Model> models, const compiler::CompileOptions& compile_options,
            const Options& options)
      : compile_options_(compile_options),
        options_(options),
        rules_(rules_of(*compile_options.target)),
        evaluator_(Kernels::Tuned, *compile_options.operators),
        judge_(models, compile_options, evaluator_.workspace()),
        draft_(compiler::start_compiling(std::move(models), compile_options, rules_.passes_before)),
        samples_(split_samples(options.samples, draft_.models, memory_of(draft_))) {}

  Quantized run() {
    std::vector<Layer> layers = prepare();
    SchemeLists schemes = allowed_schemes(draft_.module, layers, options_);
    settle_budget(schemes);
    require_samples(layers, schemes);
    choose_judged_samples();

    const SampleSplit made_up =
        split_samples(random_text(draft_), draft_.models, memory_of(draft_));
    const std::vector<SampleCall>& telling =
        !samples_.fitted.empty()                                      ? samples_.fitted
        : draft_.llm || !std::ranges::all_of(judged_, is_varied_text) ? made_up.fitted
                                                                      : judged_;
    if (!telling.empty()) {
      equalize(draft_, layers, default_plan(draft_.module, layers, options_.recipe.scheme), telling,
               evaluator_);
      layers = find_layers(draft_.module, rules_);
      schemes = allowed_schemes(draft_.module, layers, options_);
    }
    CalibratedModel model(draft_, rules_, std::move(layers), schemes, samples_.fitted, evaluator_);
    schemes = allowed_schemes(draft_.module, model.layers(), options_);
    model.round_weights(schemes);
    const bool chooses = has_choice(schemes);
    const LayerLosses losses = losses_of(model, schemes);
    for (size_t i = 0; i < schemes.size(); ++i) {
      // No budget can vouch for a layer in a branch that the samples did not take.
      if (losses.of[i].empty() && (chooses || limits_accuracy())) schemes[i] = {Scheme::Float};
    }
    spare_ruined_layers(model.layers(), losses, schemes);

    const auto try_plan = [&](const Plan& tried) { return outcome_of(model, tried); };
    Outcome outcome = chooses ? search(model.layers(), schemes, losses, report_.budget, try_plan)
                              : try_plan(cheapest_plan(schemes));
    if (compile_options_.after_pass) {
      compiler::finish_compiling(apply_plan(model, outcome.plan, *compile_options_.target),
                                 compile_options_);
    }
    describe(outcome);
    describe_layers(model.layers(), outcome, losses);
    return {std::move(outcome.compiled), std::move(report_)};
  }

 private:
  static bool has_choice(const SchemeLists& schemes) {
    return std::ranges::any_of(schemes, [](const auto& list) { return list.size() > 1; });
  }

  bool limits_accuracy() const { return report_.budget.min_snr_db || report_.budget.max_kl; }

  void choose_judged_samples() {
    judged_ = samples_.held_out.empty() ? examples_of(draft_.models) : samples_.held_out;
    try {
      judge_.run_reference(judged_);
    } catch (const Error&) {
      if (!samples_.held_out.empty()) throw;
      judged_.clear();  // An export's example need not run: its indices may be any numbers.
    }
  }

  // What is not folded into a weight now stays a call of its own.
  std::vector<Layer> prepare() {
    for (ir::Function& function : draft_.module.methods) {
      function.workspace = &evaluator_.workspace();
      if (options_.recipe.scheme != Scheme::Float16) {
        ir::widen_to_float32(function, DType::Float16);
        ir::simplify(function);
      }
      ir::merge_duplicates(function);
      ir::fold_scales_backward(function);
      function.erase_removed();
    }
    std::vector<Layer> layers = find_layers(draft_.module, rules_);
    if (layers.empty()) {
      throw Error(
          "it has no embedding with a float weight, and no such linear layer or convolution that "
          "the target takes",
          "Compile it without --quantize, which also tells why a layer is not delegated",
          draft_.models.front().file_name);
    }
    return layers;
  }

  void settle_budget(const SchemeLists& schemes) {
    report_.budget = options_.budget;
    report_.has_default_budget =
        has_choice(schemes) && !limits_accuracy() && !report_.budget.max_bytes;
    if (report_.has_default_budget) report_.budget.min_snr_db = kDefaultSnrDb;
  }

  // Each method that has a layer needs its own.
  void require_samples(std::span<const Layer> layers, const SchemeLists& schemes) const {
    for (size_t i = 0; i < layers.size(); ++i) {
      const bool is_static = layers[i].is_product() && schemes[i] == std::vector{Scheme::Int8};
      if (!is_static && schemes[i].size() == 1 && !limits_accuracy()) continue;
      for (const Place call : layers[i].calls) {
        if (std::ranges::count(samples_.fitted, call.method, &SampleCall::method) > 0) continue;
        const std::string_view cause =
            schemes[i].size() > 1 ? "auto needs samples to choose the schemes by"
            : is_static ? "static int8 needs samples to choose the ranges of its activations"
                        : "a budget can be checked only on samples";
        const Model& model = draft_.models[call.method];
        if (draft_.models.size() > 1) {
          throw Error(format("{}, and the method {} has none", cause, model.name),
                      format("Give --calibrate {}=DIR", model.name), model.file_name);
        }
        throw Error(std::string(cause),
                    format("{}{}", kCalibrateRemedy,
                           is_static ? ", or use --quantize int8-dynamic, which needs none" : ""),
                    model.file_name);
      }
    }
  }

  // One range cannot cover channels of very different sizes, and equalizing does not pass through
  // an activation such as SiLU.
  void spare_ruined_layers(std::span<const Layer> layers, const LayerLosses& losses,
                           SchemeLists& schemes) const {
    constexpr double kRuinousNoise = 0.02;
    constexpr double kLargestShare = 0.002;  // Of all weights.
    if (losses.are_local) return;
    double weights = 0;
    for (const Layer& layer : layers) weights += static_cast<double>(layer.weight.numel());
    for (size_t i = 0; i < layers.size(); ++i) {
      if (schemes[i] == std::vector{Scheme::Int8} && !losses.of[i].empty() &&
          losses.of[i].at(Scheme::Int8).noise_ratio > kRuinousNoise &&
          static_cast<double>(layers[i].weight.numel()) <= kLargestShare * weights &&
          !options_.recipe.layers.contains(layers[i].name)) {
        schemes[i] = {Scheme::Float};
      }
    }
  }

  LayerLosses losses_of(CalibratedModel& model, const SchemeLists& schemes) const {
    if (!samples_.held_out.empty()) {
      return measure_losses(model, schemes, judged_,
                            has_choice(schemes) ? kEffortToChoose : kEffortToReport);
    }
    double multiplies = 0;
    for (const Layer& layer : model.layers()) multiplies += layer.multiplies;
    return multiplies * static_cast<double>(schemes.size()) > kEffortOnExample.most_work
               ? losses_in_weights(model, cheapest_plan(schemes))
               : measure_losses(model, schemes, judged_, kEffortOnExample);
  }

  Outcome outcome_of(CalibratedModel& model, const Plan& plan) {
    compiler::CompileOptions quietly = compile_options_;
    quietly.after_pass = nullptr;
    const compiler::Draft draft = apply_plan(model, plan, *quietly.target);
    const auto finished = [&] { return compiler::finish_compiling(draft.clone(), quietly); };
    // Each token's logits count. That program is freed before the real one is made.
    if (quietly.llm) quietly.llm->keeps_all_logits = true;
    Outcome outcome{plan, finished()};
    const std::vector<OutputAgreement> methods = judge_.assess(outcome.compiled.program, judged_);
    if (quietly.llm) {
      quietly.llm->keeps_all_logits = false;
      outcome.compiled = {};
      outcome.compiled = finished();
    }
    outcome.bytes = pte_size(outcome.compiled.program);
    for (const OutputAgreement& method : methods) {
      keep_worse(outcome.noise_ratio, method.noise_ratio());
      keep_worse(outcome.kl, method.kl());
      if (const auto same = method.same_top())
        outcome.same_top = std::min(outcome.same_top.value_or(1), *same);
    }
    const std::string& file = draft_.models.front().file_name;
    if (report_.budget.min_snr_db && !outcome.noise_ratio) {
      throw Error("it returns no floats, so it has no SNR",
                  "Export it so that it returns its scores, or give only --max-size", file);
    }
    if (report_.budget.max_kl && !outcome.kl) {
      throw Error("its first output holds no scores, so it has no KL divergence",
                  "Give --min-snr instead", file);
    }
    return outcome;
  }

  void describe(const Outcome& outcome) {
    using enum Report::JudgedOn;
    report_.meets_budget = outcome.meets(report_.budget);
    report_.judged_on = !samples_.held_out.empty() ? HeldOutSamples
                        : judged_.empty()          ? Nothing
                                                   : Example;
    report_.fitted_samples = samples_.fitted.size();
    report_.judged_samples = judged_.size();
    report_.repeated_samples = samples_.repeated;
    if (outcome.noise_ratio) report_.snr_db = snr_db_of(outcome.noise_ratio->value);
    if (outcome.kl) report_.kl = outcome.kl->value;
    report_.same_top = outcome.same_top;
    report_.bytes = outcome.bytes;
    report_.float_bytes = pte_size(judge_.reference());
  }

  void describe_layers(std::span<const Layer> layers, const Outcome& outcome,
                       const LayerLosses& losses) {
    const auto noise_of = [&](size_t i) {
      return losses.of[i].empty() ? 0 : losses.of[i].at(outcome.plan[i]).noise_ratio;
    };
    double noise = 0;
    for (size_t i = 0; i < layers.size(); ++i) noise += noise_of(i);
    report_.has_estimated_costs = losses.are_local;
    report_.recipe.scheme = options_.recipe.scheme;
    for (size_t i = 0; i < layers.size(); ++i) {
      const Layer& layer = layers[i];
      LayerReport row{layer.name, layer.module, outcome.plan[i], layer.bytes(outcome.plan[i]),
                      layer.bytes(Scheme::Float)};
      if (outcome.noise_ratio && !losses.of[i].empty()) {
        row.cost_db = cost_db_of(noise > 0 ? noise_of(i) / noise : 0, outcome.noise_ratio->value);
      }
      report_.recipe.layers[row.name] = row.scheme;
      report_.layers.push_back(std::move(row));
    }
    std::ranges::stable_sort(report_.layers, std::greater(), &LayerReport::cost_db);
  }

  const compiler::CompileOptions& compile_options_;
  const Options& options_;
  const QuantizationRules& rules_;
  Evaluator evaluator_;
  Judge judge_;
  compiler::Draft draft_;
  SampleSplit samples_;
  std::vector<SampleCall> judged_;
  Report report_;
};

}  // namespace

Quantized quantize(std::vector<Model> models, const compiler::CompileOptions& compile_options,
                   const Options& options) {
  return Quantizer(std::move(models), compile_options, options).run();
}

}  // namespace etlens::quantizer
