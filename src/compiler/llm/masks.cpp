#include <etlens/compiler/llm/masks.h>
#include <etlens/core/element_reader.h>
#include <etlens/ops/views.h>

namespace etlens::compiler::llm {
namespace {

// With a row for each token.
std::vector<uint8_t> seen_keys(std::span<const Mask> masks, const Positions& positions, Step step,
                               int64_t context) {
  std::vector<uint8_t> seen(step.count * context, 1);
  for (const Mask& mask : masks) {
    const Tensor numbers = positions.tensor_at(mask.value, step);
    Dims sizes = Dims::filled(std::max<size_t>(numbers.rank(), 2), 1);
    sizes.end()[-2] = step.count;
    sizes.back() = context;
    require(broadcast_sizes(numbers.sizes, sizes) == sizes, "each head has its own mask or bias");
    bool has_bias = false;
    for_each_element(broadcast_to(numbers, sizes), [&](double element, int64_t index) {
      has_bias |= mask.kind == Mask::Kind::Added && element != 0 && !(element <= kHiddenScore);
      if ((element != 0) != (mask.kind == Mask::Kind::ShowsWhereTrue)) seen[index] = 0;
    });
    require(!has_bias, "it adds a bias to its scores");
  }
  return seen;
}

}  // namespace

int64_t window_of(std::span<const Mask> masks, const Positions& positions, int64_t context) {
  constexpr int64_t kMostCheckedElements = 1 << 26;
  const int64_t window =
      std::ranges::count(seen_keys(masks, positions, {context - 1, 1}, context), 1);
  for (const Step step : positions.steps_in(context, kMostCheckedElements / context + 1)) {
    std::vector<uint8_t> expected(step.count * context);
    for (int64_t row = 0; row < step.count; ++row) {
      const int64_t end = step.start + row + 1;
      const auto keys = expected.begin() + row * context;
      std::fill(keys + std::max<int64_t>(end - window, 0), keys + end, 1);
    }
    require(window > 0 && seen_keys(masks, positions, step, context) == expected,
            "its mask is neither causal nor a sliding window");
  }
  return window;
}

}  // namespace etlens::compiler::llm
