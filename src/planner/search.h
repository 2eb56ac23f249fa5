// An exact search for a layout within a capacity, after the ideas of "MiniMalloc: A Lightweight
// Memory Allocator for Hardware-Accelerated Machine Learning" (Moffitt, ASPLOS 2023).
//
// Any layout can be let fall until each item rests on another or on the ground, so only such
// layouts are built, from the bottom up. Each node takes an item that can rest at the lowest level,
// and either places it there or rules that out. Then it "floats" until another gets under it.
//
// Beyond the paper, the item comes from the section with the fewest ways to go on for each dead end
// that it has caused. Those counts outlive an attempt, so a restart begins at the hard part.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <etlens/planner/problem.h>

namespace etlens::planner {

class Search {
 public:
  /// It recurses once for each item, and a node looks at all that remain.
  static constexpr size_t kMaxItems = 5000;

  struct Attempt {
    int64_t capacity = 0;
    uint64_t max_nodes = 0;
    std::vector<double> priorities;  // By item. The highest is tried first.
  };

  struct Outcome {
    std::optional<Layout> layout;
    bool is_impossible = false;  // As opposed to out of nodes or budget.
  };

  Search(const Problem& problem, Budget budget);

  const Budget& budget() const { return budget_; }
  Outcome run(Attempt attempt);

 private:
  enum class Status : uint8_t { Resting, Floating, Placed };

  struct ItemState {
    int64_t floor = 0;   // Its offset if it rests on what has been placed.
    int64_t lowest = 0;  // The least offset that it can still get; above `floor` if it floats.
    Status status = Status::Resting;
  };

  struct Section {
    uint64_t dead_ends = 1;
    uint32_t candidates = 0;  // The items in it that can rest at the current level.
    uint32_t favourite = 0;   // Among those.
  };

  /// A run of items, some perhaps placed, whose unplaced ones overlap no others.
  struct Part {
    uint32_t first_item = 0;
    uint32_t end_item = 0;
    uint32_t first_section = 0;
    uint32_t end_section = 0;
  };

  bool solve_items(uint32_t first, uint32_t end);
  std::vector<Part> split_into_parts(uint32_t first, uint32_t end);
  bool solve_part(const Part& part);

  int64_t gather_unplaced(const Part& part);
  bool lift_floating_items(int64_t level);
  bool sections_have_room(const Part& part);
  uint32_t choose_item(const Part& part, int64_t level);

  void place(uint32_t index, const Part& part);
  void rule_out(uint32_t index, const Part& part);
  ItemState& edit(uint32_t index);
  void undo_to(size_t trail_size);
  void change_loads(const Item& item, int64_t change);

  const Problem& problem_;
  const std::vector<Item>& items_;
  Budget budget_;
  Attempt attempt_;
  uint64_t nodes_ = 0;
  bool has_given_up_ = false;

  std::vector<ItemState> states_;
  std::vector<std::pair<uint32_t, ItemState>> trail_;  // Earlier states, to go back to.
  std::vector<Section> sections_;
  std::vector<int64_t> loads_;      // By section, of the unplaced items.
  std::vector<int64_t> bottoms_;    // By section, the least `lowest` of those.
  std::vector<uint32_t> unplaced_;  // In the current node's part.
};

}  // namespace etlens::planner
