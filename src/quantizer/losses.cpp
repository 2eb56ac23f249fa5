#include <cmath>

#include <etlens/core/progress.h>
#include <etlens/evaluator/output_agreement.h>
#include <etlens/ops/views.h>
#include <etlens/passes/layer_weights.h>
#include <etlens/quantizer/losses.h>
#include <etlens/quantizer/matrix.h>

namespace etlens::quantizer {
namespace {

// As the target does at run time: with one range for each row of channels, or for each image.
Tensor rounded_dynamically(const Tensor& input, const Layer& layer, bool has_rows,
                           Workspace& workspace) {
  const size_t last = input.rank() - 1;
  const size_t channels = has_rows ? layer.channel_dim(input.rank()) : last;
  const Tensor rounded = copy_of(workspace, transposed(input, channels, last));
  const int64_t size = has_rows ? rounded.sizes.back() : rounded.strides[0];
  for (int64_t first = 0; first < rounded.numel(); first += size) {
    const std::span<float> numbers = elements_of(rounded).subspan(first, size);
    const auto [low, high] = extremes_of(numbers);
    if (std::isfinite(high - low)) Range::covering(low, high).round(numbers);
  }
  return dense_floats(workspace, transposed(rounded, channels, last));
}

// The error in a layer's own results.
struct LocalError {
  void add(const Tensor& exact, const Tensor& actual, Workspace& workspace) {
    const Tensor expected = dense_floats(workspace, exact);
    const Tensor errors = copy_of(workspace, actual);
    add_scaled(elements_of(errors), -1, elements_of(expected));
    signal += sum_of_squares(elements_of(expected));
    noise += sum_of_squares(elements_of(errors));
  }

  double ratio() const { return std::isfinite(noise / signal) ? noise / signal : 0; }

  double signal = 0;
  double noise = 0;
};

class LossMeter {
 public:
  LossMeter(CalibratedModel& model, std::span<const std::vector<Scheme>> schemes) : model_(model) {
    Plan most_static(schemes.size(), Scheme::Float);
    for (size_t layer = 0; layer < schemes.size(); ++layer) {
      for (const Scheme scheme : schemes[layer]) {
        if (scheme == Scheme::Int8) most_static[layer] = scheme;
        if (scheme != Scheme::Float) cases_.push_back({layer, scheme});
      }
      for (const Place call : model.layers()[layer].calls) layers_by_call_[call] = layer;
    }
    integers_ = model.integer_part(most_static);
  }

  // Returns the float model's outputs.
  std::vector<Value> measure_locally(const SampleCall& sample) {
    return model_.float_model().run(sample, [&](const SeenCall& call) {
      const auto layer = layers_by_call_.find(call.place);
      if (layer == layers_by_call_.end()) return;
      reached_.insert(layer->second);
      for (Case& each : cases_) {
        if (each.layer != layer->second) continue;
        // The rounding of the result is left out, since it also does the work of a clamp.
        each.local.add(call.tensor(call.place.id), product_of(each, call), model_.workspace());
      }
    });
  }

  void measure_at_outputs(const SampleCall& sample, const std::vector<Value>& reference) {
    Phase phase("measuring layers",
                std::ranges::count_if(cases_, [&](const Case& each) { return is_followed(each); }));
    std::vector<CallTrial> trials;
    for (Case& each : cases_) {
      const std::vector<Place>& calls = model_.layers()[each.layer].calls;
      const auto first = std::ranges::find(calls, sample.method, &Place::method);
      if (first == calls.end() || !is_followed(each)) continue;
      const auto change = [&](const SeenCall& call) {
        if (std::ranges::count(calls, call.place) > 0)
          call.evaluated.results[0] = result_of(each, call);
      };
      trials.push_back({*first, change, [&](const std::vector<Value>& outputs) {
                          each.at_outputs.add(reference, outputs);
                          phase.advance();
                        }});
    }
    model_.float_model().run(sample, {}, trials);
  }

  std::vector<std::map<Scheme, Loss>> losses(bool are_local) const {
    std::vector<std::map<Scheme, Loss>> all(model_.layers().size());
    for (const size_t layer : reached_) all[layer][Scheme::Float] = {};
    for (const Case& each : cases_) {
      if (!reached_.contains(each.layer)) continue;
      const double local = each.local.ratio();
      const Case& followed = is_followed(each) ? each : *(&each - 1);
      // The error of float16 is too small to be worth a run. It is taken to spread as its
      // neighbour's.
      const double share = &followed == &each ? 1 : local / std::max(followed.local.ratio(), 1e-30);
      const double noise = followed.at_outputs.noise_ratio().value_or(Estimate()).value;
      const double kl = followed.at_outputs.kl().value_or(Estimate()).value;
      // An error that leaves this call's scores alone may still reach the next, through the state.
      all[each.layer][each.scheme] =
          are_local ? Loss{local, local} : Loss{share * noise, share * (kl > 0 ? kl : noise)};
    }
    return all;
  }

