// The best order is NP-hard to find, so a few cheap ones compete with the original.
#include <algorithm>
#include <numeric>

#include <etlens/compiler/nodes.h>
#include <etlens/compiler/passes/dataflow.h>
#include <etlens/compiler/passes/passes.h>

namespace etlens::compiler {
namespace {

using NodeOrder = std::vector<size_t>;

// The memory in use while a graph's nodes run one by one.
class LiveBytes {
 public:
  explicit LiveBytes(const Dataflow& flow) : flow_(flow) {
    for (const Dataflow::Buffer& buffer : flow.buffers) {
      readers_left_.push_back(buffer.readers.size() + (buffer.is_output ? 1 : 0));
    }
  }

  uint64_t peak() const { return peak_; }
  size_t readers_left(size_t buffer) const { return readers_left_[buffer]; }

  bool would_grow(const Dataflow::Step& step) const {
    uint64_t made = 0;
    uint64_t freed = 0;
    for (const size_t buffer : step.makes) made += bytes(buffer);
    for (const size_t buffer : step.reads) freed += readers_left_[buffer] == 1 ? bytes(buffer) : 0;
    return made > freed;
  }

  void run(const Dataflow::Step& step) {
    for (const size_t buffer : step.makes) live_ += bytes(buffer);
    peak_ = std::max(peak_, live_ + step.body_bytes);
    for (const size_t buffer : step.reads)
      live_ -= --readers_left_[buffer] == 0 ? bytes(buffer) : 0;
    for (const size_t buffer : step.makes) live_ -= readers_left_[buffer] == 0 ? bytes(buffer) : 0;
  }

 private:
  uint64_t bytes(size_t buffer) const { return flow_.buffers[buffer].bytes; }

  const Dataflow& flow_;
  std::vector<size_t> readers_left_;
  uint64_t live_ = 0;
  uint64_t peak_ = 0;
};

uint64_t peak_of_order(const Dataflow& flow, const NodeOrder& order) {
  LiveBytes memory(flow);
  for (const size_t step : order) memory.run(flow.steps[step]);
  return memory.peak();
}

// Each node as late as possible: just before the first that needs it.
NodeOrder on_demand(const Dataflow& flow) {
  NodeOrder order;
  std::vector<bool> is_placed(flow.steps.size());
  std::vector<size_t> needs_seen(flow.steps.size());
  std::vector<size_t> path;
  for (size_t last = 0; last < flow.steps.size(); ++last) {
    if (flow.steps[last].followers.empty()) path.push_back(last);
    while (!path.empty()) {
      const size_t step = path.back();
      const std::vector<size_t>& needs = flow.steps[step].needs;
      if (needs_seen[step] == needs.size()) {
        is_placed[step] = true;
        order.push_back(step);
        path.pop_back();
      } else if (const size_t need = needs[needs_seen[step]++]; !is_placed[need]) {
        path.push_back(need);
      }
    }
  }
  return order;
}

// Follows `base`, but runs a node as soon as it frees at least as much as it takes.
NodeOrder freeing_early(const Dataflow& flow, const NodeOrder& base) {
  LiveBytes memory(flow);
  NodeOrder order;
  std::vector<bool> is_placed(flow.steps.size());
  std::vector<size_t> needs_left;
  for (const Dataflow::Step& step : flow.steps) needs_left.push_back(step.needs.size());

  std::vector<size_t> candidates;
  const auto place = [&](size_t index) {
    const Dataflow::Step& step = flow.steps[index];
    is_placed[index] = true;
    order.push_back(index);
    memory.run(step);
    for (const size_t follower : step.followers) {
      if (--needs_left[follower] == 0) candidates.push_back(follower);
    }
    for (const size_t buffer : step.reads) {
      if (memory.readers_left(buffer) != 1) continue;
      const std::vector<size_t>& readers = flow.buffers[buffer].readers;
      candidates.insert(candidates.end(), readers.begin(), readers.end());
    }
  };
  for (const size_t next : base) {
    if (!is_placed[next]) place(next);
    while (!candidates.empty()) {
      const size_t index = candidates.back();
      candidates.pop_back();
      if (!is_placed[index] && needs_left[index] == 0 && !memory.would_grow(flow.steps[index])) {
        place(index);
      }
    }
  }
  return order;
}

// Returns the peak.
uint64_t schedule_graph(Graph& graph, const Graph& top) {
  Dataflow flow(graph, top);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    uint64_t& bytes = flow.steps[i].body_bytes;
    edit_bodies(graph.nodes[i],
                [&](Graph& body) { bytes = std::max(bytes, schedule_graph(body, top)); });
  }

  NodeOrder best(graph.nodes.size());
  std::iota(best.begin(), best.end(), 0);
  uint64_t lowest = peak_of_order(flow, best);
  const NodeOrder lazy = on_demand(flow);
  for (const NodeOrder& order : {freeing_early(flow, best), lazy, freeing_early(flow, lazy)}) {
    if (const uint64_t peak = peak_of_order(flow, order); peak < lowest) {
      lowest = peak;
      best = order;
    }
  }

  std::vector<Node> nodes;
  nodes.reserve(best.size());
  for (const size_t index : best) nodes.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(nodes);
  return lowest;
}

}  // namespace

void schedule(Model& model) { schedule_graph(model.exported.graph, model.exported.graph); }

}  // namespace etlens::compiler
