#include <cmath>

#include <etlens/analysis/compare/operator_traits.h>

namespace etlens::comparing {


int64_t reduction_length(const Derivation& step, std::span<const Value> operands,
                         const Tensor& result) {
  std::vector<Dims> sizes;
  for (const Value& operand : operands) {
    if (const auto* tensor = std::get_if<Tensor>(&operand)) sizes.push_back(tensor->sizes);
  }
  const int64_t results = std::max<int64_t>(result.numel(), 1);
  if (step.traits.is_product()) {
    return std::llround(step.traits.count_flops(sizes, result.sizes) / 2 /
                        static_cast<double>(results));
  }
  const int64_t count = sizes.empty() || sizes[0].empty() ? 0 : element_count(sizes[0]);
  if (count == 0) return 1;
  if (OpName(step.placed.node->op).stem() == "group_norm") return count / sizes[0][0];
  return count / results > 1 ? count / results : *std::ranges::max_element(sizes[0]);
}

bool pick_equal_elements(const Step& step, const Tensor& source, const Tensor& a, const Tensor& b) {
  const Indexing indexing = step.traits.indexing;
  const auto rank = static_cast<int64_t>(source.rank());
  if (indexing == Indexing::None || rank == 0 || source.numel() == 0) return false;

  // An index counts through the dimensions from `first` to `last`.
  int64_t first = rank - 1;
  int64_t last = rank - 1;
  if (indexing == Indexing::LastTwoDims || indexing == Indexing::LastThreeDims) {
    first = rank - (indexing == Indexing::LastThreeDims ? 3 : 2);
  } else if (const auto dim = number_argument(step.node(), "dim")) {
    first = last = (static_cast<int64_t>(*dim) + rank) % rank;
  } else if (indexing == Indexing::DimOrAll) {
    first = 0;
  }
  int64_t outer = 1;
  int64_t inner = 1;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (dim < first) outer *= source.sizes[dim];
    if (dim > last) inner *= source.sizes[dim];
  }
  const int64_t length = source.numel() / outer / inner;
  const std::vector<double> elements = source.to_doubles();
  const std::vector<double> ours = a.to_doubles();
  const std::vector<double> theirs = b.to_doubles();
  for (int64_t i = 0; i < std::ssize(ours); ++i) {
    if (ours[i] == theirs[i]) continue;
    const auto [low, high] = std::minmax(ours[i], theirs[i]);
    if (low < 0 || high >= static_cast<double>(length)) return false;
    const auto picked = [&](double index) {
      const int64_t row = i / (a.numel() / outer) * length + static_cast<int64_t>(index);
      return elements[row * inner + i % inner];
    };
    if (picked(low) != picked(high)) return false;
  }
  return true;
}

}  // namespace etlens::comparing
