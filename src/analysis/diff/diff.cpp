#include <algorithm>
#include <cmath>
#include <set>

#include <etlens/analysis/diff/budget.h>
#include <etlens/analysis/diff/diff.h>
#include <etlens/analysis/diff/graph_changes.h>
#include <etlens/analysis/diff/latency_diff.h>
#include <etlens/analysis/diff/weight_changes.h>
#include <etlens/analysis/inspect/run_values.h>
#include <etlens/api/compare_files.h>
#include <etlens/core/error.h>
#include <etlens/core/progress.h>
#include <etlens/delegates/registry.h>
#include <etlens/formats/bpte/bpte.h>
#include <etlens/trace/labels.h>

namespace etlens {
namespace {

// One of the two builds.
class DiffSide {
 public:
  DiffSide(const std::vector<FileSource>& sources, std::string_view label)
      : files_({sources}, CompareFiles::Needs::Anything), label_(label) {
    if (files_.sources().reference) {
      throw Error(format("the {} build has two traces", label), "Keep one in each folder");
    }
  }

  const Build& build() const { return files_.sources().subject; }

  bool logs_shapes() const {
    const auto has_shapes = [](const Run& run) { return !run.input_types.empty(); };
    return build().trace != nullptr && std::ranges::any_of(build().trace->runs, has_shapes);
  }

  // What its graph is drawn from. Each of these names operators in its own way.
  std::string_view graph_source() const {
    if (build().record != nullptr) return "a record";
    if (build().program != nullptr) return "a program";
    return build().trace != nullptr ? "a trace" : "an export";
  }

  ModelOverview overview(const DiffOptions& options, bool uses_record,
                         bool splits_by_shapes) const {
    const Phase phase(format("the {} build", label_));
    CompareSources sources = files_.sources();
    if (!uses_record) sources.subject.record = nullptr;
    std::optional<Trace> trace;
    if (build().trace != nullptr && build().trace->debug_buffer) {
      // With values, the overview would replay the whole call.
      sources.subject.trace = &trace.emplace(*build().trace);
      trace->debug_buffer.reset();
    }
    ModelOverview result = at_place(format("in the {} build", label_), [&] {
      return overview_of(sources, {.method = options.method,
                                   .source_unit = options.source_unit,
                                   .keeps_all_calls = true,
                                   .splits_by_shapes = splits_by_shapes,
                                   .maps_memory = false});
    });
    result.notes.insert(result.notes.begin(), files_.warnings().begin(), files_.warnings().end());
    for (std::string& note : result.notes) note = format("In the {} build: {}", label_, note);
    return result;
  }

  // A bundle's test cases are not shipped, so only its program counts.
  std::optional<uint64_t> file_bytes() const {
    if (build().program == nullptr) return std::nullopt;
    uint64_t bytes = 0;
    for (const InputFile& input : files_.used()) {
      if (input.kind == FileKind::Bundle) bytes += read_bpte(input.file).program.bytes.size();
      if (input.kind == FileKind::Program || input.kind == FileKind::Weights) {
        bytes += input.file.bytes.size();
      }
    }
    return bytes;
  }

  // Empty without a program.
  StoredData stored_data(bool uses_record) const {
    if (build().program == nullptr) return {};
    return stored_data_of(build().program, build().weights, uses_record ? build().record : nullptr);
  }

  // Nothing without a record or an export.
  std::optional<std::vector<BuildWeight>> graph_weights(std::string_view method) const {
    const Record* record = build().record;
    const Model* exported = files_.sources().exported;
    if (record == nullptr && exported == nullptr) return std::nullopt;
    return etlens::graph_weights(record, exported, method);
  }

  std::optional<uint64_t> arena_bytes(const std::string& name) const {
    const Method* method =
        build().program != nullptr ? build().program->find_method(name) : nullptr;
    return method != nullptr ? std::optional(method->arena_bytes()) : std::nullopt;
  }

 private:
  CompareFiles files_;
  std::string_view label_;
};

using MethodPair = std::pair<const MethodOverview*, const MethodOverview*>;

// By name, but two lone methods belong together. A method with no partner is paired with `none`.
std::vector<MethodPair> pair_methods(const ModelOverview& before, const ModelOverview& after,
                                     const MethodOverview& none) {
  if (before.methods.size() == 1 && after.methods.size() == 1) {
    return {{&before.methods.front(), &after.methods.front()}};
  }
  const auto find = [&](const ModelOverview& overview, const std::string& name) {
    for (const MethodOverview& method : overview.methods) {
      if (method.name == name) return &method;
    }
    return &none;
  };
  std::vector<MethodPair> pairs;
  pairs.reserve(after.methods.size());
  for (const MethodOverview& method : after.methods) {
    pairs.emplace_back(find(before, method.name), &method);
  }
  for (const MethodOverview& method : before.methods) {
    if (find(after, method.name) == &none) pairs.emplace_back(&method, &none);
  }
  return pairs;
}

struct OperatorCensus {
  uint64_t operators = 0;
  uint64_t delegated = 0;

