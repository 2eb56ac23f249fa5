// What the page reads. A key whose value is unknown is left out, to keep the page small.
#include <algorithm>
#include <array>
#include <unordered_map>

#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/core/json_writer.h>
#include <etlens/views/diagnosis_view.h>
#include <etlens/views/inspection_view.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/report/groups_data.h>
#include <etlens/views/report/report.h>

namespace etlens {
namespace {

// Of the absolute paths. It says nothing about the model, and something about its author's machine.
size_t shared_folder_length(const std::vector<const SourceLine*>& lines) {
  std::optional<std::string_view> shared;
  for (const SourceLine* line : lines) {
    if (!line->file.starts_with('/')) continue;
    const std::string_view known = shared.value_or(line->file);
    const auto end =
        std::mismatch(known.begin(), known.end(), line->file.begin(), line->file.end());
    const std::string_view common(known.begin(), end.first);
    shared = common.substr(0, common.rfind('/') + 1);
  }
  return shared.value_or("").size();
}

class ReportWriter {
 public:
  explicit ReportWriter(JsonWriter& json) : json_(json) {}

  void write(const Overview& overview) {
    json_.field("title", overview.title);
    json_.field("unit", name_of(overview.unit));
    json_.objects("files", overview.files, [&](const OverviewFile& file) {
      json_.field("name", file.name);
      json_.field("kind", file.kind);
      json_.field("bytes", file.bytes);
    });
    known("program_bytes", overview.program_bytes);
    json_.field("notes", overview.notes);
    json_.object_or_null("maker", overview.labels,
                         [&](const Labels& labels) { write_maker_fields(json_, labels); });
    json_.field("skipped_calls", overview.skipped_calls);
    known("chosen_call", overview.chosen_call);
    json_.object_or_null("many", overview.groups,
                         [&](const TraceGroups& groups) { write_groups_data(json_, groups); });
    json_.object_or_null("verify", overview.verification, [&](const Verification& verification) {
      const auto message = [&](const Finding& finding) { json_.value(finding.problem.message); };
      json_.array("problems", verification.problems, message);
      json_.array("warnings", verification.warnings, message);
    });
    json_.object_or_null("compare", overview.comparison, [&](const Comparison& comparison) {
      write_verdict(comparison, overview);
    });
    std::vector<const MethodOverview*> methods;  // Findings point to the first ones by their index.
    for (const MethodOverview& method : overview.methods) methods.push_back(&method);
    for (const MethodOverview& method : overview.methods) {
      for (const MethodOverview& other : method.other_shapes) methods.push_back(&other);
    }
    json_.objects("methods", methods, [&](const MethodOverview* each) { write_method(*each); });
    json_.array("token_steps", overview.token_steps, [&](const TokenStep& step) {
      json_.array([&] {
        json_.value(step.position);
        json_.value(step.tokens);
        json_.value(rounded_to_digits(step.time, 4));
      });
    });
    json_.object_or_null("sizes", overview.sizes, [&](const Sizes& sizes) { write_sizes(sizes); });
    json_.object_or_null(
        "requirements", overview.diagnosis.requirements,
        [&](const Requirements& needs) { write_requirements_fields(json_, needs); });
    const size_t shared = shared_folder_length(sources_);
    json_.objects("findings", overview.diagnosis.findings,
                  [&](const Advice& advice) { write_advice(advice, overview, shared); });
    json_.objects("sources", sources_, [&](const SourceLine* line) {
      json_.field("location", line->location().substr(line->file.starts_with('/') ? shared : 0));
      json_.field("text", line->text);
    });
  }

 private:
  template <class T>
  void known(std::string_view name, const std::optional<T>& content) {
    if (content) json_.field(name, *content);
  }

  void known(std::string_view name, const std::string& text) {
    if (!text.empty()) json_.field(name, text);
  }

  void number(std::string_view name, double value, int digits = 4) {
    json_.field(name, rounded_to_digits(value, digits));
  }

  void write_verdict(const Comparison& comparison, const Overview& overview) {
    json_.field("verdict", comparison.verdict);
    json_.field("diverges", !comparison.divergences.empty());
    json_.field("notes", comparison.notes);
    if (!comparison.layers.empty())
      json_.key("ranking").object([&] { write_ranking(comparison, overview); });
    if (comparison.divergences.empty()) return;
    const Divergence& first = comparison.divergences.front();
    if (first.cause) json_.field("cause", first.cause->message);
    for (size_t method = 0; method < overview.methods.size(); ++method) {
      const std::vector<OverviewNode>& nodes = overview.methods[method].nodes;
      const auto culprit = std::ranges::find_if(nodes, [&](const OverviewNode& node) {
        return node.error && node.error->where.node == first.where.node &&
               node.debug_handle == first.where.debug_handle;
      });
      if (culprit == nodes.end()) continue;
      json_.field("method", method);
      json_.field("node", culprit - nodes.begin());
      return;
    }
  }

