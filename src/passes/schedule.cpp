// The best order is NP-hard to find, so a few cheap ones compete with the original.
#include <algorithm>
#include <numeric>

#include <etlens/passes/dataflow.h>
#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

using StepOrder = std::vector<size_t>;

// The memory in use while a region's operations run one by one.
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
    peak_ = std::max(peak_, live_ + step.region_bytes);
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

uint64_t peak_of_order(const Dataflow& flow, const StepOrder& order) {
  LiveBytes memory(flow);
  for (const size_t step : order) memory.run(flow.steps[step]);
  return memory.peak();
}

// Each step as late as possible: just before the first that needs it.
StepOrder on_demand(const Dataflow& flow) {
  StepOrder order;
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

// Follows `base`, but runs a step as soon as it frees at least as much as it takes.
StepOrder freeing_early(const Dataflow& flow, const StepOrder& base) {
  LiveBytes memory(flow);
  StepOrder order;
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
uint64_t schedule_region(const Function& function, Region& region) {
  Dataflow flow(function, region);
  for (Dataflow::Step& step : flow.steps) {
    for (Region& inner : step.op->regions) {
      step.region_bytes = std::max(step.region_bytes, schedule_region(function, inner));
    }
  }

  StepOrder best(flow.steps.size());
  std::iota(best.begin(), best.end(), 0);
  uint64_t lowest = peak_of_order(flow, best);
  const StepOrder lazy = on_demand(flow);
  for (const StepOrder& order : {freeing_early(flow, best), lazy, freeing_early(flow, lazy)}) {
    if (const uint64_t peak = peak_of_order(flow, order); peak < lowest) {
      lowest = peak;
      best = order;
    }
  }

  const auto yield = std::prev(region.ops.end());
  for (const size_t index : best) {
    region.ops.splice(yield, region.ops, flow.steps[index].op->position);
  }
  return lowest;
}

}  // namespace

void schedule(Function& function) { schedule_region(function, function.body()); }

}  // namespace etlens::ir
