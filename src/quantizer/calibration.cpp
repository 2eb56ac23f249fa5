#include <cmath>

#include <etlens/core/progress.h>
#include <etlens/core/statistics.h>
#include <etlens/quantizer/calibration.h>
#include <etlens/quantizer/matrix.h>

namespace etlens::quantizer {
namespace {

bool can_be_rounded(const Tensor& contiguous) {
  const auto [low, high] = extremes_of(elements_of(contiguous));
  return high - low < kMaskMagnitude;
}

class HistogramObserver {
 public:
  HistogramObserver(const ir::Module& module, std::span<const IntegerCall> calls,
                    Workspace& workspace)
      : module_(module), workspace_(workspace) {
    for (const IntegerCall& call : calls) {
      watched_.insert(call.value(call.form.result));
      for (const ir::Id id : call.form.inputs) watched_.insert(call.value(id));
    }
  }

  void observe(const SeenCall& call) {
    for (const ir::Id id : call.op.results) add(call, id);
    call.op.for_each_operand([&](ir::Id id) {
      if (module_.methods[call.place.method].producer(id) == nullptr) add(call, id);
    });
  }

  bool watches_any() const { return !watched_.empty(); }

  Histograms histograms;

 private:
  void add(const SeenCall& call, ir::Id id) {
    const Place value{call.place.method, id};
    if (!watched_.contains(value)) return;
    const Tensor numbers = dense_floats(workspace_, call.tensor(id));
    if (can_be_rounded(numbers)) return histograms[value].add(elements_of(numbers));
    watched_.erase(value);
    histograms.erase(value);
  }

  const ir::Module& module_;
  Workspace& workspace_;
  std::set<Place> watched_;
};

class MomentObserver {
 public:
  MomentObserver(const ir::Module& module, std::span<const Layer> layers,
                 std::span<const std::vector<Scheme>> schemes, Workspace& workspace)
      : layers_(layers), sources_(layers.size()), workspace_(workspace) {
    for (size_t i = 0; i < layers.size(); ++i) {
      if (!layers[i].has_input_rows() || schemes[i] == std::vector{Scheme::Float}) continue;
      const auto same = std::ranges::find_if(moments_, [&](const auto& entry) {
        return have_same_inputs(module, layers[entry.first], layers[i]);
      });
      sources_[i] = same != moments_.end() ? same->first : i;
      if (same != moments_.end()) continue;
      moments_.emplace(i, layers[i]);
      for (const Place call : layers[i].calls) layers_by_call_[call] = i;
    }
  }

  // It takes a share of the wanted rows from each of `turns` samples.
  void observe(const SeenCall& call, int64_t turn, int64_t turns) {
    const auto entry = layers_by_call_.find(call.place);
    if (entry == layers_by_call_.end()) return;
    InputMoments& moments = moments_.at(entry->second);
    const Tensor rows = input_rows(layers_[entry->second], call, moments.wanted_rows() / turns + 1,
                                   turn, workspace_);
    if (can_be_rounded(rows)) moments.add(rows, workspace_);
  }

  // A small last layer, with one row in each sample, never has.
  bool has_wanted_rows() const {
    constexpr double kNegligibleShare = 0.1;
    double excess = 0;
    for (const auto& [layer, moments] : moments_)
      excess +=
          layers_[layer].multiplies * ((moments.has_wanted_rows() ? 0 : 1) - kNegligibleShare);
    return excess <= 0;
  }

  std::vector<std::shared_ptr<const InputStatistics>> finish() && {
    Phase phase("factorizing covariances", moments_.size());
    std::vector<std::shared_ptr<const InputStatistics>> inputs(layers_.size());
    for (auto& [layer, moments] : moments_) {
      if (auto statistics = std::move(moments).finish(workspace_)) {
        inputs[layer] = std::make_shared<const InputStatistics>(std::move(*statistics));
      }
      phase.advance();
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (sources_[i]) inputs[i] = inputs[*sources_[i]];
    }
    return inputs;
  }

 private:
  std::span<const Layer> layers_;
  std::vector<std::optional<size_t>> sources_;  // For each layer, the first that has its inputs.
  std::map<size_t, InputMoments> moments_;      // Of those.
  std::map<Place, size_t> layers_by_call_;
  Workspace& workspace_;
};

}  // namespace

Calibration calibrate(const ir::Module& module, const QuantizationRules& rules,
                      std::span<const Layer> layers, std::span<const std::vector<Scheme>> schemes,
                      std::span<const SampleCall> samples, FloatModel& model,
                      Workspace& workspace) {
  if (samples.empty()) return {.inputs = decltype(Calibration::inputs)(layers.size())};
  Plan most_static;
  for (const std::vector<Scheme>& possible : schemes) {
    most_static.push_back(std::ranges::count(possible, Scheme::Int8) > 0 ? Scheme::Int8
                                                                         : Scheme::Float);
  }
  HistogramObserver values(
      module, find_integer_calls(module, rules, layers, most_static, [](Place) { return true; }),
      workspace);
  MomentObserver inputs(module, layers, schemes, workspace);
  {
    // A static range needs every sample. Rounding needs only rows, of which a large model's first
    // samples may have enough.
    constexpr double kEnoughWork = 2.5e11;
    constexpr int64_t kFewestSamples = 6;
    Phase phase("calibrating", samples.size());
    int64_t turns = std::ssize(samples);
    for (int64_t turn = 0; turn < std::ssize(samples); ++turn, phase.advance()) {
      if (turn >= turns && inputs.has_wanted_rows()) break;
      model.run(samples[turn], [&](const SeenCall& call) {
        values.observe(call);
        inputs.observe(call, turn, std::max<int64_t>(turns - 1, 1));
      });
      if (turn > 0 || values.watches_any()) continue;
      const auto affordable = static_cast<int64_t>(kEnoughWork / model.work());
      turns = std::min(turns, std::max(affordable, kFewestSamples));
    }
  }
  return {std::move(inputs).finish(), std::move(values.histograms)};
}

}  // namespace etlens::quantizer
