#include <cmath>

#include <etlens/analysis/compare/causes/changed_weights.h>
#include <etlens/analysis/compare/causes/stored_constants.h>
#include <etlens/analysis/compare/replay/logged_values.h>
#include <etlens/analysis/compare/replay/replay.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/compare/values/nearest_layout.h>
#include <etlens/core/element_reader.h>
#include <etlens/core/progress.h>
#include <etlens/core/spill.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/views.h>

namespace etlens::comparing {
namespace {

/// The values that follow from weights without a kernel call, by name. They are computed on demand.
using Constants = std::unordered_map<std::string_view, std::shared_ptr<const Derivation>>;

// A node's constant operand, as the record has it.
struct WantedConstant {
  size_t operand = 0;
  TrackedValue tracked;
  std::string name;
  bool is_folded = false;
  bool is_part = false;  // The levels or the scales from which the operand is dequantized.
};

// A batch norm, as `gain * x + shift` for each channel.
struct ChannelMap {
  std::vector<double> gains;
  std::vector<double> shifts;
  std::string names;  // Of its weights.
  double largest_term = 0;
  double rounding = 0;
};

Tensor float_tensor(const std::vector<double>& elements, const Dims& sizes) {
  Tensor tensor = Tensor::zeros(DType::Float32, sizes);
  for (int64_t i = 0; i < tensor.numel(); ++i) store(tensor, i, elements[i]);
  return tensor;
}

void release(const Tensor& tensor) { release_pages_of(tensor); }

// Nothing if it cannot stand for `wanted`.
std::optional<Tensor> laid_out_like(const StoredConstant& stored, const Tensor& wanted) {
  Tensor tensor = stored.tensor;
  const bool are_floats = is_floating(tensor.dtype) && is_floating(wanted.dtype);
  if (tensor.dtype != wanted.dtype && !are_floats) return std::nullopt;
  if (const auto order = stored.may_be_permuted ? nearest_order(tensor, wanted) : std::nullopt) {
    tensor = permuted(tensor, *order);
  }
  if (without_ones(tensor.sizes) != without_ones(wanted.sizes)) return std::nullopt;
  return tensor.reshaped(wanted.sizes);
}

// Zeros are equal whatever was folded into them.
bool is_mostly_equal(const Mismatch& mismatch, const Tensor& wanted) {
  int64_t telling = 0;
  for_each_element(wanted, [&](double x, int64_t) { telling += x != 0 && x != 1 ? 1 : 0; });
  return mismatch.count * 4 < telling;
}

class WeightChecker {
 public:
  WeightChecker(const Build& build, const Method& method, const MethodGraph& graph,
                ToleranceChecker& checker)
      : checker_(checker), sites_(graph, outline_of(method)), stored_(build, method, graph) {
    result_.notes = stored_.notes();
  }

  WeightCheck run(const Graph& graph, Constants constants) && {
    check_graph(graph, std::move(constants));
    return std::move(result_);
  }

 private:
  void check_graph(const Graph& graph, Constants constants) {
    for (const Node& node : graph.nodes) add_if_constant({&node, &graph}, constants);
    for (const Node& node : graph.nodes) {
      for (const Graph* body : node.bodies()) check_graph(*body, seen_by(*body, node, constants));
      const NodeSite* site = sites_.site_of(&node);
      try {
        if (site != nullptr) check_node(node, *site, constants);
      } catch (const Error& error) {
        result_.notes.push_back(
            format("Some weights were not held against the record's: {}.", error.cause()));
      }
    }
  }

  void add_if_constant(const PlacedNode& placed, Constants& constants) const {
    constexpr size_t kDeepest = 64;
    const Node& node = *placed.node;
    const NodeSite* site = sites_.site_of(&node);
    const bool has_kernel = site != nullptr && site->kind != NodeSite::Kind::Delegate;
    const NodeTraits traits(node, *checker_.options().operators);
    if (has_kernel || !node.bodies().empty() || traits.is_unrepeatable) return;
    Derivation derivation{.kind = Derivation::Kind::Computed, .placed = placed, .traits = traits};
    for (const std::string_view name : operand_names(node)) {
      const auto operand = constants.find(name);
      if (operand == constants.end() || operand->second->depth == kDeepest ||
          operand->second->kind == Derivation::Kind::InitialState) {
        return;
      }
      derivation.operands.push_back(operand->second);
      derivation.depth = std::max(derivation.depth, operand->second->depth + 1);
    }
    for (const std::string_view name : value_names(node.outputs)) {
      constants[name] = std::make_shared<const Derivation>(derivation);
      ++derivation.index;
    }
  }

