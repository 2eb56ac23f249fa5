#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include <etlens/core/text.h>
#include <etlens/program/lifetimes.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

using LiveSet = std::set<ValueId>;

// A set of values that can also be searched by where their bytes lie.
class PlacedValues {
 public:
  using Owners = std::vector<std::set<size_t>>;  // By value: the lifetimes whose bytes it may name.
  using Holder = std::pair<ValueId, size_t>;     // A value, and one of its owners.

  PlacedValues(const Owners& owners, const std::vector<Lifetime>& lifetimes)
      : owners_(owners), lifetimes_(lifetimes) {}

  const LiveSet& ids() const { return ids_; }

  void insert(ValueId id) {
    if (!ids_.insert(id).second) return;
    for (const size_t owner : owners_[id]) {
      SizeClass& alike = class_of(owner);
      alike.largest = std::max(alike.largest, lifetimes_[owner].size);
      alike.places.insert(place_of(id, owner));
    }
  }

  void insert_all(const auto& values) {
    for (const ValueId id : values) insert(id);
  }

  // False if it was not there.
  bool erase(ValueId id) {
    if (ids_.erase(id) == 0) return false;
    for (const size_t owner : owners_[id]) class_of(owner).places.erase(place_of(id, owner));
    return true;
  }

  void clear() {
    ids_.clear();
    classes_.clear();
  }

  // In ascending order: all that overlap `other`, and perhaps a few of their neighbours.
  std::vector<Holder> near(const Lifetime& other) const {
    std::vector<Holder> found;
    const auto [arena, offset] = other.placement;
    const Place end{arena, offset + other.size, {}};
    for (const auto& [width, alike] : classes_) {
      auto place = alike.places.lower_bound({arena, offset - std::min(offset, alike.largest), {}});
      for (; place != alike.places.end() && *place < end; ++place) {
        found.push_back(std::get<Holder>(*place));
      }
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  using Place = std::tuple<uint32_t, uint64_t, Holder>;  // By arena and offset.

  // Sizes within a factor of two, so that a search need not start far before its offset.
  struct SizeClass {
    uint64_t largest = 0;
    std::set<Place> places;
  };

  SizeClass& class_of(size_t owner) { return classes_[std::bit_width(lifetimes_[owner].size)]; }

  Place place_of(ValueId id, size_t owner) const {
    return {lifetimes_[owner].placement.arena, lifetimes_[owner].placement.offset, {id, owner}};
  }

  const Owners& owners_;
  const std::vector<Lifetime>& lifetimes_;
  LiveSet ids_;
  std::map<uint64_t, SizeClass> classes_;
};

// Classic backward liveness over values. A live alias then keeps alive all that it may point at.
class LifetimeFinder {
 public:
  LifetimeFinder(const Method& method, const AccessHints& hints)
      : method_(method),
        end_(static_cast<int32_t>(method.instructions.size())),
        is_unconditional_(unconditional_jumps(method)),
        use_{accesses_of(method, hints)},
        owners_(method.values.size()) {}

  MemoryUse find() && {
    find_owners();
    check_views();
    for (const ValueId id : method_.outputs) live_at_[end_].insert(use_.accesses.base[id]);
    for (const ValueId id : use_.accesses.state) live_at_[end_].insert(id);
    while (sweep(/*is_final=*/false)) {
    }
    sweep(/*is_final=*/true);
    std::ranges::stable_sort(use_.collisions, {}, &Collision::instruction);
    return std::move(use_);
  }

 private:
  void add_owner(ValueId id, int32_t written_at = -1, bool is_state = false) {
    const TensorSpec* tensor = method_.tensor(id);
    if (tensor == nullptr || !tensor->placement || !owners_[id].empty()) return;
    owners_[id] = {use_.lifetimes.size()};
    use_.lifetimes.push_back(
        {id, 0, *tensor->placement, tensor->nbytes(), end_, -1, is_state, written_at});
  }

  // For each value, the lifetimes whose bytes it may name. The target of a move has several.
  void find_owners() {
    const std::vector<Access>& accesses = use_.accesses.by_instruction;
    for (const ValueId id : use_.accesses.state) add_owner(id, -1, /*is_state=*/true);
    for (const ValueId id : method_.inputs) add_owner(id);
    std::set<ValueId> aliased;
    for (int32_t index = 0; index < end_; ++index) {
      const Access& access = accesses[index];
      for (const auto& alias : access.aliases) aliased.insert(alias.first);
      for (const ValueId id : access.writes) add_owner(id, index);
      for (const ValueId id : access.starts) add_owner(id, index);
      for (const ValueId id : access.updates) {
        if (!aliased.contains(id)) add_owner(id, index);
      }
    }
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const Access& access : accesses) {
        for (const auto& [to, from] : access.aliases) {
          const size_t before = owners_[to].size();
          if (to != from) owners_[to].insert(owners_[from].begin(), owners_[from].end());
          has_grown |= owners_[to].size() > before;
        }
      }
    }
  }

