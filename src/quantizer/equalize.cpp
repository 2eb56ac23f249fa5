#include <etlens/core/progress.h>
#include <etlens/passes/layer_weights.h>
#include <etlens/passes/passes.h>
#include <etlens/quantizer/channel_factors.h>
#include <etlens/quantizer/channel_groups.h>
#include <etlens/quantizer/equalize.h>
#include <etlens/quantizer/knob.h>

namespace etlens::quantizer {
namespace {

// In decibels of a layer's own noise.
constexpr double kGainWorthRescaling = 0.25;
constexpr double kGainWorthAMultiplication = 1;
constexpr double kGainWorthPartingInt8Calls = 3;

// `value * factor + addend`, with a number for each channel. Either may be empty.
struct Affine {
  std::vector<double> factor;
  std::vector<double> addend;
};

// Returns what the norm could not take.
Affine fold_into_norm(ir::Function& function, ir::Op& norm, const Affine& change) {
  std::vector<ir::Argument> arguments = norm.arguments;
  const auto rewrite = [&](size_t position, std::span<const double> addend) {
    const Tensor* stored = function.constant(arguments[position]);
    std::vector<double> numbers =
        stored != nullptr ? stored->to_doubles() : std::vector<double>(change.factor.size());
    for (size_t c = 0; c < numbers.size(); ++c)
      numbers[c] = numbers[c] * change.factor[c] + (addend.empty() ? 0 : addend[c]);
    arguments[position] = function.add_constant(
        ir::vector_of(numbers), "smoothing",
        stored != nullptr ? function[norm.operand(position)].weight_path : "");
  };
  const bool is_product = norm.is("aten::mul.out");
  if (is_product) {
    rewrite(function.constant(arguments[0]) != nullptr ? 0 : 1, {});
  } else {
    rewrite(2, {});
    if (!arguments[3].is_none() || !change.addend.empty()) rewrite(3, change.addend);
  }
  function.set_arguments(norm, std::move(arguments));
  ir::mark_rescaled(norm);
  return is_product ? Affine{{}, change.addend} : Affine();
}

Affine inverse_of(const ChannelFactors& factors) {
  Affine change;
  for (size_t c = 0; c < factors.scale.size(); ++c) {
    change.factor.push_back(1 / factors.scale[c]);
    if (!factors.shift.empty()) change.addend.push_back(-factors.shift[c] / factors.scale[c]);
  }
  return change;
}

// The new calls count as steps of `layer`.
ir::Id insert_change(ir::Function& function, ir::Op& before, const ir::Op& layer, ir::Id value,
                     const Affine& change) {
  const auto append = [&](std::string_view name, std::span<const double> numbers,
                          ir::Argument::List rest) {
    if (numbers.empty()) return;
    rest.insert(rest.begin(), {value, function.add_constant(ir::vector_of(numbers), "smoothing")});
    value = function.add_value(function.type(value), function[layer.result()].name + "_smoothed");
    ir::Op& added = function.insert(before, name, std::move(rest), {value});
    added.origin = layer.origin;
    ir::mark_rescaled(added);
  };
  append("aten::mul.out", change.factor, {});
  append("aten::add.out", change.addend, {1});
  return value;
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
    for (const ChannelGroup& group : groups_)
      producers.insert(group.producers.begin(), group.producers.end());
    for (const Layer& layer : layers) {
      if (!producers.contains(&layer) && has_free_result(layer) && knob("RESULTS", 1))
        results_[&layer].may_shift = true;
    }
  }