  // The constants that a body sees: those around it that it does not shadow, and those passed to
  // it. In a cond and in each kind of loop, the node's last argument lists the body's last inputs.
  static Constants seen_by(const Graph& body, const Node& node, const Constants& outer) {
    Constants inner = outer;
    for (const std::string_view name : value_names(body.inputs)) inner.erase(name);
    for (const Node& each : body.nodes) {
      for (const std::string_view name : value_names(each.outputs)) inner.erase(name);
    }
    const auto* passed = node.inputs.back().argument.get_if<Argument::List>();
    if (passed == nullptr) return inner;
    for (size_t i = 1; i <= std::min(passed->size(), body.inputs.size()); ++i) {
      const auto* from = (*passed)[passed->size() - i].get_if<ValueName>();
      const auto* to = body.inputs[body.inputs.size() - i].get_if<ValueName>();
      if (from != nullptr && to != nullptr && outer.contains(from->name)) {
        inner[to->name] = outer.at(from->name);
      }
    }
    return inner;
  }

  void check_node(const Node& node, const NodeSite& site, const Constants& constants) {
    const std::vector<std::string_view> names = operand_names(node);
    const auto is_constant = [&](std::string_view name) { return constants.contains(name); };
    if (std::ranges::none_of(names, is_constant)) return;
    const std::vector<StoredConstant> stored = stored_.read_by(node, site);
    if (stored.empty()) return;
    std::vector<WantedConstant> wanted;
    for (size_t i = 0; i < names.size(); ++i) {
      if (!is_constant(names[i])) continue;
      const TrackedValue tracked = evaluated(constants.at(names[i]));
      if (tracked.tensor() != nullptr) wanted.push_back({i, tracked, tracked.weight_names()});
      // Such a payload stores the levels and the scales, and not their product.
      const Derivation* last = tracked.derivation.get();
      while (!last->operands.empty() && last->traits.only_moves_data())
        last = last->operands[0].get();
      if (!stored.back().is_inferred || last->operands.empty() ||
          !last->traits.is(Family::Dequantize))
        continue;
      for (const auto& part : last->operands) {
        const TrackedValue own = evaluated(part);
        if (own.tensor() != nullptr)
          wanted.push_back(
              {i, own, part->name.empty() ? tracked.weight_names() : part->name, false, true});
      }
    }
    const auto filter =
        std::ranges::find_if(stored, [](const auto& each) { return each.channels.has_value(); });
    std::optional<ChangedWeight> changed = first_change(wanted, stored);
    if (changed && filter != stored.end()) {
      changed = first_change(folded(wanted, *filter, constants), stored);
    }
    if (changed) {
      changed->reader = &node;
      changed->site = site;
      result_.changed.push_back(std::move(*changed));
    }
    for (const WantedConstant& each : wanted) release(*each.tracked.tensor());
    for (const StoredConstant& each : stored) release(each.tensor);
  }

  TrackedValue evaluated(const std::shared_ptr<const Derivation>& derivation) const {
    TrackedValue tracked{derivation, recompute(*derivation, checker_.evaluator())};
    for (const Derivation* step : steps_of(*derivation)) {
      if (step->kind != Derivation::Kind::Computed || tracked.tensor() == nullptr) continue;
      tracked.relative_error =
          std::hypot(tracked.relative_error, rounding_of(*step, {}, *tracked.tensor(), 0));
    }
    return tracked;
  }

  ChannelMap channel_map_of(const Node& norm, size_t channels, const Constants& constants) const {
    ChannelMap map;
    std::vector<std::string> names;
    const auto argument = [&](std::string_view name, double otherwise) {
      const Argument* given = norm.find_input(name);
      const auto* value = given != nullptr ? given->get_if<ValueName>() : nullptr;
      if (value == nullptr) return std::vector<double>(channels, otherwise);
      const TrackedValue tracked =
          constants.contains(value->name) ? evaluated(constants.at(value->name)) : TrackedValue();
      require(tracked.tensor() != nullptr && std::cmp_equal(tracked.tensor()->numel(), channels),
              "the {} of {} is unknown", name, norm.name);
      names.push_back(tracked.weight_names());
      map.rounding = std::max(map.rounding, kFoldingEpsilons * epsilon_of(tracked.tensor()->dtype));
      return tracked.tensor()->to_doubles();
    };
    map.gains = argument("weight", 1);
    map.shifts = argument("bias", 0);
    const std::vector<double> means = argument("running_mean", 0);
    const std::vector<double> variances = argument("running_var", 1);
    for (size_t i = 0; i < channels; ++i) {
      map.gains[i] /= std::sqrt(variances[i] + number_argument(norm, "eps").value_or(0));
      map.largest_term = std::max(map.largest_term, std::abs(means[i] * map.gains[i]));
      map.shifts[i] -= means[i] * map.gains[i];
    }
    map.names = join(names);
    return map;
  }

