// Aligns two sequences by dynamic programming, as two texts are in a diff. An alignment is a
// cheapest path through a grid, whose rows are one sequence and whose columns are the other.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace etlens {

struct AlignmentCell {
  size_t row = 0;  // How many items of each sequence have been taken.
  size_t column = 0;
  size_t state = 0;  // For costs that depend on the moves before, as those of gaps do.
};

struct AlignmentMove {
  static constexpr int kImpossible = INT32_MAX / 4;

  int cost = kImpossible;
  bool takes_row = false;
  bool takes_column = false;
  size_t state = 0;  // A move that takes nothing must lead to a lower one.
};

/// A grid takes a byte for each cell and state. Beyond this many cells, it is too slow as well.
constexpr size_t kMostAlignmentCells = size_t{1} << 26;

/// `moves_from(cell)` gives an array of up to eight moves, of which the earlier wins a tie. There
/// must be a path from the first cell to the last, both in state zero.
template <class MovesFrom, size_t kStates = 1>
class Alignment {
 public:
  /// The path keeps within `margin` of the diagonal, beyond the difference in length.
  Alignment(size_t rows, size_t columns, MovesFrom moves_from, size_t margin = INT32_MAX)
      : rows_(rows),
        columns_(columns),
        margin_(margin),
        moves_from_(moves_from),
        best_moves_(rows + 1) {
    // The cost from each cell to the end, in this row and the next.
    std::vector<int> costs((columns + 2) * kStates, AlignmentMove::kImpossible);
    std::vector<int> next = costs;
    for (size_t row = rows + 1; row-- > 0; std::swap(costs, next))
      fill_row(row, costs.data(), next.data());
    cost_ = next[0];
  }

  int cost() const { return cost_; }

  /// Calls `visit(cell, index of the move)` along one cheapest path.
  template <class Visit>
  void trace(Visit visit) const {
    for (AlignmentCell cell; cell.row < rows_ || cell.column < columns_;) {
      const int index = std::countr_zero(best_moves_at(cell));
      visit(cell, index);
      cell = after(cell, index);
    }
  }

  /// The same for every move of every cheapest path. There must be just one state.
  template <class Visit>
  void trace_all(Visit visit) const {
    std::vector<bool> is_reached((rows_ + 1) * (columns_ + 1));
    is_reached[0] = true;
    for (size_t i = 0; i < is_reached.size(); ++i) {
      if (!is_reached[i]) continue;
      const AlignmentCell cell{i / (columns_ + 1), i % (columns_ + 1)};
      for (unsigned moves = best_moves_at(cell); moves != 0; moves &= moves - 1) {
        visit(cell, std::countr_zero(moves));
        const AlignmentCell to = after(cell, std::countr_zero(moves));
        is_reached[to.row * (columns_ + 1) + to.column] = true;
      }
    }
  }

 private:
  // Not a bare byte, as each store to one of those makes the compiler reload all else.
  struct MoveSet {
    uint8_t bits;
  };

  // Once the moves are inlined and both loops unrolled, most of each move is a constant.
  [[gnu::flatten]] void fill_row(size_t row, int* costs, const int* next) {
    const size_t first = first_column(row);
    const size_t end = std::min(columns_, row + margin_ + columns_ - std::min(rows_, columns_)) + 1;
    std::fill_n(costs + end * kStates, kStates, AlignmentMove::kImpossible);
    best_moves_[row].resize((end - first) * kStates);
    MoveSet* best_moves = best_moves_[row].data();
    for (size_t column = end; column-- > first;) {
#pragma GCC unroll 4
      for (size_t state = 0; state < kStates; ++state) {
        const auto moves = moves_from_(AlignmentCell{row, column, state});
        int least =
            row == rows_ && column == columns_ && state == 0 ? 0 : AlignmentMove::kImpossible;
        unsigned best = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < moves.size(); ++i) {
          const AlignmentMove& move = moves[i];
          const int cost =
              move.cost +
              (move.takes_row ? next : costs)[(column + move.takes_column) * kStates + move.state];
          if (move.cost == AlignmentMove::kImpossible || cost > least) continue;
          best = (cost < least ? 0 : best) | 1U << i;
          least = cost;
        }
        costs[column * kStates + state] = least;
        best_moves[(column - first) * kStates + state] = {static_cast<uint8_t>(best)};
      }
    }
  }

  size_t first_column(size_t row) const {
    return row - std::min(row, margin_ + rows_ - std::min(rows_, columns_));
  }

  unsigned best_moves_at(const AlignmentCell& cell) const {
    return best_moves_[cell.row][(cell.column - first_column(cell.row)) * kStates + cell.state]
        .bits;
  }

  AlignmentCell after(const AlignmentCell& cell, int index) const {
    const AlignmentMove move = moves_from_(cell)[index];
    return {cell.row + move.takes_row, cell.column + move.takes_column, move.state};
  }

  size_t rows_;
  size_t columns_;
  size_t margin_;
  int cost_ = 0;
  MovesFrom moves_from_;
  std::vector<std::vector<MoveSet>> best_moves_;  // The moves that start a cheapest path.
};

}  // namespace etlens
