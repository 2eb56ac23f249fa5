#include <etlens/analysis/compare/parting_layer.h>
#include <etlens/analysis/compare/reference/evaluated_model.h>
#include <etlens/analysis/compare/reference/model_gap.h>
#include <etlens/analysis/compare/reference/value_pairs.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/core/progress.h>
#include <etlens/runtime/language_model.h>

namespace etlens::comparing {
namespace {

// The last token gets a call of its own, in which each value is that token's alone.
void observe_last_token(RunningModel& running, std::span<const int64_t> text,
                        const Observer& observe) {
  const ExportedGraph& exported = running.model().exported;
  std::vector<Dims> bounds;
  for (const Argument* input : exported.user_inputs())
    bounds.push_back(largest_sizes(*exported.graph.type_of(input->get_if<ValueName>()->name)));
  require(bounds.size() == 2 && bounds[0].size() == 2 && bounds[1].size() == 1 && bounds[0][1] > 0,
          "it does not take tokens and their positions");
  const int64_t last = std::ssize(text) - 1;
  const auto inputs_for = [&](int64_t start, int64_t count) {
    return inputs_of_step(text.subspan(start, count), start, bounds[1][0]);
  };
  for (int64_t start = 0; start < last; start += bounds[0][1])
    running.call(inputs_for(start, std::min(bounds[0][1], last - start)));
  running.call(inputs_for(last, 1), {&observe, 1});
}

}  // namespace

void find_parting_layer(Model subject, Model reference, std::span<const int64_t> text,
                        const CompareOptions& options, Parting& parting) {
  const Phase phase("finding the layer");
  RunningModel ours(std::move(subject), options);
  RunningModel theirs(std::move(reference), options);
  const ValuePairs pairs = pair_values(ours.model().exported.graph, theirs.model().exported.graph);
  std::unordered_map<const Node*, std::optional<Tensor>> expected;
  for (const auto& pair : pairs) expected[pair.second];
  // A weight or a cache may rightly have another layout in each graph.
  const auto is_activation = [](const EvaluatedNode& evaluated) {
    const auto* tensor =
        evaluated.results.empty() ? nullptr : std::get_if<Tensor>(evaluated.results.data());
    return tensor != nullptr && is_floating(tensor->dtype) &&
           !traits_of(evaluated.node.op).is(Family::Scatter, Family::Factory);
  };
  observe_last_token(theirs, text, [&](const EvaluatedNode& evaluated) {
    const auto entry = expected.find(&evaluated.node);
    if (entry != expected.end() && is_activation(evaluated))
      entry->second = std::get<Tensor>(evaluated.results[0]);
  });

  double lowest_db = kFloat32Db + kUsualExcessDb;
  observe_last_token(ours, text, [&](const EvaluatedNode& evaluated) {
    const Node& node = evaluated.node;
    const auto pair = pairs.find(&node);
    if (pair == pairs.end() || !is_activation(evaluated)) return;
    const std::optional<Tensor>& wanted = expected.at(pair->second);
    const auto& found = std::get<Tensor>(evaluated.results[0]);
    if (!wanted || wanted->sizes != found.sizes) return;
    const double snr_db = agreement_db(deviation_between(*wanted, found));
    if (lowest_db - snr_db > parting.snr_before_db - parting.snr_after_db) {
      parting.where = {.node = node.name,
                       .op = node.op,
                       .debug_handle = node.origin.debug_handle,
                       .module = std::string(node.origin.module()),
                       .source = node.origin.source()};
      parting.snr_before_db = lowest_db;
      parting.snr_after_db = snr_db;
    }
    lowest_db = std::min(lowest_db, snr_db);
  });
}

}  // namespace etlens::comparing