  // The filter and the bias of a layer that includes a batch norm.
  std::vector<WantedConstant> folded(const std::vector<WantedConstant>& operands,
                                     const StoredConstant& stored,
                                     const Constants& constants) const {
    const std::vector<double> channels = stored.channels.value().to_doubles();
    if (channels.empty()) return {};
    const auto count = static_cast<size_t>(std::ranges::max(channels)) + 1;
    const ChannelMap map = channel_map_of(*stored.norm, count, constants);
    WantedConstant filter{.name = map.names, .is_folded = true};
    WantedConstant bias = filter;
    std::vector<double> weights(channels.size(), 1);
    std::vector<double> biases(count, 0);
    for (const WantedConstant& operand : operands) {
      const Tensor& tensor = *operand.tracked.tensor();
      const bool is_bias = tensor.rank() == 1;
      std::vector<double>& elements = is_bias ? biases : weights;
      if (std::cmp_not_equal(tensor.numel(), elements.size())) return {};
      elements = tensor.to_doubles();
      (is_bias ? bias : filter).name = operand.name;
    }
    for (size_t i = 0; i < weights.size(); ++i) {
      weights[i] *= map.gains[static_cast<size_t>(channels[i])];
    }
    for (size_t i = 0; i < count; ++i) biases[i] = biases[i] * map.gains[i] + map.shifts[i];
    filter.tracked = TrackedValue::literal(float_tensor(weights, stored.tensor.sizes));
    bias.tracked = TrackedValue::literal(float_tensor(biases, {std::ssize(biases)}));
    filter.tracked.relative_error = bias.tracked.relative_error = map.rounding;
    bias.tracked.quantization_step = map.rounding * map.largest_term;
    return {filter, bias};
  }

  // With `stored` in the wanted layout. Nothing if it does not have the wanted type.
  std::optional<std::pair<Mismatch, Tensor>> mismatch_of(const WantedConstant& wanted,
                                                         const StoredConstant& stored) const {
    using Role = StoredConstant::Role;
    if ((stored.role == Role::State) != wanted.tracked.is(Derivation::Kind::InitialState))
      return {};
    const Tensor& tensor = *wanted.tracked.tensor();
    const std::optional<Tensor> candidate = laid_out_like(stored, tensor);
    if (!candidate) return {};
    TrackedValue tracked = wanted.tracked;
    tracked.relative_error = std::max(tracked.relative_error, stored.rounding);
    if (candidate->dtype != tensor.dtype)
      tracked.relative_error = std::max(tracked.relative_error, epsilon_of(candidate->dtype));
    // Only a bias or a folded filter is quantized during lowering, after the record was taken.
    if (stored.role == Role::Bias || wanted.is_folded) tracked.quantization_step += stored.step;
    Mismatch mismatch = checker_(tracked, *candidate);
    if (stored.is_inferred && !is_mostly_equal(mismatch, tensor)) return {};
    return std::pair(std::move(mismatch), *candidate);
  }

  // The first operand that equals no stored constant, while an unmatched one has its type.
  std::optional<ChangedWeight> first_change(const std::vector<WantedConstant>& wanted,
                                            const std::vector<StoredConstant>& stored) const {
    std::vector<const WantedConstant*> unmatched;
    std::vector<bool> is_taken(stored.size());
    for (const WantedConstant& operand : wanted) {
      bool is_matched = false;
      for (size_t i = 0; i < stored.size() && !is_matched; ++i) {
        const auto found = mismatch_of(operand, stored[i]);
        is_matched = found && !found->first;
        if (is_matched) is_taken[i] = true;
      }
      if (!is_matched) unmatched.push_back(&operand);
    }
    for (const WantedConstant* operand : unmatched) {
      for (size_t i = 0; i < stored.size(); ++i) {
        const auto found = is_taken[i] ? std::nullopt : mismatch_of(*operand, stored[i]);
        if (found) return change_of(*operand, found->second, found->first);
      }
    }
    return std::nullopt;
  }

  static ChangedWeight change_of(const WantedConstant& wanted, const Tensor& in_program,
                                 const Mismatch& mismatch) {
    const std::string message = format(
        "The weight {} differs between the program and the record, in {} of {}: at {} it is "
        "{:.7g} in the program and {:.7g} in the record. Export both from the same checkpoint.{}",
        wanted.name, with_commas(mismatch.count), counted(in_program.numel(), "element"),
        to_string(mismatch.worst.index), mismatch.worst.actual, mismatch.worst.expected,
        wanted.is_folded ? " A batch norm is folded into it, which may be what differs." : "");
    return {
        .operand = wanted.operand,
        .in_program = wanted.is_folded || wanted.is_part ? std::nullopt : std::optional(in_program),
        .worst = mismatch.worst,
        .cause = {Cause::Kind::Weight, message, wanted.name}};
  }

  ToleranceChecker& checker_;
  NodeSites sites_;
  StoredConstants stored_;
  WeightCheck result_;
};

}  // namespace

WeightCheck check_weights(const Build& build, const Method& method, const MethodGraph& graph,
                          const TensorsByName& weights, ToleranceChecker& checker) {
  const Phase phase("comparing weights");
  const ExportedGraph& exported = graph.exported();
  const std::vector<TrackedValue> values =
      initial_values(exported, weights, exported.changed_buffers());
  Constants constants;
  for (size_t i = 0; i < values.size() && i < exported.graph.inputs.size(); ++i) {
    const auto* input = exported.graph.inputs[i].get_if<ValueName>();
    if (input != nullptr && values[i].is_known()) constants[input->name] = values[i].derivation;
  }
  return WeightChecker(build, method, graph, checker).run(exported.graph, std::move(constants));
}

}  // namespace etlens::comparing
