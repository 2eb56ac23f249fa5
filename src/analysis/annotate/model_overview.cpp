#include <set>

#include <etlens/analysis/annotate/sketch.h>
#include <etlens/analysis/annotate/timeline.h>
#include <etlens/analysis/join/graph_layers.h>
#include <etlens/analysis/join/method_finder.h>
#include <etlens/core/progress.h>
#include <etlens/core/suggestion.h>
#include <etlens/program/llm_contract.h>

namespace etlens {
namespace {

class OverviewBuilder {
 public:
  OverviewBuilder(const CompareSources& sources, const OverviewOptions& options)
      : sources_(sources),
        build_(sources.subject),
        options_(options),
        finder_(build_.program, build_.record) {}

  ModelOverview run() && {
    if (build_.trace != nullptr) read_trace();
    require_wanted_calls();
    if (build_.program != nullptr) read_program();
    if (options_.compares_values) try_to_compare();
    const std::vector<std::string> names = method_names();
    Phase phase("describing", names.size());
    for (const std::string& name : names) {
      add_method(name);
      phase.advance();
    }
    if (result_.methods.empty() && sources_.exported != nullptr) {
      result_.methods.push_back(sketch_of_graph(sources_.exported->exported, nullptr).method);
      result_.methods.back().name = sources_.exported->name;
    }
    if (result_.methods.empty()) throw Error("the files hold no method to show");
    return std::move(result_);
  }

 private:
  void read_trace() {
    const Trace& trace = *build_.trace;
    inspection_ = inspect(trace, build_.record, build_.program,
                          {.source_unit = options_.source_unit,
                           .method = options_.method,
                           .skipped_calls = options_.skipped_calls,
                           .splits_by_shapes = options_.splits_by_shapes});
    result_.labels = trace.labels;
    result_.skipped_calls = options_.skipped_calls;
    size_t calls = 0;
    for (const Run& run : trace.runs)
      call_numbers_.push_back(run.name == event_names::kExecuteRun ? calls++ : calls);
    result_.unit = inspection_.unit;
    const TimeUnit source =
        options_.source_unit.value_or(trace.unit.value_or(TimeUnit::Nanoseconds));
    timeline_.emplace(trace, ticks_per_unit(source, result_.unit));
    result_.notes = inspection_.warnings;
    for (const InspectedBlock& block : inspection_.blocks) {
      if (block.is_call) {
        blocks_[name_for(block)].push_back(&block);
      } else if (options_.keeps_all_calls) {
        for (const size_t run : block.runs)
          result_.loads.push_back(timeline_->of_run(run, block, nullptr));
      }
    }
    add_token_steps();
  }

  void require_wanted_calls() {
    const std::optional<size_t> chosen = result_.chosen_call = options_.chosen_call;
    if (build_.trace == nullptr && (chosen || options_.skipped_calls > 0))
      throw Error("--skip and --run are for the calls of a trace", "Pass one, or leave them out");
    if (!chosen) return;
    std::set<size_t> shown;
    for (const InspectedBlock& block : inspection_.blocks) {
      if (!block.is_call) continue;
      for (const size_t run : block.runs) shown.insert(call_numbers_[run]);
    }
    if (shown.contains(*chosen)) return;
    throw Error(format("call {} is not among those that are shown", *chosen),
                shown.empty()
                    ? "Leave out --run"
                    : format("The first is {}, and the last {}", *shown.begin(), *shown.rbegin()),
                build_.trace->file.name);
  }

  // A trace has no positions, so a text is taken to start with each prompt that follows single
  // tokens.
  void add_token_steps() {
    std::vector<TokenStep>& steps = result_.token_steps;
    size_t skipped = 0;
    for (size_t i = 0; i < build_.trace->runs.size(); ++i) {
      const std::optional<int64_t> tokens = tokens_in(build_.trace->runs[i]);
      if (!tokens) continue;
      const bool goes_on = !steps.empty() && (*tokens == 1 || steps.back().tokens > 1);
      steps.push_back({goes_on ? steps.back().position + steps.back().tokens : 0, *tokens,
                       timeline_->length_of(i)});
      if (call_numbers_[i] < options_.skipped_calls) ++skipped;
    }
    steps.erase(steps.begin(), steps.begin() + static_cast<ptrdiff_t>(skipped));
  }

  std::optional<int64_t> tokens_in(const Run& run) const {
    if (run.name != event_names::kExecuteRun) return std::nullopt;
    const std::vector<Tensor>& inputs = run.input_types;
    if (inputs.empty() && llm_contract::is_followed_by(build_.program))
      return result_.token_steps.empty() ? 0 : 1;
    const bool takes_tokens = inputs.size() == 2 && inputs[0].dtype == DType::Int64 &&
                              inputs[0].rank() == 2 && inputs[0].sizes[1] > 0 &&
                              inputs[1].dtype == DType::Int64 && inputs[1].rank() == 1;
    return takes_tokens ? std::optional(inputs[0].sizes[1]) : std::nullopt;
  }

