#include <cmath>

#include <etlens/analysis/compare/replay/opened_call.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/compare/values/nearest_layout.h>
#include <etlens/delegates/registry.h>
#include <etlens/ops/views.h>
#include <etlens/runtime/module.h>

namespace etlens::comparing {
namespace {

const TensorSpec& argument_spec(const Method& method, const DelegateCall& call, size_t position) {
  const TensorSpec* spec = method.tensor(call.args[position]);
  require(spec != nullptr, "its argument {} is no tensor", position);
  return *spec;
}

bool is_narrow(const PayloadValue& value) {
  return value.dtype != DType::Float32 || value.quantized != Quantized::No;
}

// The layers' errors are independent, so their squares add up.
bool is_reproduction(const Payload& payload, double discrepancy, double snr_db) {
  if (std::ranges::any_of(payload.values, is_narrow)) return snr_db >= kNarrowPayloadDb;
  return discrepancy <= kDiscrepancyOfLayer * std::sqrt(static_cast<double>(payload.layers.size()));
}

}  // namespace

NamedData all_named_data(const Build& build) {
  if (build.weights.empty()) return build.program->named_data;
  return Module(*build.program, {}, build.weights).program().named_data;
}

std::vector<Value> payload_inputs_of(const Payload& payload, const Method& method,
                                     const DelegateCall& call, std::span<const Value> arguments) {
  require(call.args.size() == payload.inputs.size() + payload.outputs.size() &&
              arguments.size() >= payload.inputs.size(),
          "the call and its blob differ in their arguments");
  std::vector<Value> inputs;
  for (size_t i = 0; i < payload.inputs.size(); ++i) {
    if (!payload.inputs[i]) continue;
    inputs.emplace_back(as_payload_input(std::get<Tensor>(arguments[i]),
                                         argument_spec(method, call, i).dim_order,
                                         payload.values[*payload.inputs[i]]));
  }
  return inputs;
}

OpenedCall::OpenedCall(const DelegateCall& call, std::span<const Value> logged,
                       const PayloadContext& context) {
  const Method& method = context.method;
  const Delegate& delegate = method.delegates[call.delegate];
  payload_ = format_of(delegate.backend).read(delegate);
  linked_ = link_layers(*payload_, &context.graph);
  inputs_ = payload_inputs_of(*payload_, method, call, logged);
  compiled_.emplace(*payload_, context.named_data, shapes_of(inputs_),
                    RunOptions{.mode = Mode::Faithful, .workspace = &context.workspace});
  compiled_->start(inputs_);
  while (compiled_->step()) {
  }
  for (size_t i = 0; i < payload_->outputs.size(); ++i) {
    const size_t position = payload_->inputs.size() + i;
    const TensorSpec& spec = argument_spec(method, call, position);
    const Tensor output = as_call_output(compiled_->output(i), spec.dim_order, spec.sizes).clone();
    outputs_.emplace_back(output);
    const auto& traced = std::get<Tensor>(logged[position]);
    reproduces_run_ &= traced.sizes == output.sizes;
    if (!reproduces_run_) continue;
    const Deviation deviation = deviation_between(output, traced);
    const double discrepancy =
        deviation.max_abs_error == 0 ? 0 : deviation.max_abs_error / typical_magnitude(output);
    reproduces_run_ = is_reproduction(*payload_, discrepancy, deviation.snr_db);
    discrepancy_ = std::max(discrepancy_, discrepancy);
  }
  for (size_t layer = 0; layer < linked_.size(); ++layer) {
    if (linked_[layer].is_exact) layer_ending_in_[linked_[layer].nodes.back().node] = layer;
  }
  compiled_->start(inputs_);  // A second run, stepped by `take_result`, gives the layers' values.
}

std::optional<LayerResult> OpenedCall::take_result(const Node& node, const Tensor& like) {
  const auto entry = layer_ending_in_.find(&node);
  if (entry == layer_ending_in_.end()) return std::nullopt;
  const size_t layer = entry->second;
  while (!waiting_.contains(layer)) {
    const auto progress = compiled_->step();
    if (!progress) return std::nullopt;
    if (progress->ends_layer && linked_[*progress->layer].is_exact) {
      waiting_[*progress->layer] = compiled_->layer_result().clone();
    }
  }
  const Tensor result = std::move(waiting_.extract(layer).mapped());
  if (result.numel() != like.numel() || is_floating(result.dtype) != is_floating(like.dtype))
    return {};
  const std::optional<Dims> nearest = nearest_order(result, like);
  const Dims order = nearest.value_or(identity_order(result.rank()));
  return LayerResult{layer, permuted(result, order).reshaped(like.sizes), order, !nearest};
}

std::shared_ptr<OpenedCall> OpenedCall::of(const LogEntry& entry, const PayloadContext& context) {
  const auto* call = std::get_if<DelegateCall>(&context.method.instructions.at(entry.instruction));
  const auto has_data = [](const Value& value) {
    const auto* tensor = std::get_if<Tensor>(&value);
    return tensor != nullptr && tensor->has_data();
  };
  if (call == nullptr ||
      !format_of(context.method.delegates[call->delegate].backend).facts.can_run || entry.failure ||
      entry.values.size() != call->args.size() || !std::ranges::all_of(entry.values, has_data)) {
    return nullptr;
  }
  return std::make_shared<OpenedCall>(*call, entry.values, context);
}

}  // namespace etlens::comparing
