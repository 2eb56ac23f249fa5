#include <etlens/core/progress.h>
#include <etlens/core/spill.h>
#include <etlens/passes/layer_weights.h>
#include <etlens/passes/passes.h>
#include <etlens/quantizer/channel_factors.h>
#include <etlens/quantizer/channel_groups.h>
#include <etlens/quantizer/equalize.h>

namespace etlens::quantizer {
namespace {

// In decibels of a layer's own noise.
constexpr double kGainWorthRescaling = 0.25;
constexpr double kGainWorthAMultiplication = 1;
constexpr double kGainWorthPartingInt8Calls = 3;

std::vector<double> reciprocals_of(std::vector<double> numbers) {
  for (double& number : numbers) number = 1 / number;
  return numbers;
}

// Every constant of the norm that has a number for each channel is a weight or a bias.
void scale_norm(ir::Function& function, ir::Op& norm, std::span<const double> factors) {
  const Tensor vector = ir::vector_of(factors);
  std::vector<ir::Argument> arguments = norm.arguments;
  for (ir::Argument& argument : arguments) {
    const Tensor* stored = function.constant(argument);
    if (stored == nullptr || stored->sizes != vector.sizes) continue;
    const ir::ValueInfo& old = function[*argument.get_if<ir::Id>()];
    argument = function.add_constant(function.evaluate("aten::mul.out", {*stored, vector}),
                                     old.name, old.weight_path);
  }
  function.set_arguments(norm, std::move(arguments));
  ir::mark_rescaled(norm);
}

// The new call counts as a step of `layer`.
ir::Id insert_product(ir::Function& function, ir::Op& before, const ir::Op& layer, ir::Id value,
                      std::span<const double> factors) {
  const std::string& stem = function[layer.result()].name;
  const ir::Id product = function.add_value(function.type(value), stem + "_rescaled");
  ir::Op& added = function.insert(
      before, "aten::mul.out",
      {value, function.add_constant(ir::vector_of(factors), stem + "_factors")}, {product});
  added.origin = layer.origin;
  ir::mark_rescaled(added);
  return product;
}

class Equalizer {
 public:
  Equalizer(compiler::Draft& draft, std::span<const Layer> layers, const Plan& plan,
            Evaluator& evaluator)
      : draft_(draft),
        module_(draft.module),
        layers_(layers),
        plan_(plan),
        evaluator_(evaluator),
        groups_(find_channel_groups(module_, layers)) {
    std::set<const Layer*> producers;
    for (const ChannelGroup& group : groups_) {
      producers.insert(group.producers.begin(), group.producers.end());
      watch(group);
    }
    for (const Layer& layer : layers) {
      if (producers.contains(&layer) || !has_free_result(layer)) continue;
      const Place call = layer.calls[0];
      readings_.emplace(call, Watched{call.id, input_of(layer, call).dim, &results_[&layer]});
    }
  }

  void observe(std::span<const SampleCall> samples) {
    constexpr double kEnoughWork = 1e11;
    // Of each method. A language model has channels that only rare words make large.
    const size_t fewest_samples = draft_.llm ? 16 : 4;
    if (readings_.empty()) return;
    FloatModel model(draft_, evaluator_);
    Phase phase("measuring channels", samples.size());
    std::vector<size_t> counts(module_.methods.size());
    for (size_t i = 0; i < samples.size(); ++i, phase.advance()) {
      if (++counts[samples[i].method] > fewest_samples && model.work() > kEnoughWork) continue;
      model.run(samples[i], [&](const SeenCall& call) {
        for (auto [entry, end] = readings_.equal_range(call.place); entry != end; ++entry) {
          const Watched& watched = entry->second;
          watched.statistics->add(call.tensor(watched.value), watched.dim, evaluator_.workspace());
        }
      });
    }
  }

  void rescale() {
    Phase phase("equalizing channels", groups_.size());
    for (const ChannelGroup& group : groups_) {
      const std::optional<ChannelFactors> factors = factors_for(group);
      if (factors && factors->gain_db >= least_gain_db(group)) apply(group, factors->scale);
      phase.advance();
    }
    for (const auto& [layer, statistics] : results_) rescale_result(*layer, statistics);
  }