  void observe(std::span<const SampleCall> samples) {
    constexpr double kEnoughWork = 1e11;
    constexpr size_t kFewestSamples = 4;  // Of each method.
    std::multimap<Place, std::pair<ChannelGroup::Reading, ChannelStatistics*>>
        readings;  // By call.
    std::set<Place> values;
    const auto watch = [&](const ChannelGroup::Reading& reading, ChannelStatistics& statistics) {
      if (values.insert({reading.call.method, reading.value}).second) {
        readings.emplace(reading.call, std::pair(reading, &statistics));
      }
    };
    for (const ChannelGroup& group : groups_) {
      for (const Layer* layer : group.consumers) {
        if (!is_integer(scheme_of(layer))) continue;
        ChannelStatistics& input = statistics_of(*layer);
        input.has_range_per_row =
            layer->kind == Layer::Kind::Linear && scheme_of(layer) != Scheme::Int8;
        input.may_shift = group.producers.empty();
        for (const Place call : layer->calls) watch(input_of(*layer, call), input);
      }
      for (const ChannelGroup::Reading& summand : rounded_summands(group))
        watch(summand, statistics_of(summand));
    }
    for (auto& [layer, statistics] : results_) {
      const Place call = layer->calls[0];
      readings.emplace(
          call,
          std::pair(ChannelGroup::Reading{call, call.id, input_of(*layer, call).dim}, &statistics));
    }
    if (readings.empty()) return;
    FloatModel model(draft_, evaluator_);
    Phase phase("measuring channels", samples.size());
    for (size_t i = 0; i < samples.size(); ++i, phase.advance()) {
      if (model.work() > kEnoughWork && i >= kFewestSamples * module_.methods.size()) break;
      model.run(samples[i], [&](const SeenCall& call) {
        for (auto [entry, end] = readings.equal_range(call.place); entry != end; ++entry) {
          const auto& [reading, statistics] = entry->second;
          statistics->add(call.tensor(reading.value), reading.dim, evaluator_.workspace());
        }
      });
    }
  }

  void rescale() {
    Phase phase("equalizing channels", groups_.size());
    for (const ChannelGroup& group : groups_) {
      const std::optional<ChannelFactors> factors = factors_for(group);
      if (factors && factors->gain_db >= least_gain_db(group)) apply(group, *factors);
      if (factors && knob("SHOW", 0))
        std::fprintf(stderr, "%s +%zu closed %zu gain %.1f shift %d\n",
                     group.consumers[0]->name.c_str(), group.consumers.size(),
                     group.producers.size(), factors->gain_db, !factors->shift.empty());
      phase.advance();
    }
    for (const auto& [layer, statistics] : results_) rescale_result(*layer, statistics);
  }

 private:
  // Whether it is a static linear layer whose result goes anywhere but into an activation function.
  bool has_free_result(const Layer& layer) const {
    if (layer.kind != Layer::Kind::Linear || scheme_of(&layer) != Scheme::Int8) return false;
    const ir::Function& function = module_.methods[layer.calls[0].method];
    const ir::Op* user = function.only_user(layer.calls[0].id);
    return user == nullptr || user->op == nullptr || !user->op->traits.is(Family::Elementwise) ||
           (user->arguments.size() > 1 && function.tensor_type(user->arguments[1]) != nullptr);
  }

  // A multiplication after the layer undoes the factors. It counts as a consumer with weights of 1.
  void rescale_result(const Layer& layer, const ChannelStatistics& statistics) {
    if (statistics.ranges.is_empty()) return;
    const int64_t channels = layer.weight.sizes[0];
    const Consumer identity{ir::vector_of(std::vector<double>(channels, 1)).reshaped({channels, 1}),
                            channels, Scheme::Int8, &statistics};
    const ChannelFactors factors = choose_factors({&identity, 1}, {}, evaluator_.workspace());
    const Affine change = inverse_of(factors);
    const Place call = layer.calls[0];
    if (!(factors.gain_db >= kGainWorthPartingInt8Calls) ||
        !weights_at(call).scale_results(change.factor, change.addend))
      return;
    ir::Function& function = module_.methods[call.method];
    ir::Op& op = call_at(module_, call);
    const std::vector<ir::Op*> users = function[call.id].users;
    const ir::Id restored = insert_change(function, *std::next(op.position), op, call.id,
                                          {factors.scale, factors.shift});
    ir::mark_rescaled(op);
    for (ir::Op* user : users) function.replace_operand(*user, call.id, restored);
  }

