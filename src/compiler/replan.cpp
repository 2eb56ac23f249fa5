#include <numeric>
#include <set>

#include <etlens/compiler/replan.h>
#include <etlens/core/error.h>
#include <etlens/program/operands.h>
#include <etlens/program/shared_state.h>

namespace etlens {
namespace {

// State among the activations that lies at one place in several methods, so that an app may be
// sharing it: offset and size, and its new offset.
using CommonState = std::map<std::pair<uint64_t, uint64_t>, uint64_t>;

struct Alignment {
  uint64_t of_offsets = kDefaultAlignment;
  uint64_t of_sizes = kDefaultAlignment;
};

// A file does not state its alignment, so this is what all offsets in the arena have. Padding after
// a tensor proves it. Without any it may be chance, and then it is kept only up to a page.
Alignment alignment_in(const MemoryUse& use, uint32_t arena) {
  constexpr uint64_t kPage = 4096;
  std::set<uint64_t> offsets;
  std::set<uint64_t> ends;
  uint64_t bits = 0;
  for (const Lifetime& each : use.lifetimes) {
    if (each.placement.arena != arena || each.size == 0) continue;
    bits |= each.placement.offset;
    offsets.insert(each.placement.offset);
    ends.insert(align_up(each.placement.offset + each.size, kDefaultAlignment));
  }
  const uint64_t common = std::max(bits & (0 - bits), kDefaultAlignment);
  const bool shows_padding = std::any_of(ends.begin(), ends.end(), [&](uint64_t end) {
    const uint64_t next = align_up(end, common);
    return offsets.contains(next) && !ends.contains(next);
  });
  return shows_padding ? Alignment{common, common} : Alignment{std::min(common, kPage)};
}

// The problem of one arena of one method. Lifetimes that must stay together are one buffer.
class ArenaProblem {
 public:
  ArenaProblem(const Method& method, const MemoryUse& use, uint32_t arena, Alignment alignment)
      : method_(method),
        use_(use),
        arena_(arena),
        alignment_(alignment),
        leader_(use.lifetimes.size()) {
    std::iota(leader_.begin(), leader_.end(), 0);
    for (size_t i = 0; i < use.lifetimes.size(); ++i) lifetime_of_[use.lifetimes[i].value] = i;
    for (const auto& [a, b] : use.accesses.possible_views) tie(a, b);
    for (const auto& [operand, result] : use.reuses) tie(result, operand);
    for (const MovedView& view : use.moved_views) {
      for (const ValueId source : view.sources) tie(source, view.sources.front());
    }
  }

  bool is_aligned() const {
    return std::all_of(use_.lifetimes.begin(), use_.lifetimes.end(), [&](const Lifetime& each) {
      return each.placement.arena != arena_ || each.size == 0 ||
             each.placement.offset % alignment_.of_offsets == 0;
    });
  }

  bool is_sound() const {
    return use_.misplaced_views.empty() &&
           std::none_of(use_.collisions.begin(), use_.collisions.end(),
                        [&](const Collision& each) { return each.placement.arena == arena_; });
  }

  /// Plans all but the shared state, which takes the arena's first bytes.
  ArenaPlan solve(const CommonState& shared, const planner::Options& options, bool shares_branches,
                  uint64_t padding) {
    const uint64_t reserved = collect_buffers(shared, shares_branches);
    planner::Options rest = options;
    if (rest.capacity) *rest.capacity -= std::min(*rest.capacity, reserved + padding);
    const planner::Plan plan = planner::plan(buffers_, rest);
    for (const auto& [leader, buffer] : buffer_of_) {
      offsets_[leader] = reserved + plan.offsets[buffer];
    }

    const planner::Peak peak = planner::find_peak(buffers_);
    ArenaPlan result{.arena = arena_,
                     .bytes_before = method_.arena_sizes[arena_],
                     .bytes = std::max(reserved + plan.size + padding, largest_tensor()),
                     .lower_bound = reserved + peak.bytes + padding,
                     .peak_instruction = static_cast<int32_t>(peak.time)};
    const std::set<size_t> alive(peak.buffers.begin(), peak.buffers.end());
    for (const auto& entry : offsets_) {
      const auto buffer = buffer_of_.find(entry.first);
      if (buffer != buffer_of_.end() && !alive.contains(buffer->second)) continue;
      if (use_.lifetimes[entry.first].size > 0) {
        result.at_peak.push_back(use_.lifetimes[entry.first]);
      }
    }
    std::stable_sort(result.at_peak.begin(), result.at_peak.end(),
                     [](const Lifetime& a, const Lifetime& b) { return a.size > b.size; });
    return result;
  }

