#include <etlens/ops/tuned/loops.h>

namespace etlens::tuned {

Dims memory_order(const Tensor& tensor) {
  Dims order = identity_order(tensor.rank());
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return std::pair(tensor.strides[b], a) < std::pair(tensor.strides[a], b);
  });
  return order;
}

Loops::Loops(std::span<const Tensor* const> tensors) {
  const Tensor& first = *tensors[0];
  for (size_t i = 0; i < tensors.size(); ++i) origins_[i] = tensors[i]->data;
  const Dims order = memory_order(first);
  for (size_t position = order.size(); position-- > 0;) {
    Level level{first.sizes[order[position]]};
    if (level.size == 1) continue;
    const size_t from_end = first.rank() - order[position];
    bool continues_last = depth_ > 0;
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Tensor& tensor = *tensors[i];
      if (from_end <= tensor.rank() && tensor.sizes[tensor.rank() - from_end] != 1) {
        level.steps[i] =
            tensor.strides[tensor.rank() - from_end] * static_cast<int64_t>(size_of(tensor.dtype));
      }
      continues_last = continues_last &&
                       level.steps[i] == levels_[depth_ - 1].steps[i] * levels_[depth_ - 1].size;
    }
    if (continues_last) {
      levels_[depth_ - 1].size *= level.size;
    } else {
      levels_[depth_++] = level;
    }
  }
  depth_ = std::max<size_t>(depth_, 1);
}

void Loops::coarsen(size_t level, int64_t block) {
  levels_[level].size = ceil_divide(levels_[level].size, block);
  for (int64_t& step : levels_[level].steps) step *= block;
}

int64_t Loops::step_count() const {
  int64_t count = 1;
  for (const Level& level : levels()) count *= level.size;
  return count;
}

Loops::Cursor Loops::cursor_at(int64_t step) const {
  Cursor cursor{origins_, {}};
  for (size_t level = 0; step > 0; step /= levels_[level++].size) {
    move(cursor, level, step % levels_[level].size);
  }
  return cursor;
}

void Loops::move(Cursor& cursor, size_t level, int64_t steps) const {
  cursor.index[level] += steps;
  for (size_t i = 0; i < kMaxTensors; ++i) cursor.pointers[i] += steps * levels_[level].steps[i];
}

void Loops::next_run(Cursor& cursor) const {
  size_t level = 0;
  do {
    if (cursor.index[level] != 0) move(cursor, level, -cursor.index[level]);
    ++level;
  } while (cursor.index[level] + 1 == levels_[level].size);
  move(cursor, level, 1);
}

}  // namespace etlens::tuned