  void check_views() {
    for (ValueId id = 0; id < std::ssize(method_.values); ++id) {
      const ValueId base = use_.accesses.base[id];
      if (base == id) continue;
      MovedView view{id};
      bool is_misplaced = owners_[base].empty();
      for (const size_t owner : owners_[base]) {
        const Lifetime& lifetime = use_.lifetimes[owner];
        view.sources.push_back(lifetime.value);
        is_misplaced |= lifetime.placement != method_.tensor(id)->placement;
      }
      if (is_misplaced && method_.tensor(id)->nbytes() > 0) use_.misplaced_views.push_back(id);
      if (!view.sources.empty() && view.sources != std::vector{base}) {
        use_.moved_views.push_back(view);
      }
    }
  }

  // One pass from the end to the start. Returns whether a loop's head learned something new.
  bool sweep(bool is_final) {
    std::set<int32_t> targets;
    for (const Instruction& instruction : method_.instructions) {
      if (const auto* jump = std::get_if<JumpFalseCall>(&instruction)) {
        targets.insert(jump->destination);
      }
    }
    if (targets.empty() && !is_final) return false;

    bool has_changed = false;
    PlacedValues live(owners_, use_.lifetimes);
    live.insert_all(live_at_[end_]);
    // A lifetime is a range, so it is enough to extend it where its value enters or leaves the set.
    if (is_final) extend(live.ids(), end_);
    for (int32_t index = end_ - 1; index >= 0; --index) {
      if (const auto* jump = std::get_if<JumpFalseCall>(&method_.instructions[index])) {
        if (is_unconditional_[index]) {
          if (is_final) extend(live.ids(), index + 1);
          live.clear();
        }
        live.insert_all(live_at_[jump->destination]);
        if (is_final) extend(live_at_[jump->destination], index);
      }
      step_back(index, live, is_final);
      if (targets.contains(index) && live_at_[index] != live.ids()) {
        live_at_[index] = live.ids();
        has_changed = true;
      }
    }
    if (is_final) check_entry(live);
    return has_changed;
  }

  // Turns what is live after the instruction into what is live before it.
  void step_back(int32_t index, PlacedValues& live, bool is_final) {
    const Access& access = use_.accesses.by_instruction[index];
    if (is_final) {
      extend(access.writes, index);
      extend(access.reads, index);
      extend(access.starts, index);
    }
    for (const ValueId id : access.starts) live.erase(id);
    for (const auto& alias : access.aliases) {
      if (live.erase(alias.first) && is_final) extend(std::array{alias.first}, index);
    }
    PlacedValues results(owners_, use_.lifetimes);
    for (const ValueId id : access.writes) {
      if (live.erase(id)) results.insert(id);
    }
    spent_.clear();
    std::ranges::copy_if(access.reusable, std::back_inserter(spent_),
                         [&](ValueId id) { return !live.ids().contains(id); });
    live.insert_all(access.reads);
    if (!is_final) return;

    for (const ValueId id : access.writes) {
      check_write(id, index, live, /*is_whole=*/true);
      check_write(id, index, results, /*is_whole=*/true);
    }
    for (const ValueId id : access.updates) check_write(id, index, live, /*is_whole=*/false);
    if (const auto* call = std::get_if<DelegateCall>(&method_.instructions[index])) {
      for (size_t i = 0; i < call->scratch.size(); ++i) {
        const Scratch& scratch = call->scratch[i];
        use_.lifetimes.push_back(
            {-1, i, scratch.placement, scratch.size, index, index, false, index});
        for (const PlacedValues* others : {&live, &results}) {
          check_lifetime(use_.lifetimes.size() - 1, -1, index, *others, /*is_whole=*/true);
        }
      }
    }
  }