 private:
  struct Watched {
    ir::Id value;
    size_t dim;
    ChannelStatistics* statistics;
  };

  ir::Function& function_of(const Layer& layer) const {
    return module_.methods[layer.calls[0].method];
  }
  Scheme scheme_of(const Layer* layer) const { return plan_[layer - layers_.data()]; }

  ir::LayerWeights weights_at(Place call) const {
    return ir::LayerWeights::of(module_.methods[call.method], call_at(module_, call)).value();
  }

  ChannelGroup::Reading input_of(const Layer& layer, Place call) const {
    const ir::Id input = call_at(module_, call).operand(0);
    return {call, input, layer.channel_dim(module_.methods[call.method].type(input).rank())};
  }

  ChannelStatistics& statistics_of(const ChannelGroup::Reading& reading) {
    return statistics_[{reading.call.method, reading.value}];
  }

  // Of its input, over all its calls.
  ChannelStatistics& statistics_of(const Layer& layer) {
    return statistics_of(input_of(layer, layer.calls[0]));
  }

  std::span<const ChannelGroup::Reading> rounded_summands(const ChannelGroup& group) const {
    const auto is_static = [&](const Layer* layer) { return scheme_of(layer) == Scheme::Int8; };
    if (std::ranges::none_of(group.consumers, is_static)) return {};
    return group.summands;
  }

  void watch(const ChannelGroup& group) {
    std::set<Place> values;
    const auto add = [&](const ChannelGroup::Reading& reading, ChannelStatistics& statistics) {
      if (!values.insert({reading.call.method, reading.value}).second) return;
      readings_.emplace(reading.call, Watched{reading.value, reading.dim, &statistics});
    };
    for (const Layer* layer : group.consumers) {
      if (!is_integer(scheme_of(layer))) continue;
      ChannelStatistics& input = statistics_of(*layer);
      input.has_range_per_row =
          layer->kind == Layer::Kind::Linear && scheme_of(layer) != Scheme::Int8;
      for (const Place call : layer->calls) add(input_of(*layer, call), input);
    }
    for (const ChannelGroup::Reading& summand : rounded_summands(group))
      add(summand, statistics_of(summand));
  }

  std::optional<ChannelFactors> factors_for(const ChannelGroup& group) {
    std::vector<Consumer> consumers;
    for (const Layer* layer : group.consumers) {
      if (!is_integer(scheme_of(layer)) || !statistics_of(*layer).is_reliable()) continue;
      consumers.push_back({weights_at(layer->calls[0]).weight(), layer->groups, scheme_of(layer),
                           &statistics_of(*layer)});
    }
    if (consumers.empty()) return std::nullopt;
    std::vector<const ChannelStatistics*> others;
    for (const ChannelGroup::Reading& summand : rounded_summands(group)) {
      if (statistics_of(summand).is_reliable()) others.push_back(&statistics_of(summand));
    }
    return choose_factors(consumers, others, evaluator_.workspace());
  }

  double least_gain_db(const ChannelGroup& group) const {
    if (!group.needs_multiplication()) return kGainWorthRescaling;
    return scheme_of(group.consumers[0]) == Scheme::Int8 ? kGainWorthPartingInt8Calls
                                                         : kGainWorthAMultiplication;
  }

  // Otherwise a large model would end up with all its weights in memory, and twice.
  void spill_weight(const Layer& layer, Place call) {
    release_pages_of(layer.weight);
    uint64_t model_bytes = 0;
    for (const Layer& each : layers_) model_bytes += each.weight.nbytes();
    if (model_bytes < kLargeModelBytes) return;
    const ir::Id weight = call_at(module_, call).operand(layer.weight_position);
    std::optional<Tensor>& stored = module_.methods[call.method][weight].constant;
    stored = spilled(stored.value());
  }

