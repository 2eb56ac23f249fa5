#include <etlens/ops/layers/shapes.h>

namespace etlens::layers {

int64_t Axis::window_count(bool ceil_mode) const {
  const int64_t room = input + 2 * padding - extent() + (ceil_mode ? stride - 1 : 0);
  require(room >= 0, "a window of {} does not fit an input of {} with a padding of {}", extent(),
          input, padding);
  const int64_t last = room / stride;
  return ceil_mode && last * stride >= input + padding ? last : last + 1;
}

int64_t bounded(int64_t value, int64_t least, std::string_view name) {
  require(value >= least && value <= INT32_MAX, "its {} is {}, but should be from {} to {}", name,
          value, least, INT32_MAX);
  return value;
}

Dims per_axis(const Call& call, size_t index, size_t count, int64_t least, std::string_view name) {
  const Dims items = call.integers(index);
  if (items.size() != 1 && items.size() != count) {
    fail("its {} is {}, but the input has {}", name, to_string(items),
         counted(count, "spatial dimension"));
  }
  for (const int64_t item : items) bounded(item, least, name);
  return items.size() == count ? items : Dims::filled(count, items[0]);
}

Dims with_outputs(Dims sizes, const Axes& axes, size_t count) {
  for (size_t i = 1; i <= count; ++i) sizes[sizes.size() - i] = axes[axes.size() - i].output;
  return sizes;
}

}  // namespace etlens::layers
