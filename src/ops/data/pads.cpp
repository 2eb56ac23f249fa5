// Operators that pad a tensor's last dimensions. A negative amount crops.
#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>

namespace etlens::movement {
namespace {

// For every dimension, the amounts at its two ends and the size that they give it.
struct PadAmounts {
  Dims before;
  Dims after;
  Dims sizes;

  // The argument lists pairs, from the last dimension backwards.
  explicit PadAmounts(const Call& call) : sizes(call.tensor(0).sizes) {
    constexpr int64_t kLimit = int64_t{1} << 56;  // So that no sum overflows.
    const size_t rank = sizes.size();
    const size_t count = call.list_size(1);
    require(count % 2 == 0 && count / 2 <= rank,
            "{} amounts of padding are not pairs for at most {} dimensions", count, rank);
    before = after = Dims::filled(rank, 0);
    for (size_t i = 0; i < count; ++i) {
      const int64_t amount = call.integer_item(1, i);
      require(amount > -kLimit && amount < kLimit, "it cannot pad by {}", amount);
      const size_t dim = rank - 1 - i / 2;
      (i % 2 == 0 ? before : after)[dim] = amount;
      sizes[dim] += amount;
    }
  }
};

// Without the margins that are positive once multiplied by `sign`.
Tensor without_margins(Tensor tensor, const PadAmounts& pad, int64_t sign) {
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    const int64_t before = std::max<int64_t>(sign * pad.before[dim], 0);
    const int64_t after = std::max<int64_t>(sign * pad.after[dim], 0);
    require(before + after <= tensor.sizes[dim], "it cannot crop {} from dimension {}, of size {}",
            before + after, dim, tensor.sizes[dim]);
    tensor = narrowed(tensor, dim, before, tensor.sizes[dim] - before - after);
  }
  return tensor;
}

void constant_pad_shape(const Call& call) {
  const PadAmounts pad(call);
  const Tensor kept = without_margins(call.tensor(0), pad, -1);
  call.shape_result(0, kept.dtype, pad.sizes);
}

void constant_pad_kernel(const Call& call) {
  const PadAmounts pad(call);
  fill_elements(call.result(), call.scalar(2));
  copy_elements(without_margins(call.result(), pad, 1), without_margins(call.tensor(0), pad, -1));
}

// A border says how far it can reach, and which element stands for one beyond the ends.
struct ReflectedBorder {
  static bool reaches(int64_t amount, int64_t size) { return amount < size; }
  static int64_t source(int64_t index, int64_t size) {
    return index < size ? std::abs(index) : 2 * (size - 1) - index;
  }
};

struct ReplicatedBorder {
  static bool reaches(int64_t /*amount*/, int64_t size) { return size > 0; }
  static int64_t source(int64_t index, int64_t size) {
    return std::min(std::max<int64_t>(index, 0), size - 1);
  }
};

template <class Border, size_t kPaddedDims>
void border_pad_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  require(self.rank() == kPaddedDims + 1 || self.rank() == kPaddedDims + 2,
          "it takes {} or {} dimensions, but was given {}", kPaddedDims + 1, kPaddedDims + 2,
          self.rank());
  require(call.list_size(1) == 2 * kPaddedDims, "it takes {} amounts of padding, but was given {}",
          2 * kPaddedDims, call.list_size(1));
  const PadAmounts pad(call);
  for (size_t dim = self.rank() - kPaddedDims; dim < self.rank(); ++dim) {
    require(Border::reaches(std::max(pad.before[dim], pad.after[dim]), self.sizes[dim]),
            "dimension {}, of size {}, is too small to pad by {} and {}", dim, self.sizes[dim],
            pad.before[dim], pad.after[dim]);
  }
  call.shape_result(0, self.dtype, pad.sizes);
}

template <class Border>
void border_pad_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const PadAmounts pad(call);
  copy_by_coordinates(call.result(), self, [&](size_t dim, int64_t i) {
    return Border::source(i - pad.before[dim], self.sizes[dim]);
  });
}

template <class Border, size_t kPaddedDims>
Operator border_pad(std::string name) {
  return {std::move(name), "default", "Tensor self, int[] padding -> Tensor",
          border_pad_shape<Border, kPaddedDims>, border_pad_kernel<Border>};
}

}  // namespace

void add_pad_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kMove.with(Layout::LikeOperands))
      .add({"aten::constant_pad_nd.out", "default",
            "Tensor self, int[] pad, Scalar value=0 -> Tensor", constant_pad_shape,
            constant_pad_kernel});
  table.group(kMove).add({
      border_pad<ReflectedBorder, 1>("aten::reflection_pad1d.out"),
      border_pad<ReflectedBorder, 2>("aten::reflection_pad2d.out"),
      border_pad<ReflectedBorder, 3>("aten::reflection_pad3d.out"),
      border_pad<ReplicatedBorder, 1>("aten::replication_pad1d.out"),
      border_pad<ReplicatedBorder, 2>("aten::replication_pad2d.out"),
      border_pad<ReplicatedBorder, 3>("aten::replication_pad3d.out"),
  });
}

}  // namespace etlens::movement