 private:
  struct Case {
    size_t layer;
    Scheme scheme;
    LocalError local;
    OutputAgreement at_outputs;
  };

  bool is_followed(const Case& each) const {
    return each.scheme != Scheme::Float16 || &each == cases_.data() ||
           (&each - 1)->layer != each.layer;
  }

  Tensor product_of(const Case& each, const SeenCall& call) {
    const Layer& layer = model_.layers()[each.layer];
    const RoundedWeight& weight = model_.weight(each.layer, each.scheme);
    const ir::Function& method = model_.draft().module.methods[call.place.method];
    Workspace& workspace = model_.workspace();
    std::vector<Operand> operands = call.op.operands([&](ir::Id id) { return call.value(id); });
    Tensor real_weight = layer.from_matrix(weight.dequantized(workspace));
    if (layer.weight.dtype != DType::Float32)
      real_weight = copy_of(workspace, real_weight, layer.weight.dtype);
    operands[layer.weight_position] = real_weight;
    if (!weight.bias.empty()) operands[2] = ir::vector_of(weight.bias, layer.weight.dtype);
    if (layer.is_product() && each.scheme == Scheme::Int8) {
      const Tensor input = copy_of(workspace, std::get<Tensor>(operands[0]));
      integers_.ranges.at({call.place.method, call.op.operand(0)}).round(elements_of(input));
      operands[0] = input;
    } else if (layer.is_product() && is_integer(each.scheme)) {
      const bool has_rows = model_.rules().has_range_for_each_row(method, call.op);
      operands[0] = rounded_dynamically(std::get<Tensor>(operands[0]), layer, has_rows, workspace);
    }
    if (call.op.op->kernel == nullptr) {  // Its operands are all values, and it has no bias.
      std::vector<Value> values(call.evaluated.operands.begin(), call.evaluated.operands.end());
      values[layer.weight_position] = real_weight;
      return model_.float_model().evaluate(call.place, values);
    }
    return std::get<Tensor>(method.evaluate(*call.op.op, operands).at(0));
  }

  Tensor result_of(const Case& each, const SeenCall& call) {
    Tensor result = product_of(each, call);
    const auto integer = std::ranges::find(integers_.calls, call.place, &IntegerCall::call);
    if (each.scheme == Scheme::Int8 && integer != integers_.calls.end()) {
      integers_.ranges.at(integer->value(integer->form.result)).round(elements_of(result));
    }
    return result;
  }

  CalibratedModel& model_;
  std::vector<Case> cases_;  // By layer, with float16 last.
  std::map<Place, size_t> layers_by_call_;
  std::set<size_t> reached_;
  CalibratedModel::IntegerPart integers_;
};

}  // namespace

LayerLosses losses_in_weights(CalibratedModel& model, const Plan& plan) {
  LayerLosses losses{.are_local = true};
  for (size_t i = 0; i < plan.size(); ++i) {
    const double noise = plan[i] == Scheme::Float ? 0 : model.weight(i, plan[i]).noise_ratio;
    losses.of.push_back({{plan[i], {noise, noise}}});
  }
  return losses;
}

LayerLosses measure_losses(CalibratedModel& model, std::span<const std::vector<Scheme>> schemes,
                           std::span<const SampleCall> samples, const Effort& effort) {
  LossMeter meter(model, schemes);
  const FloatModel& counter = model.float_model();
  const double start = counter.work();
  bool are_local = false;
  std::set<size_t> methods;
  for (const SampleCall& sample : samples) {
    if (!methods.insert(sample.method).second && counter.work() - start > effort.total_work)
      continue;
    const double before = counter.work();
    const std::vector<Value> reference = meter.measure_locally(sample);
    OutputAgreement with_itself;
    with_itself.add(reference, reference);
    const double needed = (counter.work() - before) * static_cast<double>(schemes.size()) / 2;
    if (&sample == samples.data())
      are_local = needed > effort.most_work || !with_itself.noise_ratio();
    if (!are_local) meter.measure_at_outputs(sample, reference);
  }
  return {meter.losses(are_local), are_local};
}

}  // namespace etlens::quantizer
