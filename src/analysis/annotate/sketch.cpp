#include <numeric>

#include <etlens/analysis/annotate/sketch.h>
#include <etlens/analysis/inspect/costs.h>
#include <etlens/core/spill.h>

namespace etlens {
namespace {

bool starts_slowly(const Times& calls) {
  constexpr double kSlowStart = 1.5;
  return calls.size() > 1 &&
         calls.front() > kSlowStart * distribution_of({calls.begin() + 1, calls.end()}).p90;
}

double settled_mean(const Times& by_call, const MethodOverview& method) {
  const auto first = by_call.begin() + (method.starts_slowly ? 1 : 0);
  return std::accumulate(first, by_call.end(), 0.0) / static_cast<double>(by_call.end() - first);
}

// A block holds only some of the calls, so `by_call` may lack the last ones.
Timing timing_of(Times by_call, const MethodOverview& method) {
  by_call.resize(method.calls);
  const Distribution time = distribution_of(by_call);
  const double settled = settled_mean(by_call, method);
  return {time, method.latency->avg > 0 ? time.avg / method.latency->avg : 0, settled,
          std::move(by_call)};
}

// The bytes alive at each instruction, from where each span starts and ends.
class LiveBytes {
 public:
  explicit LiveBytes(size_t instructions) : changes_(instructions + 1) {}

  void add(int64_t first, int64_t last, uint64_t bytes) {
    const int64_t end = std::ssize(changes_) - 1;
    changes_[std::clamp<int64_t>(first, 0, end)] += bytes;
    changes_[std::clamp<int64_t>(last + 1, 0, end)] -= bytes;
  }

  std::vector<uint64_t> sums() && {
    changes_.pop_back();
    std::partial_sum(changes_.begin(), changes_.end(), changes_.begin());
    return std::move(changes_);
  }

 private:
  std::vector<uint64_t> changes_;
};

void summarize_result(NodeResult& result, const Value& value, bool keeps_type) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr || !tensor->has_data() || result.summary) return;
  result.summary = summarize_elements(*tensor);
  result.elements = tensor->numel();
  if (!keeps_type) result.type = type_string(*tensor);
  result.bytes = tensor->nbytes();
  release_pages_of(*tensor);
}

void summarize_logged(Sketch& sketch, const InspectedEvent& event) {
  const Site& site = event.merged.site;
  const Attribution& place = event.attribution;
  const auto found = site.in_delegate() ? sketch.node_for(place, site) : sketch.node_for({}, site);
  if (!found || event.values.empty()) return;
  // A layer of a blob gives the value of the last node that was folded into it.
  if (place.mapping && !sketch.nodes.empty() &&
      (place.mapping != Mapping::Exact || place.nodes.size() != 1)) {
    return;
  }
  OverviewNode& node = sketch.method.nodes[*found];
  if (!sketch.method.has_edges && node.results.empty()) node.results.resize(1);
  // A delegate call logs its inputs first, and a loop each of its turns.
  const size_t count = std::min(node.results.size(), event.values.size());
  const size_t first = node.backend.empty() ? 0 : event.values.size() - count;
  for (size_t i = 0; i < count; ++i) {
    summarize_result(node.results[i], event.values[first + i], /*keeps_type=*/site.in_delegate());
  }
}

// From the end, as mutated inputs come before the user's outputs.
void summarize_outputs(std::vector<OverviewNode>& nodes,
                       const std::vector<InspectedOutput>& outputs) {
  auto output = outputs.rbegin();
  for (auto node = nodes.rbegin(); node != nodes.rend() && output != outputs.rend();
       ++node, ++output) {
    if (!node->name.starts_with("output ")) break;
    if (node->inputs.size() != 1) continue;
    const NodeEdge& edge = node->inputs[0];
    summarize_result(nodes[edge.node].results[edge.result], output->value, /*keeps_type=*/false);
  }
}

}  // namespace

std::optional<size_t> Sketch::node_for(const Attribution& attribution, const Site& site) const {
  if (const auto found = nodes.find(attribution.node); found != nodes.end()) return found->second;
  if (attribution.layer && layer_at.contains({site.instruction, *attribution.layer})) {
    return layer_at.at({site.instruction, *attribution.layer});
  }
  const auto found = node_at.find(site.instruction);
  if (found == node_at.end() || !site.in_instruction() || site.in_delegate()) return std::nullopt;
  return found->second;
}

std::optional<size_t> Sketch::partition_for(int32_t instruction) const {
  const auto found = partition_at.find(instruction);
  return found != partition_at.end() ? std::optional(found->second) : std::nullopt;
}