  ChannelGroup::Reading input_of(const Layer& layer, Place call) const {
    const ir::Id input = call_at(module_, call).operand(0);
    return {call, input, layer.channel_dim(module_.methods[call.method].type(input).rank())};
  }

  ChannelStatistics& statistics_of(const ChannelGroup::Reading& reading) {
    return statistics_[{reading.call.method, reading.value}];
  }

  // Over all its calls.
  ChannelStatistics& statistics_of(const Layer& layer) {
    return statistics_of(input_of(layer, layer.calls[0]));
  }

  Scheme scheme_of(const Layer* layer) const { return plan_[layer - layers_.data()]; }

  ir::LayerWeights weights_at(Place call) const {
    return ir::LayerWeights::of(module_.methods[call.method], call_at(module_, call)).value();
  }

  std::span<const ChannelGroup::Reading> rounded_summands(const ChannelGroup& group) const {
    const auto is_static = [&](const Layer* layer) { return scheme_of(layer) == Scheme::Int8; };
    return std::span(group.summands)
        .first(std::ranges::any_of(group.consumers, is_static) ? group.summands.size() : 0);
  }

  std::optional<ChannelFactors> factors_for(const ChannelGroup& group) {
    std::vector<Consumer> consumers;
    for (const Layer* layer : group.consumers) {
      if (!is_integer(scheme_of(layer)) || statistics_of(*layer).ranges.is_empty()) continue;
      consumers.push_back({weights_at(layer->calls[0]).weight(), layer->groups, scheme_of(layer),
                           &statistics_of(*layer)});
    }
    if (consumers.empty()) return std::nullopt;
    std::vector<const ChannelStatistics*> others;
    for (const ChannelGroup::Reading& summand : rounded_summands(group)) {
      if (!statistics_of(summand).ranges.is_empty()) others.push_back(&statistics_of(summand));
    }
    return choose_factors(consumers, others, evaluator_.workspace());
  }

  double least_gain_db(const ChannelGroup& group) const {
    if (!group.producers.empty() || group.norm != nullptr) return kGainWorthRescaling;
    return scheme_of(group.consumers[0]) == Scheme::Int8 ? kGainWorthPartingInt8Calls
                                                         : kGainWorthAMultiplication;
  }

  void apply(const ChannelGroup& group, const ChannelFactors& factors) {
    Affine change = inverse_of(factors);
    for (const Layer* layer : group.producers) {
      const bool is_scaled = weights_at(layer->calls[0]).scale_results(change.factor, {});
      require(is_scaled, "the bias of {} is out of the range of float32", layer->name);
      ir::mark_rescaled(call_at(module_, layer->calls[0]));
    }
    if (!group.producers.empty()) change = {};
    for (ir::Op* op : group.passed) ir::mark_rescaled(*op);
    if (group.norm != nullptr) {
      change =
          fold_into_norm(module_.methods[group.consumers[0]->calls[0].method], *group.norm, change);
    }
    for (const Layer* layer : group.consumers) {
      std::map<size_t, const ir::Op*> firsts;  // By method. The other calls share their weight.
      for (const Place call : layer->calls) {
        ir::Function& function = module_.methods[call.method];
        ir::Op& op = call_at(module_, call);
        const auto [first, is_first] = firsts.try_emplace(call.method, &op);
        if (is_first) weights_at(call).scale_inputs(factors.scale, factors.shift);
        std::vector<ir::Argument> arguments = first->second->arguments;
        arguments[0] = insert_change(function, op, op, op.operand(0), change);
        function.set_arguments(op, std::move(arguments));
      }
    }
  }

  compiler::Draft& draft_;
  ir::Module& module_;
  std::span<const Layer> layers_;
  const Plan& plan_;
  Evaluator& evaluator_;
  std::vector<ChannelGroup> groups_;
  std::map<Place, ChannelStatistics> statistics_;  // By value.
  std::map<const Layer*, ChannelStatistics>
      results_;  // Of the layers that `has_free_result` picks.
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
