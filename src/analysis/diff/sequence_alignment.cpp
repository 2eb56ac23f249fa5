// Gotoh's alignment with affine gaps, in a band around the diagonal.
#include <algorithm>
#include <cstdint>

#include <etlens/analysis/diff/sequence_alignment.h>

namespace etlens {
namespace gotoh {
namespace {

constexpr int kImpossible = INT32_MIN / 2;
constexpr int kGapCost = 6;
constexpr int kSplitLayerCost = 2;    // For each end of a gap that lies inside a layer.
constexpr size_t kBandMargin = 1000;  // How far nodes may shift, beyond the difference in length.

// Renumbering changes paths, so a path counts for less than a shape.
int likeness(const NodeTraits& a, const NodeTraits& b) {
  return 4 + 6 * (a.form == b.form) + 3 * (a.role == b.role) + (a.module == b.module) +
         (a.producers == b.producers);
}

int cut_cost(const std::vector<NodeTraits>& nodes, size_t at) {
  return at == nodes.size() || nodes[at].starts_layer ? 0 : kSplitLayerCost;
}

// The best scores of two prefixes: of any alignment, and of those that end in an open gap.
struct Scores {
  int best = kImpossible;
  int removing = kImpossible;
  int inserting = kImpossible;
};

enum class Step : uint8_t { Pair, Remove, Insert };

// How each of those scores was reached.
struct Choice {
  Step best : 2;
  bool opens_removal : 1;
  bool opens_insertion : 1;
};

class Aligner {
 public:
  Aligner(const std::vector<NodeTraits>& before, const std::vector<NodeTraits>& after)
      : before_(before), after_(after), choices_(before.size() + 1) {}

  std::vector<std::pair<size_t, size_t>> run() && {
    std::vector<Scores> above(after_.size() + 1);
    std::vector<Scores> row(after_.size() + 1);
    for (size_t i = 0; i <= before_.size(); ++i) {
      fill_row(i, above, row);
      std::swap(above, row);
    }
    return trace_back();
  }

 private:
  size_t first_column(size_t i) const {
    const size_t reach = kBandMargin + before_.size() - std::min(before_.size(), after_.size());
    return i - std::min(i, reach);
  }

  size_t last_column(size_t i) const {
    const size_t reach = kBandMargin + after_.size() - std::min(before_.size(), after_.size());
    return std::min(after_.size(), i + reach);
  }

  void fill_row(size_t i, const std::vector<Scores>& above, std::vector<Scores>& row) {
    const size_t first = first_column(i);
    const size_t last = last_column(i);
    choices_[i].resize(last - first + 1);
    for (size_t j = first; j <= last; ++j) {
      Scores cell{.best = i == 0 && j == 0 ? 0 : kImpossible};
      Choice choice{};
      const auto consider = [&](Step step, int score) {
        if (score <= cell.best) return;
        cell.best = score;
        choice.best = step;
      };
      if (i > 0 && j > 0 && before_[i - 1].op == after_[j - 1].op) {
        consider(Step::Pair, above[j - 1].best + likeness(before_[i - 1], after_[j - 1]));
      }
      if (i > 0) {
        const int opened = above[j].best - kGapCost - cut_cost(before_, i - 1);
        choice.opens_removal = opened > above[j].removing;
        cell.removing = std::max(opened, above[j].removing);
        consider(Step::Remove, cell.removing - cut_cost(before_, i));
      }
      if (j > first) {
        const int opened = row[j - 1].best - kGapCost - cut_cost(after_, j - 1);
        choice.opens_insertion = opened > row[j - 1].inserting;
        cell.inserting = std::max(opened, row[j - 1].inserting);
        consider(Step::Insert, cell.inserting - cut_cost(after_, j));
      }
      row[j] = cell;
      choices_[i][j - first] = choice;
    }
  }

  std::vector<std::pair<size_t, size_t>> trace_back() const {
    std::vector<std::pair<size_t, size_t>> pairs;
    size_t i = before_.size();
    size_t j = after_.size();
    Step step = Step::Pair;
    bool is_in_gap = false;
    while (i > 0 && j > 0) {
      const Choice choice = choices_[i][j - first_column(i)];
      if (!is_in_gap) step = choice.best;
      if (step != Step::Insert) --i;
      if (step != Step::Remove) --j;
      if (step == Step::Pair) pairs.emplace_back(i, j);
      is_in_gap = (step == Step::Remove && !choice.opens_removal) ||
                  (step == Step::Insert && !choice.opens_insertion);
    }
    return pairs;
  }

  const std::vector<NodeTraits>& before_;
  const std::vector<NodeTraits>& after_;
  std::vector<std::vector<Choice>> choices_;  // By old prefix, and from the band's first column.
};

}  // namespace
}  // namespace gotoh

std::vector<std::pair<size_t, size_t>> align_sequences(const std::vector<NodeTraits>& before,
                                                       const std::vector<NodeTraits>& after) {
  return gotoh::Aligner(before, after).run();
}

}  // namespace etlens
