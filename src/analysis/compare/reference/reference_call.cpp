#include <cmath>
#include <filesystem>

#include <etlens/analysis/compare/calls/input_matching.h>
#include <etlens/analysis/compare/calls/input_sets.h>
#include <etlens/analysis/compare/reference/evaluated_model.h>
#include <etlens/analysis/compare/reference/reference_call.h>

namespace etlens::comparing {
namespace {

// The nth call of a method goes with the other trace's nth call of it.
class OtherTrace final : public ReferenceSource {
 public:
  OtherTrace(const CompareSources& sources, ToleranceChecker& checker)
      : build_(*sources.reference, sources, checker) {}

  std::unique_ptr<ReferenceCall> open(const Call& subject, std::string& why_not) override {
    const std::string& file = build_.build().trace->file.name;
    std::vector<Call>& calls = build_.calls();
    size_t& index = next_call_[subject.method];
    const std::string& name = subject.method->graph->name();
    while (index < calls.size() && calls[index].method->graph->name() != name) ++index;
    if (index == calls.size()) {
      why_not = format("{} has fewer calls, so the others were compared with the record.", file);
      return nullptr;
    }
    Call& call = calls[index];
    // The inputs that one trace logged may well be those that the other ran on.
    if (subject.inputs) add_stored_inputs(*call.method, *subject.inputs);
    call.inputs = match_inputs(build_, index++).inputs;
    const Graph& graph = call.method->graph->exported().graph;
    const bool has_same_inputs =
        call.inputs && subject.inputs && same_inputs(call.inputs->inputs, subject.inputs->inputs);
    return std::make_unique<ReferenceCall>(
        ReferenceCall::Info{file, &graph, &call.method->weights, has_same_inputs},
        build_.open(call), pairs_of(subject.method->graph->exported().graph, graph));
  }

  void share_inputs(MethodContext& method) override {
    for (const Call& call : build_.calls()) {
      if (call.inputs) add_stored_inputs(method, *call.inputs);
    }
  }

 private:
  static void add_stored_inputs(MethodContext& method, const InputSet& set) {
    const auto is_same = [&](const InputSet& known) {
      return same_inputs(known.inputs, set.inputs);
    };
    if (std::ranges::any_of(method.stored_inputs, is_same)) return;
    if (std::optional<InputSet> suited = suit_to(method.graph->exported(), set).set) {
      suited->name = "the other trace";
      suited->position.reset();
      method.stored_inputs.push_back(std::move(*suited));
    }
  }

  BuildCalls build_;
  std::map<const MethodContext*, size_t> next_call_;
};

class ExportedModel final : public ReferenceSource {
 public:
  ExportedModel(Model model, const Record& record, ToleranceChecker& checker)
      : model_(functionalized(std::move(model), *checker.options().operators)), checker_(checker) {
    find_methods(record);
    for (const std::string& method : methods_) {
      model_ = with_logits_like(std::move(model_),
                                *record.shared_graph(record.find_method(method)->graph_name));
    }
  }

  std::unique_ptr<ReferenceCall> open(const Call& subject, std::string& why_not) override {
    const std::string& file = model_.file_name;
    const std::string& method = subject.method->graph->name();
    if (!methods_.contains(method)) {
      why_not = format("{} is not the export of {}, so it was not used for that.", file, method);
      return nullptr;
    }
    MethodState& state = states_[method];
    if (subject.follows_load) state = {};
    state.is_uncertain |= subject.follows_gap || subject.follows_other_method || !subject.inputs;
    if (!subject.inputs) {
      why_not =
          format("{} cannot be run without the inputs of the call. Pass them with --inputs.", file);
      return nullptr;
    }
    const SuitedSet suited = suit_to(model_.exported, *subject.inputs);
    if (!suited.set) {
      why_not =
          format("{} takes other inputs than {} ({}). Pass the .pt2 that the record was made from.",
                 file, method, suited.problem);
      return nullptr;
    }
    const Replay::Setup setup{&model_.exported, &model_.weights, &subject.method->shared_buffers,
                              &suited.set->inputs, &state};
    const Graph& graph = model_.exported.graph;
    return std::make_unique<ReferenceCall>(
        ReferenceCall::Info{file, &graph, &model_.weights, true},
        std::make_unique<Replay>(setup, checker_),
        pairs_of(subject.method->graph->exported().graph, graph));
  }

  const Model* model() const override { return &model_; }

 private:
  // A .pt2 does not say which method it is. Its file name may, or else the share of paired nodes.
  void find_methods(const Record& record) {
    const std::string stem = std::filesystem::path(model_.file_name).stem().string();
    std::pair<bool, double> best;
    for (const Record::MethodEntry& method : record.methods()) {
      const Graph& graph = record.shared_graph(method.graph_name)->graph;
      const size_t paired = pairs_of(graph, model_.exported.graph).size();
      const size_t nodes = 1 + graph.nodes.size() + model_.exported.graph.nodes.size();
      const std::pair likeness(method.name == stem,
                               static_cast<double>(paired) / static_cast<double>(nodes));
      if (likeness > best) methods_.clear();
      if (likeness >= best) methods_.insert(method.name);
      best = std::max(best, likeness);
    }
  }