  void check_entry(PlacedValues& live) {
    spent_.clear();
    extend(live.ids(), -1);
    extend(method_.inputs, -1);
    extend(use_.accesses.state, -1);
    // Inputs are set one by one, so each may land on those before it, and on state.
    for (auto input = method_.inputs.rbegin(); input != method_.inputs.rend(); ++input) {
      live.erase(*input);
      check_write(*input, -1, live, /*is_whole=*/true);
    }
  }

  template <class Values>
  void extend(const Values& values, int32_t index) {
    for (const ValueId id : values) {
      for (const size_t owner : owners_[id]) {
        Lifetime& lifetime = use_.lifetimes[owner];
        lifetime.first = std::min(lifetime.first, index);
        lifetime.last = std::max(lifetime.last, index);
      }
    }
  }

  void check_write(ValueId id, int32_t index, const PlacedValues& live, bool is_whole) {
    // An update through an alias lands on one of its owners, and they may share their bytes.
    if (owners_[id].size() == 1) check_lifetime(*owners_[id].begin(), id, index, live, is_whole);
  }

  void check_lifetime(size_t owner, ValueId id, int32_t index, const PlacedValues& live,
                      bool is_whole) {
    if (use_.collisions.size() >= kMaxCollisions) return;
    const Lifetime& written = use_.lifetimes[owner];
    for (const auto& [other, other_owner] : live.near(written)) {
      if (other == id) continue;
      // Writing a tensor anew does harm an alias of its old contents. Updating it is meant to.
      if (other_owner == owner && !is_whole) continue;
      const Lifetime& held = use_.lifetimes[other_owner];
      const uint64_t start = std::max(written.placement.offset, held.placement.offset);
      const uint64_t end =
          std::min(written.placement.offset + written.size, held.placement.offset + held.size);
      if (written.placement.arena != held.placement.arena || start >= end) continue;
      if (held.placement == written.placement && std::ranges::find(spent_, other) != spent_.end()) {
        use_.reuses.emplace_back(held.value, id);
        continue;
      }
      if (use_.collisions.size() < kMaxCollisions && reported_.emplace(held.value, id).second) {
        use_.collisions.push_back({held.value,
                                   id,
                                   index,
                                   next_reader(other, index),
                                   {held.placement.arena, start},
                                   end - start});
      }
    }
  }

  std::optional<int32_t> next_reader(ValueId id, int32_t from) const {
    for (int32_t index = std::max(from, 0); index < end_; ++index) {
      const std::vector<ValueId>& reads = use_.accesses.by_instruction[index].reads;
      if (std::ranges::find(reads, id) != reads.end()) return index;
    }
    return std::nullopt;
  }

  static constexpr size_t kMaxCollisions = 1000;

  const Method& method_;
  int32_t end_;
  std::vector<bool> is_unconditional_;
  MemoryUse use_;
  PlacedValues::Owners owners_;
  std::map<int32_t, LiveSet> live_at_;  // Before each jump's destination, and at the end.
  std::vector<ValueId> spent_;  // The instruction's reusable reads that nothing needs later.
  std::set<std::pair<ValueId, ValueId>> reported_;
};

}  // namespace

MemoryUse memory_use_of(const Method& method, const AccessHints& hints) {
  return LifetimeFinder(method, hints).find();
}

std::string describe(const Collision& collision, const std::function<std::string(ValueId)>& name) {
  const auto named = [&](ValueId id) {
    return id < 0 ? "its scratch" : name ? name(id) : format("value {}", id);
  };
  return format("{} writes {} over {}, which {} ({} bytes at offset {} of arena {})",
                collision.instruction >= 0 ? format("instruction {}", collision.instruction)
                                           : "setting the inputs",
                named(collision.overwriting_value), named(collision.live_value),
                collision.reader ? format("instruction {} still needs", *collision.reader)
                                 : "is still needed afterwards",
                collision.size, collision.placement.offset, collision.placement.arena);
}

}  // namespace etlens