  void apply(Method& method, uint64_t arena_bytes) const {
    method.arena_sizes[arena_] = arena_bytes;
    std::map<ValueId, ValueId> followed;
    for (const MovedView& view : use_.moved_views) {
      followed[view.view] = followed[use_.accesses.base[view.view]] = view.sources.front();
    }
    for (ValueId id = 0; id < std::ssize(method.values); ++id) {
      auto* tensor = std::get_if<TensorSpec>(&method.values[id]);
      if (tensor == nullptr || !tensor->placement || tensor->placement->arena != arena_) continue;
      // The target of a move is planned too, though its bytes are never used.
      const auto owner =
          lifetime_of_.find(followed.contains(id) ? followed[id] : use_.accesses.base[id]);
      tensor->placement->offset = owner != lifetime_of_.end() ? offset_of(owner->second) : 0;
    }
    for (size_t i = 0; i < use_.lifetimes.size(); ++i) {
      const Lifetime& lifetime = use_.lifetimes[i];
      if (lifetime.value >= 0 || lifetime.placement.arena != arena_) continue;
      auto& call = std::get<DelegateCall>(method.instructions[lifetime.first]);
      call.scratch[lifetime.scratch].placement.offset = offset_of(i);
    }
  }

 private:
  size_t leader_of(size_t index) const {
    while (leader_[index] != index) index = leader_[index];
    return index;
  }

  uint64_t offset_of(size_t lifetime) const {
    const auto found = offsets_.find(leader_of(lifetime));
    return found != offsets_.end() ? found->second : 0;
  }

  void tie(ValueId a, ValueId b) {
    if (!lifetime_of_.contains(a) || !lifetime_of_.contains(b)) return;
    leader_[leader_of(lifetime_of_[a])] = leader_of(lifetime_of_[b]);
  }

  uint64_t largest_tensor() const {
    uint64_t largest = 0;
    for (const ValueSpec& value : method_.values) {
      const auto* tensor = std::get_if<TensorSpec>(&value);
      if (tensor != nullptr && tensor->placement && tensor->placement->arena == arena_) {
        largest = std::max(largest, tensor->nbytes());
      }
    }
    return largest;
  }

  // Returns the bytes that shared state takes.
  uint64_t collect_buffers(const CommonState& shared, bool shares_branches) {
    const std::vector<Conditional> conditionals =
        shares_branches ? conditionals_of(method_) : std::vector<Conditional>();
    uint64_t reserved = 0;
    for (size_t i = 0; i < use_.lifetimes.size(); ++i) {
      const Lifetime& lifetime = use_.lifetimes[i];
      if (lifetime.placement.arena != arena_) continue;
      const uint64_t size = align_up(lifetime.size, alignment_.of_sizes);
      if (const auto slot = shared.find({lifetime.placement.offset, lifetime.size});
          lifetime.is_state && slot != shared.end()) {
        offsets_[i] = slot->second;
        reserved = std::max(reserved, slot->second + size);
        continue;
      }
      const auto [entry, is_new] = buffer_of_.try_emplace(leader_of(i), buffers_.size());
      if (is_new) {
        buffers_.push_back({lifetime.first, lifetime.last + 1, size, alignment_.of_offsets,
                            branches_at(lifetime.written_at, conditionals)});
        continue;
      }
      planner::Buffer& buffer = buffers_[entry->second];
      buffer = {std::min<int64_t>(buffer.lower, lifetime.first),
                std::max<int64_t>(buffer.upper, lifetime.last + 1), std::max(buffer.size, size),
                alignment_.of_offsets};
    }
    return align_up(reserved, alignment_.of_offsets);
  }

  static std::vector<planner::Branch> branches_at(int32_t index,
                                                  const std::vector<Conditional>& conditionals) {
    std::vector<planner::Branch> branches;
    for (const Conditional& each : conditionals) {
      if (each.first <= index && index < each.end) {
        branches.push_back({each.first, index < each.middle ? 0 : 1});
      }
    }
    return branches;
  }

  const Method& method_;
  const MemoryUse& use_;
  uint32_t arena_;
  Alignment alignment_;
  std::vector<size_t> leader_;  // By lifetime: a union-find forest.
  std::map<ValueId, size_t> lifetime_of_;
  std::vector<planner::Buffer> buffers_;
  std::map<size_t, size_t> buffer_of_;  // By leader, as is the next.
  std::map<size_t, uint64_t> offsets_;
};

class Replanner {
 public:
  Replanner(const Program& program, const std::vector<AccessHints>& hints,
            const ReplanOptions& options)
      : program_(program),
        hints_(hints),
        options_(options),
        state_arenas_(shared_state_of(program).arenas) {
    for (size_t i = 0; i < hints.size(); ++i) {
      uses_.push_back(memory_use_of(program.methods[i], hints[i]));
    }
  }

