#pragma once

#include <etlens/ops/slot.h>
#include <etlens/tracer/value.h>

namespace etlens {

/// A slot as the tracer takes it. It lasts as long as this object and the slot do.
class TracedSlot {
 public:
  explicit TracedSlot(const Slot& slot) : slot_(slot) {}

  tracer::Value value() const;

 private:
  static tracer::TensorView view_at(const void* self, size_t index);

  const Slot& slot_;
  // The tracer looks at one tensor at a time, and wants its layout in 32 bits.
  mutable std::array<int32_t, Dims::kMaxRank> sizes_{};
  mutable std::array<int32_t, Dims::kMaxRank> strides_{};
};

}  // namespace etlens
