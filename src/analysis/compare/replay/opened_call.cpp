#include <cmath>

#include <etlens/analysis/compare/replay/opened_call.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/compare/values/nearest_layout.h>
#include <etlens/compiler/nodes.h>
#include <etlens/delegates/registry.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/views.h>
#include <etlens/runtime/module.h>

namespace etlens::comparing {
namespace {

bool is_narrow(const PayloadValue& value) {
  const bool is_setting = value.constant && element_count(value.sizes) == 1;
  return !is_setting && (is_half(value.dtype) || value.quantized != Quantized::No);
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
    const TensorSpec* spec = method.tensor(call.args[i]);
    inputs.emplace_back(as_payload_input(arguments[i], spec != nullptr ? spec->dim_order : Dims(),
                                         payload.values[*payload.inputs[i]]));
  }
  return inputs;
}

OpenedCall::OpenedCall(const LogEntry& entry, const PayloadContext& context) {
  const Method& method = context.method;
  const auto& call = std::get<DelegateCall>(method.instructions[entry.instruction]);
  const Delegate& delegate = method.delegates[call.delegate];
  payload_ = format_of(delegate.backend).read(delegate);
  const bool lacks_handles = payload_->delegate_format.facts.lacks_debug_handles;
  linked_ = link_layers(*payload_, lacks_handles ? nullptr : &context.graph, entry.instruction);
  inputs_ = payload_inputs_of(*payload_, method, call, entry.values);
  compiled_.emplace(
      *payload_, context.named_data, shapes_of(inputs_),
      RunOptions{.mode = Mode::Faithful, .workspace = &context.checker.evaluator().workspace()});
  compiled_->start(inputs_);
  std::vector<Tensor> results(lacks_handles ? linked_.size() : 0, Tensor::zeros(DType::Bool, {0}));
  while (const auto progress = compiled_->step()) {
    if (lacks_handles && progress->ends_layer)
      results[*progress->layer] = compiled_->layer_result().clone();
  }
  compare_outputs(entry, context);
  if (lacks_handles && reproduces_run_) link_by_values(entry, context, results);
  for (size_t layer = 0; layer < linked_.size(); ++layer) {
    if (linked_[layer].is_exact) layer_ending_in_[linked_[layer].nodes.back().node] = layer;
  }
  compiled_->start(inputs_);  // A second run, stepped by `take_result`, gives the layers' values.
}

void OpenedCall::link_by_values(const LogEntry& entry, const PayloadContext& context,
                                std::span<const Tensor> results) {
  if (!context.call_graphs) context.call_graphs.emplace(context.method, context.graph);
  const CallGraph& call = context.call_graphs->at(entry.instruction);
  const ExportedGraph& exported = context.graph.exported();
  NameViewMap<Value> known;
  for (size_t i = 0; i < call.inputs.size(); ++i) known[call.inputs[i]] = entry.values[i];
  for (const size_t position : call.held) {
    const auto weight = context.weights.find(exported.input_roles[position].target);
    require(weight != context.weights.end() && weight->second.has_data(),
            "the record lacks a weight");
    known[compiler::name_in(exported.graph.inputs[position])] = weight->second;
  }
  for (MatchedLayer& matched :
       match_layers(*payload_, results, call, known, context.checker.evaluator())) {
    const size_t layer = matched.layers.back();
    linked_[layer].nodes = matched.nodes;
    linked_[layer].is_exact = true;
    waiting_[layer] = results[layer];
    matched_[layer] = std::move(matched);
  }
}

void OpenedCall::compare_outputs(const LogEntry& entry, const PayloadContext& context) {
  const Method& method = context.method;
  const auto& call = std::get<DelegateCall>(method.instructions[entry.instruction]);
  for (size_t i = 0; i < payload_->outputs.size(); ++i) {
    const size_t position = payload_->inputs.size() + i;
    const TensorSpec* spec = method.tensor(call.args[position]);
    Value& given = outputs_.emplace_back(compiled_->output(i));
    if (spec != nullptr)
      given = as_call_output(as_tensor(given).value(), spec->dim_order, spec->dtype, spec->sizes)
                  .clone();
    const Tensor output = as_tensor(given).value();
    const Tensor traced = as_tensor(entry.values[position]).value();
    reproduces_run_ &= traced.sizes == output.sizes;
    if (!reproduces_run_) continue;
    const Deviation deviation = deviation_between(output, traced);
    const double discrepancy =
        deviation.max_abs_error == 0 ? 0 : deviation.max_abs_error / typical_magnitude(output);
    reproduces_run_ = is_reproduction(*payload_, discrepancy, deviation.snr_db);
    // Otherwise a device could be further off than the user allows, behind our own values.
    if (context.checker.has_fixed_tolerance() && context.checker.against(output, traced))
      reproduces_run_ = false;
    discrepancy_ = std::max(discrepancy_, discrepancy);
  }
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
  const MatchedLayer* matched = matched_.contains(layer) ? &matched_.at(layer) : nullptr;
  const std::optional<Dims> nearest =
      matched != nullptr && matched->order ? matched->order : nearest_order(result, like);
  const Dims order = nearest.value_or(identity_order(result.rank()));
  const Tensor laid = permuted(result, order).reshaped(like.sizes);
  if (matched == nullptr) return LayerResult{layer, laid, order, !nearest, {layer}};
  return LayerResult{layer, converted(laid, like.dtype), order, false, matched->layers};
}

std::shared_ptr<OpenedCall> OpenedCall::of(const LogEntry& entry, const PayloadContext& context) {
  const auto* call = std::get_if<DelegateCall>(&context.method.instructions.at(entry.instruction));
  const auto has_data = [](const Value& value) {
    const std::optional<Tensor> tensor = as_tensor(value);
    return tensor && tensor->has_data();
  };
  if (call == nullptr ||
      !format_of(context.method.delegates[call->delegate].backend).facts.can_run || entry.failure ||
      entry.values.size() != call->args.size() || !std::ranges::all_of(entry.values, has_data)) {
    return nullptr;
  }
  return std::make_shared<OpenedCall>(entry, context);
}

}  // namespace etlens::comparing