  void apply(const ChannelGroup& group, const std::vector<double>& scale) {
    const std::vector<double> factors = reciprocals_of(scale);
    for (const Layer* layer : group.producers) {
      const bool is_scaled = weights_at(layer->calls[0]).scale_results(factors, {});
      spill_weight(*layer, layer->calls[0]);
      check_invariant(is_scaled, "the bias of {} overflows", layer->name);
      ir::mark_rescaled(call_at(module_, layer->calls[0]));
    }
    for (ir::Op* op : group.passed) ir::mark_rescaled(*op);
    if (group.norm != nullptr) scale_norm(function_of(*group.consumers[0]), *group.norm, factors);
    for (const Layer* layer : group.consumers) {
      std::map<size_t, const ir::Op*> firsts;  // By method. The other calls share their weight.
      for (const Place call : layer->calls) {
        ir::Function& function = module_.methods[call.method];
        ir::Op& op = call_at(module_, call);
        const auto [first, is_first] = firsts.try_emplace(call.method, &op);
        if (is_first) {
          weights_at(call).scale_inputs(scale, {});
          spill_weight(*layer, call);
        }
        std::vector<ir::Argument> arguments = first->second->arguments;
        arguments[0] = group.needs_multiplication()
                           ? insert_product(function, op, op, op.operand(0), factors)
                           : op.operand(0);
        function.set_arguments(op, std::move(arguments));
      }
    }
  }

  // Whether it is a static linear layer whose result goes anywhere but into an activation function.
  bool has_free_result(const Layer& layer) const {
    if (layer.kind != Layer::Kind::Linear || scheme_of(&layer) != Scheme::Int8) return false;
    const ir::Function& function = function_of(layer);
    const ir::Op* user = function.only_user(layer.calls[0].id);
    return user == nullptr || user->op == nullptr || !user->op->traits.is(Family::Elementwise) ||
           (user->arguments.size() > 1 && function.tensor_type(user->arguments[1]) != nullptr);
  }

  // A multiplication after the layer undoes the factors. It counts as a consumer with weights of 1.
  void rescale_result(const Layer& layer, const ChannelStatistics& statistics) {
    if (!statistics.is_reliable()) return;
    const int64_t channels = layer.weight.sizes[0];
    const Tensor ones = ir::vector_of(std::vector<double>(channels, 1)).reshaped({channels, 1});
    const Consumer identity{ones, channels, Scheme::Int8, &statistics};
    const ChannelFactors factors = choose_factors({&identity, 1}, {}, evaluator_.workspace());
    const Place call = layer.calls[0];
    const bool is_worthwhile = factors.gain_db >= kGainWorthPartingInt8Calls;
    if (!is_worthwhile || !weights_at(call).scale_results(reciprocals_of(factors.scale), {}))
      return;
    ir::Function& function = function_of(layer);
    ir::Op& op = call_at(module_, call);
    const std::vector<ir::Op*> users = function[call.id].users;
    const ir::Id restored =
        insert_product(function, *std::next(op.position), op, call.id, factors.scale);
    ir::mark_rescaled(op);
    for (ir::Op* user : users) function.replace_operand(*user, call.id, restored);
  }

  compiler::Draft& draft_;
  ir::Module& module_;
  std::span<const Layer> layers_;
  const Plan& plan_;
  Evaluator& evaluator_;
  std::vector<ChannelGroup> groups_;
  std::map<Place, ChannelStatistics> statistics_;  // By value.
  std::map<const Layer*, ChannelStatistics> results_;
  std::multimap<Place, Watched> readings_;  // By the call at which each is seen.
};

}  // namespace

void equalize(compiler::Draft& draft, std::span<const Layer> layers, const Plan& plan,
              std::span<const SampleCall> samples, Evaluator& evaluator) {
  Equalizer equalizer(draft, layers, plan, evaluator);
  equalizer.observe(samples);
  equalizer.rescale();
  // Layers that read the same value each got their own multiplication.
  for (ir::Function& function : draft.module.methods) {
    ir::merge_duplicates(function);
    function.erase_removed();
  }
}

}  // namespace etlens::quantizer