  // With no method known, calls belong together if they agree on each instruction that both ran.
  std::string name_for(const InspectedBlock& block) const {
    if (!block.method.empty()) return block.method;
    const Outline own = outline_of(*build_.trace, build_.trace->runs[block.runs.front()]);
    for (size_t number = 1;; ++number) {
      std::string name = number == 1 ? block.name : format("{} ({})", block.name, number);
      const auto known = blocks_.find(name);
      if (known == blocks_.end()) return name;
      const Outline other = traced_outline(known->second);
      const auto agrees = [&](const auto& entry) {
        const auto found = other.instructions.find(entry.first);
        return found == other.instructions.end() || found->second.name == entry.second.name;
      };
      if (std::ranges::all_of(own.instructions, agrees)) return name;
    }
  }

  Outline traced_outline(const MethodBlocks& blocks) const {
    Outline all;
    for (const InspectedBlock* block : blocks) {
      Outline outline = outline_of(*build_.trace, build_.trace->runs[block->runs.front()]);
      all.instructions.merge(outline.instructions);
    }
    return all;
  }

  void read_program() {
    result_.evidence = gather_evidence(*build_.program, build_.record);
    if (!options_.maps_memory) return;
    result_.verification = verify(*build_.program, result_.evidence, options_.method);
    Program copy = *build_.program;
    plans_ =
        plan_memory(copy, result_.evidence, {.planner = {.steps = 0}});  // Only for the bounds.
  }

  bool can_rank_layers() const {
    const auto is_quantized = [&](const Record::MethodEntry& method) {
      return GraphLayers(*build_.record->shared_graph(method.graph_name)).is_quantized();
    };
    return options_.ranks_layers && sources_.exported != nullptr && build_.program != nullptr &&
           std::ranges::any_of(build_.record->methods(), is_quantized);
  }

  // Running a program takes as long as the model does, so that waits for the user's inputs,
  // or for a float model to rank its layers by.
  void try_to_compare() {
    const bool has_values = build_.trace != nullptr && build_.trace->debug_buffer;
    if (build_.record == nullptr || (!has_values && sources_.inputs.empty() && !can_rank_layers()))
      return;
    CompareSources sources = sources_;
    if (!has_values) sources.subject.trace = nullptr;
    try {
      result_.comparison =
          compare(sources, {.method = options_.method, .ranks_layers = options_.ranks_layers});
    } catch (const Error& error) {
      result_.notes.push_back(format("The values were not compared: {}", error.what()));
    }
  }

  // Those that were traced come first. Those that only return a constant are left out.
  std::vector<std::string> method_names() const {
    std::vector<std::string> names;
    for (const auto& entry : blocks_) names.push_back(entry.first);
    const std::vector<std::string> known = finder_.method_names();
    for (const std::string& name : known) {
      const Method* compiled = compiled_method(name);
      const bool is_idle =
          compiled != nullptr && compiled->instructions.empty() && known.size() > 1;
      const bool is_wanted = options_.method.empty() ? !is_idle : name == options_.method;
      if (is_wanted && !blocks_.contains(name)) names.push_back(name);
    }
    if (names.empty() && !known.empty() && !options_.method.empty()) {
      throw Error(format("there is no method called {}", options_.method),
                  offer_of_names(options_.method, known));
    }
    std::stable_partition(names.begin(), names.end(),
                          [](const std::string& name) { return name == "forward"; });
    return names;
  }

  const Method* compiled_method(const std::string& name) const {
    return build_.program != nullptr ? build_.program->find_method(name) : nullptr;
  }

  size_t index_of(const Method& method) const { return &method - build_.program->methods.data(); }
  const MethodEvidence& evidence_of(const Method& method) const {
    return result_.evidence[index_of(method)];
  }

  void add_method(const std::string& name) {
    std::map<std::string, MethodBlocks> by_shapes;
    for (const InspectedBlock* block : blocks_[name]) by_shapes[block->shapes].push_back(block);
    if (by_shapes.empty()) by_shapes[""];
    std::vector<MethodOverview> all;
    for (const auto& [shapes, blocks] : by_shapes)
      all.emplace_back(described(name, blocks)).shapes = shapes;
    std::ranges::stable_sort(all, std::greater(), &MethodOverview::calls);
    result_.methods.push_back(std::move(all.front()));
    all.erase(all.begin());
    result_.methods.back().other_shapes = std::move(all);
  }

