// Operations run in stages that take turns: even stages are portable, and each odd one is a call of
// the delegate. Putting each operation in the first stage that it can have gives the fewest stages.
#include <algorithm>
#include <numeric>
#include <unordered_map>

#include <etlens/passes/dataflow.h>
#include <etlens/passes/partition.h>

namespace etlens::ir {
namespace {

using Stages = std::vector<int64_t>;  // By step.

bool is_call_stage(int64_t stage) { return stage % 2 == 1; }

bool suits(Side side, int64_t stage) {
  if (side == Side::Portable) return !is_call_stage(stage);
  return (side != Side::Delegate && side != Side::WithUsers) || is_call_stage(stage);
}

class Stager {
 public:
  Stager(const Function& function, const Dataflow& flow, std::vector<Side> sides)
      : function_(function), flow_(flow), sides_(std::move(sides)) {}

  Stages run() && {
    settle_last_resorts();
    Stages stages = earliest(latest(last_stage()));
    delay(stages);
    return stages;
  }

 private:
  // With `limits`, an operation that can go either way joins a call wherever they allow it.
  Stages earliest(const Stages& limits = {}) const {
    Stages stages(sides_.size());
    for (size_t i = 0; i < stages.size(); ++i) {
      int64_t& stage = stages[i];
      for (const size_t need : flow_.steps[i].needs) stage = std::max(stage, stages[need]);
      const bool joins_call = sides_[i] == Side::Either && !is_call_stage(stage) &&
                              !limits.empty() && stage < limits[i];
      if (joins_call || !suits(sides_[i], stage)) ++stage;
    }
    return stages;
  }

  // It is a portable one, and may be empty.
  int64_t last_stage() const {
    const int64_t last = std::ranges::max(earliest());
    return is_call_stage(last) ? last + 1 : last;
  }

  int64_t first_follower(size_t step, const Stages& stages, int64_t last) const {
    for (const size_t follower : flow_.steps[step].followers) {
      last = std::min(last, stages[follower]);
    }
    return last;
  }

  Stages latest(int64_t last) const {
    Stages stages(sides_.size());
    for (size_t i = stages.size(); i-- > 0;) {
      stages[i] = first_follower(i, stages, last);
      if (!suits(sides_[i], stages[i])) --stages[i];
    }
    return stages;
  }

  void settle_last_resorts() {
    std::vector<Side> inside = sides_;
    std::ranges::replace(inside, Side::LastResort, Side::Either);
    const int64_t fewest = last_stage();
    std::ranges::replace(sides_, Side::LastResort, Side::Portable);
    if (last_stage() > fewest) sides_ = std::move(inside);
  }

  bool takes_more_memory(const Dataflow::Step& step) const {
    const auto bytes_of = [&](const std::vector<size_t>& buffers) {
      uint64_t bytes = 0;
      for (const size_t buffer : buffers) bytes += flow_.buffers[buffer].bytes;
      return bytes;
    };
    return bytes_of(step.makes) > bytes_of(step.reads);
  }

  bool is_returned(const Op& op) const {
    const auto yields = [](const Op* user) { return user->kind == Op::Kind::Yield; };
    return std::ranges::any_of(function_[op.result()].users, yields);
  }

  // Moves some operations towards their users, which stay where they are.
  void delay(Stages& stages) const {
    for (size_t i = stages.size(); i-- > 0;) {
      const Dataflow::Step& step = flow_.steps[i];
      if (step.followers.empty()) continue;
      const int64_t slack = first_follower(i, stages, INT64_MAX) - stages[i];
      if (sides_[i] == Side::WithOperands) {
        // As the output of a call, a view would be a copy.
        if (slack > 0 && !is_returned(*step.op)) stages[i] += slack - (stages[i] + slack) % 2;
      } else if (sides_[i] == Side::WithUsers || takes_more_memory(step)) {
        stages[i] += slack - slack % 2;
      }
    }
  }

  const Function& function_;
  const Dataflow& flow_;
  std::vector<Side> sides_;
};

// How many values would cross the edge of a call, as operations join it.
class ArgumentCount {
 public:
  size_t count() const { return inputs_ + uses_left_.size(); }

  void add(const Function& function, const Op& op) {
    op.for_each_operand([&](Id id) {
      const auto found = uses_left_.find(id);
      if (found == uses_left_.end()) {
        ++inputs_;  // Each use counts, as a backend may want a constant in several layouts.
      } else if (--found->second == 0) {
        uses_left_.erase(found);
      }
    });
    for (const Id id : op.results) {
      if (function.is_used(id)) uses_left_[id] = function[id].users.size();
    }
  }

 private:
  size_t inputs_ = 0;
  std::unordered_map<Id, size_t> uses_left_;  // Of the call's own values.
};

class Partitioner {
 public:
  Partitioner(Function& function, const std::function<Side(const Op&)>& side_of,
              size_t most_arguments)
      : function_(function), side_of_(side_of), most_arguments_(most_arguments) {}

  void run(Region& region) {
    const Dataflow flow(function_, region);
    if (flow.steps.empty()) return;
    std::vector<Side> sides;
    for (const Dataflow::Step& step : flow.steps) {
      for (Region& inner : step.op->regions) run(inner);
      sides.push_back(side_of_(*step.op));
    }
    const Stages stages = Stager(function_, flow, sides).run();
    std::vector<size_t> order(stages.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t step) { return stages[step]; });

    const auto yield = std::prev(region.ops.end());
    std::optional<ArgumentCount> call;
    size_t waiting = 0;  // Operations in the call whose users must join it too.
    for (const size_t step : order) {
      Op& op = *flow.steps[step].op;
      region.ops.splice(yield, region.ops, op.position);
      if (!is_call_stage(stages[step])) {
        call.reset();
        continue;
      }
      if (!call || (call->count() > most_arguments_ - kRoomForOneNode && waiting == 0)) {
        call.emplace();
        ++last_partition_;
      }
      call->add(function_, op);
      op.partition = last_partition_;
      if (sides[step] == Side::WithUsers) waiting += flow.steps[step].followers.size();
      for (const size_t need : flow.steps[step].needs) waiting -= sides[need] == Side::WithUsers;
    }
  }

 private:
  static constexpr size_t kRoomForOneNode = 64;

  Function& function_;
  const std::function<Side(const Op&)>& side_of_;
  size_t most_arguments_;
  int32_t last_partition_ = -1;
};

}  // namespace

void partition(Function& function, const std::function<Side(const Op&)>& side_of,
               size_t most_arguments) {
  Partitioner(function, side_of, most_arguments).run(function.body());
}

}  // namespace etlens::ir
