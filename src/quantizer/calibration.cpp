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
                 std::span<const std::vector<Scheme>> schemes, size_t sample_count,
                 Workspace& workspace)
      : layers_(layers),
        sources_(layers.size()),
        sample_count_(static_cast<int64_t>(sample_count)),
        workspace_(workspace) {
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

  void observe(const SeenCall& call, int64_t turn) {
    const auto entry = layers_by_call_.find(call.place);
    if (entry == layers_by_call_.end()) return;
    InputMoments& moments = moments_.at(entry->second);
    const Tensor rows = input_rows(layers_[entry->second], call,
                                   moments.wanted_rows() / sample_count_ + 1, turn, workspace_);
    if (can_be_rounded(rows)) moments.add(rows, workspace_);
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
  int64_t sample_count_;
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
  MomentObserver inputs(module, layers, schemes, samples.size(), workspace);
  {
    Phase phase("calibrating", samples.size());
    for (int64_t turn = 0; turn < std::ssize(samples); ++turn, phase.advance()) {
      model.run(samples[turn], [&](const SeenCall& call) {
        values.observe(call);
        inputs.observe(call, turn);
      });
    }
  }
  return {std::move(inputs).finish(), std::move(values.histograms)};
}

}  // namespace etlens::quantizer