  MethodOverview described(const std::string& name, const MethodBlocks& blocks) {
    const Method* compiled = compiled_method(name);
    // The events point into the graph that the inspection read.
    const std::shared_ptr<const MethodGraph> graph =
        blocks.empty() ? finder_.graph_of(name) : blocks.front()->graph;
    const Outline outline = compiled != nullptr ? outline_of(*compiled)
                            : !blocks.empty()   ? traced_outline(blocks)
                            : graph             ? outline_of(graph->debug_map())
                                                : Outline();
    const std::optional<NodeSites> sites =
        graph ? std::make_optional<NodeSites>(*graph, outline) : std::nullopt;
    Sketch sketch =
        graph ? sketch_of_graph(graph->exported(), &*sites)
        : compiled != nullptr
            ? sketch_of_program(*compiled, accesses_of(*compiled, evidence_of(*compiled).hints))
            : sketch_of_trace(outline);
    sketch.method.name = name;
    if (!outline.instructions.empty())
      sketch.method.instructions = outline.instructions.rbegin()->first + 1;

    add_timings(sketch, blocks);
    add_value_summaries(sketch, blocks);
    add_timeline(sketch, blocks);
    const std::optional<Comparison>& comparison = result_.comparison;
    if (comparison && graph && comparison->calls[comparison->call].method == graph->name()) {
      add_errors(sketch, comparison->rows);
    }
    if (compiled != nullptr && options_.maps_memory) {
      const MethodEvidence& evidence = evidence_of(*compiled);
      add_arenas(sketch, *compiled, evidence, memory_use_of(*compiled, evidence.hints),
                 plans_[index_of(*compiled)]);
    } else {
      estimate_live_bytes(sketch);
    }
    return std::move(sketch.method);
  }

  struct TracedCall {
    size_t run;
    size_t sample;
    const InspectedBlock* block;
  };

  void add_timeline(Sketch& sketch, const MethodBlocks& blocks) const {
    std::vector<TracedCall> calls;
    for (const InspectedBlock* block : blocks) {
      for (const size_t run : block->runs) calls.push_back({run, calls.size(), block});
    }
    std::ranges::sort(calls, {}, &TracedCall::run);
    if (!options_.keeps_all_calls && !calls.empty()) calls = calls_for_a_page(calls, sketch.method);
    for (const auto& [run, sample, block] : calls) {
      TimelineCall& call =
          sketch.method.timeline.emplace_back(timeline_->of_run(run, *block, &sketch));
      call.number = call_numbers_[run];
      call.sample = sample;
    }
  }

  // The one that was chosen and the one nearest the mean. Then, while there is room, the slowest,
  // the first, the fastest, and others at even steps.
  std::vector<TracedCall> calls_for_a_page(const std::vector<TracedCall>& calls,
                                           const MethodOverview& method) const {
    constexpr size_t kEventsOfAPage = 20'000;
    constexpr size_t kCallsOfAPage = 100;
    const size_t events = std::max<size_t>(build_.trace->runs[calls.front().run].events.size(), 1);
    const size_t room = std::clamp<size_t>(kEventsOfAPage / events, 2, kCallsOfAPage);
    if (calls.size() <= room) return calls;
    if (!method.latency) return {calls.front()};

    const auto time_of = [&](const TracedCall& call) { return method.call_times[call.sample]; };
    std::map<size_t, TracedCall> kept;
    const auto keep = [&](const TracedCall& call) {
      if (kept.size() < room) kept.emplace(call.run, call);
    };
    for (const TracedCall& call : calls) {
      if (call_numbers_[call.run] == options_.chosen_call) keep(call);
    }
    keep(std::ranges::min(calls, {}, [&](const TracedCall& call) {
      return std::abs(time_of(call) - method.latency->avg);
    }));
    keep(std::ranges::max(calls, {}, time_of));
    keep(calls.front());
    keep(std::ranges::min(calls, {}, time_of));
    for (size_t left = room - kept.size(), step = 1; step <= left; ++step)
      keep(calls[step * (calls.size() - 1) / left]);
    std::vector<TracedCall> ordered;
    ordered.reserve(kept.size());
    for (const auto& entry : kept) ordered.push_back(entry.second);
    return ordered;
  }

  const CompareSources& sources_;
  const Build& build_;
  const OverviewOptions& options_;
  MethodFinder finder_;
  Inspection inspection_;
  std::map<std::string, MethodBlocks> blocks_;  // By method.
  std::optional<Timeline> timeline_;
  std::vector<size_t> call_numbers_;  // By run.
  std::vector<MethodPlan> plans_;
  ModelOverview result_;
};

}  // namespace

uint64_t OverviewNode::bytes() const {
  uint64_t sum = 0;
  for (const NodeResult& result : results) sum += result.bytes;
  return sum;
}

size_t MethodOverview::count_delegate_calls() const {
  std::set<std::optional<int32_t>> calls_seen;
  for (const OverviewNode& node : nodes) {
    if (!node.backend.empty()) calls_seen.insert(node.instruction);
  }
  return calls_seen.size();
}

std::vector<NodeEdge> MethodOverview::drawn_inputs(const OverviewNode& node) const {
  std::vector<NodeEdge> edges;
  for (NodeEdge edge : node.inputs) {
    const OverviewNode* source = &nodes[edge.node];
    // A conversion's first argument is what it converts. A weight has no edge.
    while (source->drawn_with && !source->inputs.empty() &&
           source->inputs[0].port == source->arguments[0].first) {
      if (edge.quantization.empty()) edge.quantization = source->quantization;
      edge.node = source->inputs[0].node;
      edge.result = source->inputs[0].result;
      source = &nodes[edge.node];
    }
    if (!source->drawn_with) edges.push_back(std::move(edge));
  }
  return edges;
}

ModelOverview overview_of(const CompareSources& sources, const OverviewOptions& options) {
  return OverviewBuilder(sources, options).run();
}

}  // namespace etlens
