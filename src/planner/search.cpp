#include <algorithm>
#include <limits>

#include <etlens/planner/search.h>

namespace etlens::planner {
namespace {

constexpr uint64_t kStepsPerNode = 200;
constexpr uint64_t kStepsPerItem = 8;

/// If one lies right on top of the other, they can trade places and nothing else need move.
bool are_swappable(const Item& a, const Item& b) {
  return a.begin == b.begin && a.end == b.end && a.scope == b.scope && a.alignment == b.alignment &&
         a.size % a.alignment == 0 && b.size % b.alignment == 0;
}

}  // namespace

Search::Search(const Problem& problem, Budget budget)
    : problem_(problem),
      items_(problem.items),
      budget_(budget),
      states_(items_.size()),
      sections_(problem.loads.size()),
      loads_(problem.loads),
      bottoms_(loads_.size()) {}

Search::Outcome Search::run(Attempt attempt) {
  attempt_ = std::move(attempt);
  nodes_ = 0;
  has_given_up_ = false;
  Outcome outcome;
  if (solve_items(0, items_.size())) {
    Layout& layout = outcome.layout.emplace();
    for (size_t i = 0; i < items_.size(); ++i) {
      layout.offsets.push_back(states_[i].floor);
      layout.size = std::max(layout.size, states_[i].floor + items_[i].size);
    }
  } else {
    outcome.is_impossible = !has_given_up_;
  }
  undo_to(0);
  return outcome;
}

bool Search::solve_items(uint32_t first, uint32_t end) {
  const std::vector<Part> parts = split_into_parts(first, end);
  return std::ranges::all_of(parts, [&](const Part& part) { return solve_part(part); });
}

/// Temporal decomposition. The part that is likeliest to fail comes first.
std::vector<Search::Part> Search::split_into_parts(uint32_t first, uint32_t end) {
  std::vector<Part> parts;
  for (uint32_t i = first; i < end; ++i) {
    if (states_[i].status == Status::Placed) continue;
    if (parts.empty() || items_[i].begin >= parts.back().end_section) {
      parts.push_back({.first_item = i, .first_section = items_[i].begin});
    }
    parts.back().end_item = i + 1;
    parts.back().end_section = std::max(parts.back().end_section, items_[i].end);
  }
  const auto most_dead_ends = [&](const Part& part) {
    uint64_t most = 0;
    for (uint32_t s = part.first_section; s < part.end_section; ++s) {
      most = std::max(most, sections_[s].dead_ends);
    }
    return most;
  };
  if (parts.size() > 1) {
    std::ranges::stable_sort(parts, std::greater(), most_dead_ends);
  }
  return parts;
}

bool Search::solve_part(const Part& part) {
  while (true) {
    has_given_up_ = ++nodes_ > attempt_.max_nodes || budget_.is_exhausted();
    if (has_given_up_) return false;
    const int64_t level = gather_unplaced(part);
    if (level == kUnreachable || !lift_floating_items(level) || !sections_have_room(part)) {
      return false;
    }
    const uint32_t index = choose_item(part, level);
    const size_t trail_size = trail_.size();
    place(index, part);
    if (solve_items(part.first_item, part.end_item)) return true;
    if (has_given_up_) return false;
    undo_to(trail_size);
    rule_out(index, part);
  }
}

/// Returns the lowest level at which one of them rests. Nothing will be placed below that.
int64_t Search::gather_unplaced(const Part& part) {
  unplaced_.clear();
  int64_t level = kUnreachable;
  for (uint32_t i = part.first_item; i < part.end_item; ++i) {
    if (states_[i].status != Status::Placed) unplaced_.push_back(i);
    if (states_[i].status == Status::Resting) level = std::min(level, states_[i].floor);
  }
  budget_.spend(kStepsPerNode + kStepsPerItem * (part.end_item - part.first_item));
  return level;
}

/// A floating item must come to rest on a neighbour that is still unplaced.
bool Search::lift_floating_items(int64_t level) {
  for (const uint32_t i : unplaced_) {
    if (states_[i].status != Status::Floating) continue;
    const Item& item = items_[i];
    int64_t lowest_bottom = kUnreachable;
    int64_t lowest_top = kUnreachable;
    for (const uint32_t other : unplaced_) {
      if (items_[other].begin >= item.end) break;
      if (other == i || !problem_.conflict(item, items_[other])) continue;
      const int64_t bottom = std::max(level, states_[other].lowest);
      lowest_bottom = std::min(lowest_bottom, bottom);
      lowest_top = std::min(lowest_top, bottom + items_[other].size);
    }
    budget_.spend(unplaced_.size());
    // Dominance: it would fit the hole beneath it, and that has been tried.
    if (states_[i].floor + item.size <= lowest_bottom) return false;
    if (lowest_top > states_[i].lowest) edit(i).lowest = item.aligned(lowest_top);
  }
  return true;
}

/// Section inference: what remains in a section must fit above the lowest place open to any of it.
bool Search::sections_have_room(const Part& part) {
  std::fill(bottoms_.begin() + part.first_section, bottoms_.begin() + part.end_section,
            kUnreachable);
  bool has_room = true;
  for (const uint32_t i : unplaced_) {
    const Item& item = items_[i];
    const int64_t lowest = states_[i].lowest;
    has_room &= lowest + item.size <= attempt_.capacity;
    for (uint32_t s = item.begin; s < item.end; ++s) bottoms_[s] = std::min(bottoms_[s], lowest);
    budget_.spend(item.end - item.begin);
  }
  for (uint32_t s = part.first_section; s < part.end_section; ++s) {
    if (bottoms_[s] + loads_[s] <= attempt_.capacity) continue;
    ++sections_[s].dead_ends;
    has_room = false;
  }
  return has_room;
}

uint32_t Search::choose_item(const Part& part, int64_t level) {
  for (uint32_t s = part.first_section; s < part.end_section; ++s) sections_[s].candidates = 0;
  for (const uint32_t i : unplaced_) {
    if (states_[i].status != Status::Resting || states_[i].floor != level) continue;
    for (uint32_t s = items_[i].begin; s < items_[i].end; ++s) {
      Section& section = sections_[s];
      if (section.candidates++ == 0 ||
          attempt_.priorities[i] > attempt_.priorities[section.favourite]) {
        section.favourite = i;
      }
    }
    budget_.spend(items_[i].end - items_[i].begin);
  }

  uint32_t choice = 0;
  double least_freedom = std::numeric_limits<double>::infinity();
  for (uint32_t s = part.first_section; s < part.end_section; ++s) {
    const Section& section = sections_[s];
    if (section.candidates == 0) continue;
    const bool can_stay_empty = level + loads_[s] < attempt_.capacity;
    const double freedom = (section.candidates + (can_stay_empty ? 1.0 : 0.0)) / section.dead_ends;
    if (freedom < least_freedom) {
      least_freedom = freedom;
      choice = section.favourite;
    }
  }
  return choice;
}

void Search::place(uint32_t index, const Part& part) {
  const Item& item = items_[index];
  edit(index).status = Status::Placed;
  change_loads(item, -item.load);
  const int64_t top = states_[index].floor + item.size;
  for (uint32_t i = part.first_item; i < part.end_item && items_[i].begin < item.end; ++i) {
    if (states_[i].status == Status::Placed || states_[i].floor >= top ||
        !problem_.conflict(item, items_[i])) {
      continue;
    }
    ItemState& state = edit(i);
    state.floor = items_[i].aligned(top);
    // Of two that can be swapped, the other order has been tried.
    const bool still_floats = state.status == Status::Floating &&
                              (state.lowest > state.floor || are_swappable(item, items_[i]));
    state.status = still_floats ? Status::Floating : Status::Resting;
    state.lowest = std::max(state.lowest, state.floor);
  }
}

/// What has failed for one item would fail for its equals too.
void Search::rule_out(uint32_t index, const Part& part) {
  const Item& item = items_[index];
  for (uint32_t i = part.first_item; i < part.end_item; ++i) {
    const bool is_equal =
        i == index || (items_[i].size == item.size && are_swappable(item, items_[i]));
    if (is_equal && states_[i].status == Status::Resting) edit(i).status = Status::Floating;
  }
}

Search::ItemState& Search::edit(uint32_t index) {
  trail_.emplace_back(index, states_[index]);
  return states_[index];
}

void Search::undo_to(size_t trail_size) {
  for (; trail_.size() > trail_size; trail_.pop_back()) {
    const auto& [index, earlier] = trail_.back();
    if (states_[index].status == Status::Placed) change_loads(items_[index], items_[index].load);
    states_[index] = earlier;
  }
}

void Search::change_loads(const Item& item, int64_t change) {
  for (uint32_t s = item.begin; s < item.end; ++s) loads_[s] += change;
}

}  // namespace etlens::planner