  explicit OperatorCensus(const MethodOverview& method) {
    for (const OverviewNode& node : method.nodes) {
      if (node.kind == OverviewNode::Kind::Input || node.kind == OverviewNode::Kind::Output)
        continue;
      ++operators;
      if (!node.backend.empty()) ++delegated;
    }
  }
};

// The new build's commonest shapes come first.
std::vector<LatencyDiff> latencies_by_shapes(const MethodOverview& before,
                                             const MethodOverview& after,
                                             const NodeMatching& matching, double noise) {
  const MethodOverview none;
  const auto all_of = [](const MethodOverview& method) {
    std::vector<const MethodOverview*> all = {&method};
    for (const MethodOverview& other : method.other_shapes) all.push_back(&other);
    return all;
  };
  std::vector<const MethodOverview*> unpaired = all_of(before);
  std::vector<LatencyDiff> latencies;
  const auto add = [&](const MethodOverview& old_calls, const MethodOverview& new_calls) {
    if (auto latency = diff_latency(old_calls, new_calls, matching, noise))
      latencies.push_back(std::move(*latency));
  };
  for (const MethodOverview* calls : all_of(after)) {
    const auto partner = std::ranges::find(unpaired, calls->shapes, &MethodOverview::shapes);
    add(partner != unpaired.end() ? **partner : none, *calls);
    if (partner != unpaired.end()) unpaired.erase(partner);
  }
  for (const MethodOverview* calls : unpaired) add(*calls, none);
  return latencies;
}

MethodDiff diff_method(const MethodOverview& before, const MethodOverview& after, double noise) {
  const NodeMatching matching = match_nodes(node_summaries_of(before), node_summaries_of(after));
  const OperatorCensus old_census(before);
  const OperatorCensus new_census(after);
  MethodDiff diff{.name = after.name.empty() ? before.name : after.name,
                  .operators = {old_census.operators, new_census.operators},
                  .delegated_operators = {old_census.delegated, new_census.delegated},
                  .delegate_calls = {before.count_delegate_calls(), after.count_delegate_calls()},
                  .changes = graph_changes(before, after, matching),
                  .other_shapes = latencies_by_shapes(before, after, matching, noise)};
  if (diff.other_shapes.empty()) return diff;
  diff.latency = std::move(diff.other_shapes.front());
  diff.other_shapes.erase(diff.other_shapes.begin());
  return diff;
}

std::set<std::string_view> backends_of(const StoredData& stored) {
  std::set<std::string_view> backends;
  for (const StoredItem& item : stored.items) {
    if (!item.backend.empty()) backends.insert(item.backend);
  }
  return backends;
}

// Of the open blobs, all that is no weight.
std::string layer_tables_of(const StoredData& stored) {
  std::string tables;
  for (const StoredItem& item : stored.items) {
    if (item.role == StoredItem::Role::Blob && format_of(item.backend).has_layers())
      tables += item.bytes.text();
  }
  return tables;
}

// Those of the programs, which are what is shipped, or else those of the graphs.
void diff_weights(const DiffSide& old_side, const DiffSide& new_side, bool uses_records,
                  std::string_view method, BuildDiff& diff) {
  const Phase phase("comparing the weights");
  const StoredData before = old_side.stored_data(uses_records);
  const StoredData after = new_side.stored_data(uses_records);
  if (before.missing_tensors > 0) diff.missing_bytes.before = before.missing_bytes;
  if (after.missing_tensors > 0) diff.missing_bytes.after = after.missing_bytes;
  if (diff.missing_bytes.before || diff.missing_bytes.after) {
    diff.notes.push_back(
        format("The {} build has weights in a .ptd that was not given. Its size leaves them out, "
               "and no weights are compared.",
               diff.missing_bytes.after ? "new" : "old"));
  } else if (diff.file_bytes.before && diff.file_bytes.after) {
    diff.weights = weight_changes(weights_in(before, method), weights_in(after, method));
    if (diff.weights->empty() && diff.file_bytes.before == diff.file_bytes.after &&
        layer_tables_of(before) != layer_tables_of(after)) {
      diff.notes.emplace_back(
          "A delegate's blob changed outside its weights, as it does with a layer's setting. "
          "`etlens compare` with the old record names the layer.");
    }
    if (!diff.weights->empty() && backends_of(before) != backends_of(after)) {
      diff.notes.emplace_back(
          "The builds store weights for different backends, which transpose them and fold scales "
          "into them in their own ways. To see only what changed in the model, diff its .pt2 "
          "files.");
    }
  } else if (const auto old_weights = old_side.graph_weights(method),
             new_weights = new_side.graph_weights(method);
             old_weights && new_weights) {
    diff.weights = weight_changes(*old_weights, *new_weights);
  }
}

std::string tracing_difference(const Trace& before, const Trace& after) {
  if (before.is_emulated != after.is_emulated) {
    return "one trace is of `etlens run`, and the other of ExecuTorch";
  }
  const auto logs_values = [](const Trace& trace) {
    return std::any_of(trace.runs.begin(), trace.runs.end(), logs_intermediates);
  };
  if (logs_values(before) != logs_values(after)) {
    return "only one trace logged values, which makes its calls slower";
  }
  if (before.is_emulated && (before.emulation.empty() || after.emulation.empty())) {
    return format("the {} trace is of an earlier etlens, which did not record its mode",
                  before.emulation.empty() ? "old" : "new");
  }
  if (before.emulation == after.emulation) return {};
  return format("the old build ran in {}, and the new one in {}", before.emulation,
                after.emulation);
}

std::vector<Budget> budgets_in(const DiffOptions& options) {
  std::vector<Budget> budgets;
  const auto add = [&](BudgetCheck::Subject subject, const std::optional<std::string>& text) {
    if (text) budgets.emplace_back(subject, *text);
  };
  add(BudgetCheck::Subject::Size, options.max_size);
  add(BudgetCheck::Subject::Arena, options.max_arena);
  add(BudgetCheck::Subject::Latency, options.max_latency);
  return budgets;
}

}  // namespace

void check_diff_options(const DiffOptions& options) {
  budgets_in(options);
  const double noise = options.noise_percent.value_or(0);
  require(noise >= 0 && std::isfinite(noise), "the noise must be a percentage of zero or more");
}

BuildDiff diff_builds(const std::vector<FileSource>& old_files,
                      const std::vector<FileSource>& new_files, const DiffOptions& options,
                      const std::map<std::string, TurnTimes>& turns) {
  check_diff_options(options);
  const double noise = options.noise_percent.value_or(0) / 100;
  const DiffSide old_side(old_files, "old");
  const DiffSide new_side(new_files, "new");
  BuildDiff diff{.file_bytes = {old_side.file_bytes(), new_side.file_bytes()}};

  bool uses_records = true;
  if (old_side.graph_source() != new_side.graph_source()) {
    uses_records = old_side.build().program == nullptr || new_side.build().program == nullptr;
    diff.notes.push_back(
        uses_records ? format("The old graph comes from {} and the new one from {}, so operators "
                              "may differ only in name. Give the same kinds of file for both.",
                              old_side.graph_source(), new_side.graph_source())
                     : "Only one build has a record, so neither is used.");
  }
  // Calls of known shapes have no partners in a trace that does not tell its own.
  const bool splits = old_side.logs_shapes() == new_side.logs_shapes();
  const ModelOverview before = old_side.overview(options, uses_records, splits);
  const ModelOverview after = new_side.overview(options, uses_records, splits);
  for (const ModelOverview* overview : {&before, &after}) {
    diff.notes.insert(diff.notes.end(), overview->notes.begin(), overview->notes.end());
  }

  const Trace* old_trace = old_side.build().trace;
  const Trace* new_trace = new_side.build().trace;
  diff.unit = new_trace != nullptr ? after.unit : before.unit;
  if (old_trace != nullptr && new_trace != nullptr) {
    require(before.unit == after.unit, "one trace counts cycles, and the other time");
    diff.tracing_difference = tracing_difference(*old_trace, *new_trace);
    if (!diff.tracing_difference.empty()) {
      diff.notes.push_back(format("The times may not be comparable: {}.", diff.tracing_difference));
    }
    const std::string_view old_device = label_of(old_trace->labels, kDeviceLabel);
    const std::string_view new_device = label_of(new_trace->labels, kDeviceLabel);
    if (!old_device.empty() && !new_device.empty() && old_device != new_device) {
      diff.notes.push_back(
          format("The old build ran on {}, and the new one on {}.", old_device, new_device));
    }
  }

  const Phase phase("matching the builds");
  const MethodOverview none;
  for (const auto& [old_method, new_method] : pair_methods(before, after, none)) {
    MethodDiff& method = diff.methods.emplace_back(diff_method(*old_method, *new_method, noise));
    method.arena_bytes = {old_side.arena_bytes(old_method->name),
                          new_side.arena_bytes(new_method->name)};
    if (const auto timed = turns.find(method.name); timed != turns.end())
      take_total_from(timed->second, method);
  }
  diff_weights(old_side, new_side, uses_records, options.method, diff);
  for (const Budget& budget : budgets_in(options)) {
    const std::vector<BudgetCheck> checks = budget.check(diff, noise);
    diff.budgets.insert(diff.budgets.end(), checks.begin(), checks.end());
  }
  return diff;
}

}  // namespace etlens