  Model model_;
  ToleranceChecker& checker_;
  std::set<std::string> methods_;  // Those that it may be the export of.
  std::map<std::string, MethodState> states_;
};

}  // namespace

std::unique_ptr<ReferenceSource> ReferenceSource::of(const CompareSources& sources,
                                                     ToleranceChecker& checker) {
  if (sources.reference) return std::make_unique<OtherTrace>(sources, checker);
  if (sources.exported == nullptr) return nullptr;
  return std::make_unique<ExportedModel>(*sources.exported, *sources.subject.record, checker);
}

const ValuePairs& ReferenceSource::pairs_of(const Graph& ours, const Graph& theirs) {
  const auto [entry, is_new] = pairs_.try_emplace({&ours, &theirs});
  if (is_new) entry->second = pair_values(ours, theirs);
  return entry->second;
}

ReferenceCall::ReferenceCall(Info info, std::unique_ptr<Replay> replay, const ValuePairs& pairs)
    : info_(std::move(info)),
      replay_(std::move(replay)),
      pairs_(pairs),
      predictor_(replay_->operators()) {
  for (const auto& [ours, theirs] : pairs) waiting_.try_emplace(theirs);
}

bool ReferenceCall::advance() {
  const CheckedStep* checked = replay_->next();
  if (checked == nullptr) return false;
  if (checked->output) return true;
  Step& step = *checked->step;
  if (auto note = predictor_.propagate(step)) omissions_.push_back(std::move(*note));
  if (!checked->evaluation_error.empty() && !step.results[0].is_known()) {
    omissions_.push_back(format(
        "{} of {} could not be evaluated, so what follows it was not compared with that file: {}.",
        step.node().op, info_.name, checked->evaluation_error));
    has_failed_ |= !step.traits.is_unrepeatable;
  }
  const auto queue = waiting_.find(&step.node());
  if (queue == waiting_.end()) return true;
  std::vector<ReferenceResult>& results = queue->second.emplace_back();
  for (size_t i = 0; i < step.results.size(); ++i) {
    const TrackedValue& result = step.results[i];
    results.push_back({.is_wrong = checked->checks[i].outcome == Check::Outcome::Differs,
                       .noise = noise_level_of(result)});
    if (result.tensor() != nullptr && !result.is_uncertain)
      results.back().tensor = *result.tensor();
  }
  return true;
}

std::vector<ReferenceResult> ReferenceCall::results_for(const Node& ours) {
  const auto pair = pairs_.find(&ours);
  if (pair == pairs_.end()) return {};
  auto& queue = waiting_.at(pair->second);
  while (queue.empty()) {
    if (!advance()) return {};
  }
  std::vector<ReferenceResult> results = std::move(queue.front());
  queue.pop_front();
  return results;
}

const std::vector<TrackedValue>& ReferenceCall::finish() {
  waiting_.clear();
  while (advance()) {
  }
  return replay_->outputs();
}

std::optional<Cause> ReferenceCall::differing_weight(const Step& step) const {
  for (const TrackedValue* operand : step.operands) {
    if (!operand->is_constant || !operand->is_known()) continue;
    for (const Derivation* source : steps_of(*operand->derivation)) {
      const auto* ours = std::get_if<Tensor>(&source->value);
      const auto theirs = info_.weights->find(source->name);
      if (ours == nullptr || theirs == info_.weights->end() || !theirs->second.has_data() ||
          theirs->second.dtype != ours->dtype || same_bits(theirs->second, *ours)) {
        continue;
      }
      return Cause{Cause::Kind::Weight,
                   format("The weight {} is not the same in {}. Export both from one checkpoint.",
                          source->name, info_.name),
                   source->name};
    }
  }
  return std::nullopt;
}

Divergence ReferenceCall::describe_drift(const Step& step, const TrackedValue& result,
                                         const ToleranceChecker& checker) const {
  const auto& expected = std::get<Tensor>(result.propagated.reference.value());
  const Tensor& actual = *result.tensor();
  Divergence drift = checker.against(expected, actual).described(expected, actual);
  drift.message = format("it parts from {} here, with a signal-to-noise ratio of {:.1f} dB",
                         info_.name, deviation_between(expected, actual).snr_db);
  drift.cause = differing_weight(step);
  const double noise = noise_level_of(result).mse;
  if (noise == 0) return drift;
  drift.message += format(", where its scales predict {:.1f}",
                          20 * std::log10(typical_magnitude(expected) / std::sqrt(noise)));
  if (const auto& weight = result.propagated.noise->weight; weight && !drift.cause) {
    drift.cause = {
        Cause::Kind::Weight,
        format("The quantized weight {} is further from the weight in {} than its scales "
               "explain. Check its scales and its integers, and that both models come from "
               "one checkpoint.",
               weight->name, info_.name),
        weight->name};
  }
  return drift;
}

}  // namespace etlens::comparing