  /// Nothing if the result is not sound.
  std::optional<std::vector<std::vector<ArenaPlan>>> plan_into(Program& result,
                                                               bool shares_branches) {
    std::vector<std::vector<ArenaPlan>> plans(uses_.size());
    size_t arenas = 0;
    for (const Method& method : program_.methods) {
      arenas = std::max(arenas, method.arena_sizes.size());
    }
    for (uint32_t arena = 1; arena < arenas; ++arena) {
      plan_arena(arena, shares_branches, result, plans);
    }
    for (size_t i = 0; i < uses_.size(); ++i) {
      if (!memory_use_of(result.methods[i], hints_[i]).is_sound()) return std::nullopt;
    }
    return plans;
  }

 private:
  Alignment alignment_of(const MemoryUse& use, uint32_t arena) const {
    if (options_.alignment) return {*options_.alignment, *options_.alignment};
    return alignment_in(use, arena);
  }

  CommonState common_state_in(uint32_t arena) const {
    uint64_t alignment = 1;
    std::map<std::pair<uint64_t, uint64_t>, size_t> methods;
    for (const MemoryUse& use : uses_) {
      alignment = std::max(alignment, alignment_of(use, arena).of_offsets);
      for (const Lifetime& each : use.lifetimes) {
        if (each.is_state && each.placement.arena == arena) {
          ++methods[{each.placement.offset, each.size}];
        }
      }
    }
    CommonState shared;
    uint64_t next = 0;
    for (const auto& [extent, count] : methods) {
      if (count > 1) {
        shared[extent] = std::exchange(next, next + align_up(extent.second, alignment));
      }
    }
    return shared;
  }

  bool must_change(const ArenaProblem& problem) const {
    return !problem.is_sound() || (options_.alignment && !problem.is_aligned());
  }

  void plan_arena(uint32_t arena, bool shares_branches, Program& result,
                  std::vector<std::vector<ArenaPlan>>& plans) const {
    const CommonState shared = common_state_in(arena);
    std::map<size_t, ArenaProblem> problems;
    bool must_any_change = false;
    bool would_any_grow = false;
    for (size_t i = 0; i < uses_.size(); ++i) {
      const Method& method = program_.methods[i];
      if (arena >= method.arena_sizes.size()) continue;
      ArenaProblem& problem =
          problems.try_emplace(i, method, uses_[i], arena, alignment_of(uses_[i], arena))
              .first->second;
      const uint64_t padding = i < options_.tail_padding.size() ? options_.tail_padding[i] : 0;
      const ArenaPlan& plan = plans[i].emplace_back(problem.solve(
          shared, options_.planner, shares_branches, std::min(padding, slack_of(i, arena))));
      must_any_change |= must_change(problem);
      would_any_grow |= plan.bytes > plan.bytes_before;
    }
    for (const auto& [i, problem] : problems) {
      ArenaPlan& plan = plans[i].back();
      // Shared state moves in every method or in none.
      const bool is_better = shared.empty() ? must_change(problem) || plan.bytes < plan.bytes_before
                                            : must_any_change || !would_any_grow;
      if (state_arenas_.contains(arena) && options_.alignment && !problem.is_aligned()) {
        throw Error(format("arena {} holds state that cannot move, and is not aligned to {} bytes",
                           arena, *options_.alignment),
                    "Export it with that alignment", program_.file_name);
      }
      if (is_better && !state_arenas_.contains(arena)) {
        problem.apply(result.methods[i], plan.bytes);
      } else {
        plan.bytes = plan.bytes_before;
        plan.lower_bound =
            state_arenas_.contains(arena) ? plan.bytes : std::min(plan.lower_bound, plan.bytes);
      }
    }
  }

  // The bytes that the old plan left after its last tensor.
  uint64_t slack_of(size_t method, uint32_t arena) const {
    uint64_t end = 0;
    for (const Lifetime& each : uses_[method].lifetimes) {
      if (each.placement.arena == arena) end = std::max(end, each.placement.offset + each.size);
    }
    return program_.methods[method].arena_sizes[arena] - end;
  }

  const Program& program_;
  const std::vector<AccessHints>& hints_;
  const ReplanOptions& options_;
  std::set<uint32_t> state_arenas_;  // Each method may use only a part, so nothing in them moves.
  std::vector<MemoryUse> uses_;
};

}  // namespace

std::vector<std::vector<ArenaPlan>> replan(Program& program, const std::vector<AccessHints>& hints,
                                           const ReplanOptions& options) {
  Replanner replanner(program, hints, options);
  // A loop can carry one branch's result into a turn that takes the other, so that they do meet.
  for (const bool shares_branches : {true, false}) {
    Program result = program;
    if (auto plans = replanner.plan_into(result, shares_branches)) {
      program = std::move(result);
      return std::move(*plans);
    }
  }
  throw Error(
      "no choice of offsets makes it sound, as an instruction overwrites what it still needs",
      "`etlens verify` shows where; export the program again", program.file_name);
}

}  // namespace etlens
