// Operators that read or replace a part of a tensor along one dimension.
#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>

namespace etlens {
namespace {

using namespace movement;

// Gives the part of `whole` that the arguments from `first` on describe.
using PartRule = Tensor (*)(const Tensor& whole, const Call& call, size_t first);

// The arguments are dim, start, end and step. As in Python, the bounds are clamped.
Tensor slice_of(const Tensor& whole, const Call& call, size_t first) {
  const size_t dim = existing_dim(call.integer(first), whole.rank());
  const int64_t size = whole.sizes[dim];
  const auto bound = [&](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const int64_t start = bound(call.optional_integer(first + 1).value_or(0));
  const int64_t end = bound(call.optional_integer(first + 2).value_or(size));
  const int64_t step = call.integer(first + 3);
  require(step > 0, "its step should be positive, but is {}", step);
  return narrowed(whole, dim, start, end > start ? (end - start - 1) / step + 1 : 0, step);
}

// The arguments are dim and index.
Tensor selection_of(const Tensor& whole, const Call& call, size_t first) {
  const size_t dim = existing_dim(call.integer(first), whole.rank());
  const int64_t size = whole.sizes[dim];
  const int64_t index = call.integer(first + 1);
  require(index >= -size && index < size, "index {} is out of range for dimension {}, of size {}",
          index, dim, size);
  return selected(whole, dim, index < 0 ? index + size : index);
}

Tensor narrow_view(const Call& call) {
  const Tensor& self = call.tensor(0);
  const size_t dim = existing_dim(call.integer(1), self.rank());
  int64_t start = call.integer(2);
  if (start < 0 && start >= -self.sizes[dim]) start += self.sizes[dim];
  return narrowed(self, dim, start, call.integer(3));
}

template <PartRule kPart>
Tensor part_view(const Call& call) {
  return kPart(call.tensor(0), call, 1);
}

template <PartRule kPart>
void replace_part_shape(const Call& call) {
  const Dims part = kPart(call.tensor(0), call, 2).sizes;
  if (call.tensor(1).sizes != part) {
    fail("its source should have the shape {}, but is {}", to_string(part),
         type_string(call.tensor(1)));
  }
  shape_like_self(call);
}

template <PartRule kPart>
void replace_part(const Call& call) {
  copy_elements(call.result(), call.tensor(0));
  copy_elements(kPart(call.result(), call, 2), call.tensor(1));
}

}  // namespace

void add_slice_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kSlice.with(Layout::LikeOperands))
      .add({
          view_operator<part_view<slice_of>>(
              "aten::slice_copy.Tensor_out", "Tensor",
              "Tensor self, int dim=0, int? start=None, int? end=None, int step=1 -> Tensor"),
          view_operator<narrow_view>("aten::narrow_copy.out", "default",
                                     "Tensor self, int dim, int start, int length -> Tensor"),
      });
  table.group(kSlice).add(view_operator<part_view<selection_of>>(
      "aten::select_copy.int_out", "int", "Tensor self, int dim, int index -> Tensor"));
  table.group(kScatter).add({
      {"aten::slice_scatter.out", "default",
       "Tensor self, Tensor src, int dim=0, int? start=None, int? end=None, int step=1 -> Tensor",
       replace_part_shape<slice_of>, replace_part<slice_of>},
      {"aten::select_scatter.out", "default",
       "Tensor self, Tensor src, int dim, int index -> Tensor", replace_part_shape<selection_of>,
       replace_part<selection_of>},
  });
}

}  // namespace etlens