  void write_ranking(const Comparison& comparison, const Overview& overview) {
    const Agreement& agreement = comparison.agreement;
    const auto method =
        std::ranges::find(overview.methods, comparison.ranked_method, &MethodOverview::name);
    json_.field("method", method - overview.methods.begin());
    json_.field("calls", comparison.ranked_calls);
    if (agreement.snr_db) number("snr_db", *agreement.snr_db);
    if (agreement.same_top) number("same_top", *agreement.same_top);
    json_.objects("layers", comparison.layers, [&](const LayerLoss& layer) {
      json_.field("name", layer.name);
      json_.field("node", layer.node);
      json_.field("scheme", layer.scheme);
      number("cost_db", layer.cost_db);
      if (layer.weights) number("weights", layer.weights->share);
      if (layer.activations) number("activations", layer.activations->share);
      known("input_from", layer.input_from);
      json_.objects("histograms", layer.histograms,
                    [&](const RangeHistogram& each) { write_histogram(each); });
    });
  }

  void write_histogram(const RangeHistogram& histogram) {
    json_.field("role", name_of(histogram.role));
    json_.field("quantization", histogram.quantization);
    if (histogram.range) {
      number("range_low", histogram.range->first);
      number("range_high", histogram.range->second);
    }
    number("low", histogram.bins.first);
    number("high", histogram.bins.second);
    json_.field("counts", histogram.counts);
    json_.field("clipped", histogram.clipped);
    number("min", histogram.min);
    number("max", histogram.max);
  }

  void write_sizes(const Sizes& sizes) {
    json_.field("file_bytes", sizes.file_bytes);
    json_.field("duplicate_bytes", sizes.duplicate_bytes());
    json_.objects("parts", sizes.parts, [&](const SizePart& part) {
      json_.field("kind", part.kind);
      known("tensor", part.tensor);
      known("module", part.module);
      json_.field("bytes", part.bytes);
    });
  }

  void write_advice(const Advice& advice, const Overview& overview, size_t shared_folder) {
    constexpr std::array<std::string_view, 6> kConcerns = {"correctness", "space", "time",
                                                           "space",       "setup", "trust"};
    json_.field("concern", kConcerns[static_cast<size_t>(advice.concern)]);
    json_.field("title", advice.title);
    json_.field("evidence", advice.evidence);
    known("remedy", advice.remedy);
    if (advice.share) number("share", *advice.share);
    known("bytes", advice.bytes);
    known("node_name", advice.node);
    known("module", advice.module);
    const size_t hidden = advice.source.starts_with('/') ? shared_folder : 0;
    known("source", advice.source.substr(std::min(hidden, advice.source.size())));
    const auto method = std::ranges::find(overview.methods, advice.method, &MethodOverview::name);
    if (method == overview.methods.end()) return;
    json_.field("method", method - overview.methods.begin());
    known("node", advice.node_index);
  }

  void write_distribution(const Distribution& time) {
    number("avg", time.avg);
    number("min", time.min);
    number("p50", time.p50);
    number("p90", time.p90);
    number("max", time.max);
  }

  void write_timing(const std::optional<Timing>& timing, const MethodOverview& method) {
    if (!timing) return;
    json_.key("time").object([&] {
      write_distribution(timing->time);
      number("share", timing->share);
      if (method.calls == 1) return;
      json_.array("by_call", method.timeline, [&](const TimelineCall& call) {
        json_.value(rounded_to_digits(timing->by_call[call.sample], 4));
      });
    });
  }

  void write_method(const MethodOverview& method) {
    json_.field("name", with_shapes(method.name, method.shapes));
    json_.field("has_edges", method.has_edges);
    json_.field("calls", method.calls);
    json_.field("instructions", method.instructions);
    json_.object_or_null("latency", method.latency, [&](const Distribution& latency) {
      write_distribution(latency);
      number("p10", latency.p10);
    });
    json_.objects("groups", method.groups, [&](const NodeGroup& group) {
      constexpr std::array<std::string_view, 3> kKinds = {"module", "partition", "body"};
      json_.field("kind", kKinds[static_cast<size_t>(group.kind)]);
      json_.field("name", group.name);
      known("path", group.path);
      known("type", group.type);
      known("parent", group.parent);
      known("instruction", group.instruction);
      write_timing(group.timing, method);
    });
    json_.objects("nodes", method.nodes,
                  [&](const OverviewNode& node) { write_node(node, method); });
    json_.objects("other_costs", method.other_costs, [&](const OtherCost& cost) {
      json_.field("name", cost.name);
      known("instruction", cost.instruction);
      known("group", cost.group);
      write_timing(cost.timing, method);
    });
    json_.field("starts_slowly", method.starts_slowly);
    json_.objects("timeline", method.timeline, [&](const TimelineCall& call) {
      if (method.latency) number("time", method.call_times[call.sample]);
      write_timeline(call);
    });
    json_.objects("arenas", method.arenas, [&](const ArenaMap& arena) { write_arena(arena); });
  }