void add_timings(Sketch& sketch, const MethodBlocks& blocks) {
  MethodOverview& method = sketch.method;
  Times whole;
  Times explained;
  std::map<size_t, Times> by_node;
  std::map<size_t, Times> by_partition;
  std::map<size_t, Times> overheads;
  std::map<std::pair<int32_t, std::string>, Times> others;
  for (const InspectedBlock* block : blocks) {
    const size_t first = std::exchange(method.calls, method.calls + block->runs.size());
    if (block->is_unfinished) method.unfinished_calls += block->runs.size();
    for (const InspectedEvent& event : block->events) {
      if (event.merged.name == event_names::kExecute)
        add_times(whole, first, event.merged.run_totals);
    }
    for (const Cost& cost : costs_of(*block)) {
      const Site& site = cost.event->merged.site;
      const auto partition = sketch.partition_for(site.instruction);
      const auto node = sketch.node_for(cost.event->attribution, site);
      add_times(explained, first, cost.times);
      if (partition) add_times(by_partition[*partition], first, cost.times);
      if (partition &&
          (cost.is_rest_of_call || cost.event->attribution.mapping == Mapping::Inserted)) {
        add_times(overheads[*partition], first, cost.times);
      }
      if (node && !(partition && cost.is_rest_of_call)) {
        add_times(by_node[*node], first, cost.times);
      } else if (!partition && site.in_delegate() && sketch.node_at.contains(site.instruction)) {
        add_times(by_node[sketch.node_at.at(site.instruction)], first, cost.times);
      } else {
        add_times(others[{site.instruction, group_label(cost, GroupBy::Event)}], first, cost.times);
      }
    }
  }
  if (whole.empty() && explained.empty()) return;
  method.call_times = whole.empty() ? explained : whole;
  method.call_times.resize(method.calls);
  method.latency = distribution_of(method.call_times);
  method.starts_slowly = starts_slowly(method.call_times);
  method.settled_latency = settled_mean(method.call_times, method);
  const auto timing = [&](const Times& times) { return timing_of(times, method); };
  for (const auto& [node, times] : by_node) method.nodes[node].timing = timing(times);
  for (const auto& [group, times] : by_partition) method.groups[group].timing = timing(times);
  for (const auto& [group, times] : overheads) method.groups[group].overhead = timing(times);
  for (const auto& [key, times] : others) {
    method.other_costs.push_back({key.second,
                                  key.first >= 0 ? std::optional(key.first) : std::nullopt,
                                  sketch.partition_for(key.first), timing(times)});
  }
}

void add_value_summaries(Sketch& sketch, const MethodBlocks& blocks) {
  for (const InspectedBlock* block : blocks) {
    for (const InspectedEvent& event : block->events) summarize_logged(sketch, event);
    summarize_outputs(sketch.method.nodes, block->outputs);
  }
}

void add_errors(Sketch& sketch, const std::vector<ComparedRow>& rows) {
  std::map<std::pair<int64_t, std::string_view>, size_t> by_identity;
  for (const auto& [node, index] : sketch.nodes) {
    by_identity[{node->origin.debug_handle, node->name}] = index;
  }
  for (const ComparedRow& row : rows) {
    const auto found = by_identity.find({row.where.debug_handle, row.where.node});
    if (found == by_identity.end()) continue;
    std::optional<ComparedRow>& error = sketch.method.nodes[found->second].error;
    if (!error || row.rank() < error->rank()) error = row;
  }
}

void add_arenas(Sketch& sketch, const Method& method, const MethodEvidence& evidence,
                const MemoryUse& use, const MethodPlan& plan) {
  LiveBytes live(method.instructions.size());
  for (const ArenaReport& report : plan.arenas) {
    ArenaMap& arena = sketch.method.arenas.emplace_back(
        ArenaMap{report.plan.arena, report.plan.bytes_before, report.plan.lower_bound,
                 report.plan.peak_instruction});
    for (const Lifetime& lifetime : use.lifetimes) {
      if (lifetime.placement.arena != arena.id || lifetime.size == 0) continue;
      const PeakTensor tensor = describe_lifetime(method, evidence, lifetime);

      arena.blocks.push_back(
          {lifetime.first, lifetime.last, lifetime.placement.offset, lifetime.size,
           format("{} {}", tensor.role, tensor.type), sketch.node_for({}, {0, lifetime.written_at}),
           std::ranges::count(use.collisions, lifetime.value, &Collision::live_value) > 0,
           lifetime.is_state ? method.tensor(lifetime.value)->name : ""});
      live.add(lifetime.first, lifetime.last, lifetime.size);
    }
  }
  sketch.method.live_bytes = std::move(live).sums();
}

void estimate_live_bytes(Sketch& sketch) {
  const std::vector<OverviewNode>& nodes = sketch.method.nodes;
  if (!sketch.method.has_edges || sketch.method.instructions == 0) return;
  const auto end = static_cast<int32_t>(sketch.method.instructions);
  // A node without an instruction is a view, so its readers keep its operand alive.
  std::vector<int32_t> last_read(nodes.size(), -1);
  for (size_t i = nodes.size(); i-- > 0;) {
    const bool is_output = nodes[i].kind == OverviewNode::Kind::Output && !nodes[i].body;
    const int32_t until = is_output ? end : nodes[i].instruction.value_or(last_read[i]);
    for (const NodeEdge& edge : nodes[i].inputs) {
      last_read[edge.node] = std::max(last_read[edge.node], until);
    }
  }
  LiveBytes live(sketch.method.instructions);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const bool is_input = nodes[i].kind == OverviewNode::Kind::Input && !nodes[i].body;
    const int32_t first = nodes[i].instruction.value_or(-1);
    if ((is_input || first >= 0) && last_read[i] > first)
      live.add(first, last_read[i], nodes[i].bytes());
  }
  sketch.method.live_bytes = std::move(live).sums();
}

}  // namespace etlens