  // What goes into a body is drawn going there, and not to the cond or the loop as well.
  static std::vector<NodeEdge> drawn_edges(const OverviewNode& node, const MethodOverview& method) {
    std::vector<NodeEdge> edges;
    for (const NodeEdge& edge : method.drawn_inputs(node)) {
      const auto takes_it = [&](const OverviewNode& other) {
        if (other.kind != OverviewNode::Kind::Input ||
            std::ranges::count(node.bodies, other.body) == 0)
          return false;
        const std::vector<NodeEdge> taken = method.drawn_inputs(other);
        return !taken.empty() && taken[0].node == edge.node && taken[0].result == edge.result;
      };
      if (node.bodies.empty() || std::ranges::none_of(method.nodes, takes_it)) {
        edges.push_back(edge);
      }
    }
    return edges;
  }

  void write_node(const OverviewNode& node, const MethodOverview& method) {
    constexpr std::array<std::string_view, 4> kKinds = {"input", "operator", "control", "output"};
    json_.field("kind", kKinds[static_cast<size_t>(node.kind)]);
    json_.field("name", node.name);
    json_.field("op", node.op);
    known("group", node.group);
    known("module", node.module);
    if (!node.source.file.empty()) json_.field("source", source_number(node.source));
    if (node.debug_handle != 0) json_.field("handle", node.debug_handle);
    known("instruction", node.instruction);
    known("backend", node.backend);
    json_.array("arguments", node.arguments, [&](const auto& argument) {
      json_.value(std::vector<std::string>{argument.first, argument.second});
    });
    json_.array("inputs", drawn_edges(node, method), [&](const NodeEdge& edge) {
      json_.array([&] {
        json_.value(edge.node);
        json_.value(edge.result);
        if (!edge.quantization.empty()) json_.value(edge.quantization);
      });
    });
    known("quantization", node.quantization);
    known("weight", node.weight_quantization);
    known("drawn_with", node.drawn_with);
    json_.objects("results", node.results, [&](const NodeResult& result) { write_result(result); });
    write_timing(node.timing, method);
    if (node.error) json_.key("error").object([&] { write_error(*node.error); });
  }

  void write_result(const NodeResult& result) {
    json_.field("name", result.name);
    json_.field("type", result.type);
    json_.field("bytes", result.bytes);
    if (!result.summary || result.elements == 0) return;
    number("min", result.summary->min);
    number("max", result.summary->max);
    number("mean", result.summary->sum / static_cast<double>(result.elements));
    if (result.summary->nan_count > 0) json_.field("nan_count", result.summary->nan_count);
    if (result.summary->inf_count > 0) json_.field("inf_count", result.summary->inf_count);
  }

  void write_error(const ComparedRow& row) {
    json_.field("status", name_of(row.status));
    if (row.new_error) number("new_error", *row.new_error, 3);
    if (row.tolerance) number("tolerance", *row.tolerance, 3);
    if (!row.deviation) return;
    number("max_abs_error", row.deviation->max_abs_error, 3);
    number("max_rel_error", row.deviation->max_rel_error, 3);
    number("mse", row.deviation->mse, 3);
    number("snr_db", row.deviation->snr_db);
    number("cosine", row.deviation->cosine, 7);
  }

  // A kernel's own slice would only repeat that of its instruction.
  void write_timeline(const TimelineCall& call) {
    std::vector<const TimelineSlice*> slices;
    for (const TimelineSlice& slice : call.slices) {
      if (!slice.node || !slice.name.starts_with(event_names::kKernelPrefix)) {
        slices.push_back(&slice);
      }
    }
    json_.field("number", call.number);
    json_.objects("slices", slices, [&](const TimelineSlice* slice) {
      json_.field("name", slice->name);
      number("start", slice->start - call.slices.front().start, 8);
      number("duration", slice->duration, 5);
      json_.field("depth", slice->depth);
      known("node", slice->node);
      known("group", slice->group);
      if (slice->is_in_delegate) json_.field("delegated", true);
    });
  }

  void write_arena(const ArenaMap& arena) {
    json_.field("id", arena.id);
    json_.field("bytes", arena.bytes);
    json_.field("lower_bound", arena.lower_bound);
    json_.field("peak_instruction", arena.peak_instruction);
    json_.objects("blocks", arena.blocks, [&](const ArenaBlock& block) {
      json_.field("first", block.first);
      json_.field("last", block.last);
      json_.field("offset", block.offset);
      json_.field("size", block.size);
      json_.field("label", block.label);
      known("node", block.node);
      known("state", block.state_name);
      if (block.is_overwritten) json_.field("overwritten", true);
    });
  }

  size_t source_number(const SourceLine& line) {
    const auto [entry, is_new] = source_numbers_.try_emplace(line.location(), sources_.size());
    if (is_new) sources_.push_back(&line);
    return entry->second;
  }

  JsonWriter& json_;
  std::vector<const SourceLine*> sources_;
  std::unordered_map<std::string, size_t> source_numbers_;
};

}  // namespace

std::string report_data(const Overview& overview) {
  JsonWriter json(JsonStyle::CompactReport);
  json.object([&] { ReportWriter(json).write(overview); });
  return std::move(json).finish();
}

}  // namespace etlens
