// Operators on the parts of a tensor along one dimension: reading or replacing one, cutting a
// tensor into a list of them, and joining such a list.

#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>
#include <etlens/ops/promotion.h>

namespace etlens::movement {
namespace {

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

// What is done with each piece: first its result is shaped, and later it is copied.
using TakePiece = void (*)(const Call& call, size_t index, const Tensor& piece);

void shape_piece(const Call& call, size_t index, const Tensor& piece) {
  call.shape_result(index, piece.dtype, piece.sizes);
}

void copy_piece(const Call& call, size_t index, const Tensor& piece) {
  copy_elements(call.result(index), piece);
}

void require_piece_count(const Call& call, size_t count) {
  require(count == call.result_count(), "it gives {} pieces, but the program takes {}", count,
          call.result_count());
}

template <TakePiece kTake>
void split_evenly(const Call& call) {
  const Tensor& self = call.tensor(0);
  const size_t dim = existing_dim(call.integer(2), self.rank());
  const int64_t size = self.sizes[dim];
  const int64_t length = call.integer(1);
  require(length > 0 || (length == 0 && size == 0),
          "it cannot split dimension {}, of size {}, into pieces of {}", dim, size, length);
  const int64_t count = size == 0 ? 1 : (size - 1) / length + 1;
  require_piece_count(call, count);
  for (int64_t i = 0; i < count; ++i) {
    kTake(call, i, narrowed(self, dim, i * length, std::min(length, size - i * length)));
  }
}

template <TakePiece kTake>
void split_with_sizes(const Call& call) {
  const Tensor& self = call.tensor(0);
  const size_t dim = existing_dim(call.integer(2), self.rank());
  require_piece_count(call, call.list_size(1));
  int64_t start = 0;
  for (size_t i = 0; i < call.result_count(); ++i) {
    const int64_t length = call.integer_item(1, i);
    kTake(call, i, narrowed(self, dim, start, length));
    start += length;
  }
  require(start == self.sizes[dim], "its pieces add up to {}, but dimension {} has the size {}",
          start, dim, self.sizes[dim]);
}

template <TakePiece kTake>
void unbind_slices(const Call& call) {
  const Tensor& self = call.tensor(0);
  const size_t dim = existing_dim(call.integer(1), self.rank());
  require_piece_count(call, self.sizes[dim]);
  for (int64_t i = 0; i < self.sizes[dim]; ++i) kTake(call, i, selected(self, dim, i));
}

DType joined_dtype(const Call& call) {
  require(call.list_size(0) > 0, "it needs at least one tensor to join");
  DType dtype = call.tensor_item(0, 0).dtype;
  for (size_t i = 1; i < call.list_size(0); ++i) {
    const DType next = call.tensor_item(0, i).dtype;
    if (next != dtype) dtype = promote(dtype, next);
  }
  return dtype;
}

// PyTorch lets an empty vector be concatenated with tensors of any shape.
bool is_left_out_of_cat(const Tensor& tensor) { return tensor.rank() == 1 && tensor.sizes[0] == 0; }

void cat_shape(const Call& call) {
  const DType dtype = joined_dtype(call);
  std::optional<Dims> sizes;
  for (size_t i = 0; i < call.list_size(0); ++i) {
    const Tensor& part = call.tensor_item(0, i);
    if (is_left_out_of_cat(part)) continue;
    const size_t dim = existing_dim(call.integer(1), part.rank());
    Dims grown = part.sizes;
    if (sizes) {
      grown[dim] = (*sizes)[dim];
      if (grown != *sizes) {
        fail("tensor {} has the shape {}, which cannot extend {} along dimension {}", i,
             to_string(part.sizes), to_string(*sizes), dim);
      }
      grown[dim] += part.sizes[dim];
      element_count(grown);  // Throws long before the sum can overflow.
    }
    sizes = grown;
  }
  call.shape_result(0, dtype, sizes.value_or(Dims{0}));
}

void cat_kernel(const Call& call) {
  int64_t start = 0;
  for (size_t i = 0; i < call.list_size(0); ++i) {
    const Tensor& part = call.tensor_item(0, i);
    if (is_left_out_of_cat(part)) continue;
    const size_t dim = existing_dim(call.integer(1), part.rank());
    copy_elements(narrowed(call.result(), dim, start, part.sizes[dim]), part);
    start += part.sizes[dim];
  }
}

void stack_tensors_shape(const Call& call) {
  const DType dtype = joined_dtype(call);
  Dims sizes = call.tensor_item(0, 0).sizes;
  for (size_t i = 1; i < call.list_size(0); ++i) {
    if (const Dims& other = call.tensor_item(0, i).sizes; other != sizes) {
      fail("tensor {} has the shape {}, but the first has {}", i, to_string(other),
           to_string(sizes));
    }
  }
  sizes.insert(wrap_dim(call.integer(1), sizes.size() + 1),
               static_cast<int64_t>(call.list_size(0)));
  call.shape_result(0, dtype, sizes);
}

void stack_tensors(const Call& call) {
  const Tensor& result = call.result();
  const size_t dim = existing_dim(call.integer(1), result.rank());
  for (int64_t i = 0; i < result.sizes[dim]; ++i) {
    copy_elements(selected(result, dim, i), call.tensor_item(0, i));
  }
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
  constexpr std::string_view kJoin = "Tensor[] tensors, int dim=0 -> Tensor";
  table.group(kSplit).add({
      {"aten::split_copy.Tensor_out", "Tensor",
       "Tensor self, int split_size, int dim=0 -> Tensor[]", split_evenly<shape_piece>,
       split_evenly<copy_piece>},
      {"aten::split_with_sizes_copy.out", "default",
       "Tensor self, int[] split_sizes, int dim=0 -> Tensor[]", split_with_sizes<shape_piece>,
       split_with_sizes<copy_piece>},
      {"aten::unbind_copy.int_out", "int", "Tensor self, int dim=0 -> Tensor[]",
       unbind_slices<shape_piece>, unbind_slices<copy_piece>},
  });
  table.group(kMove.with(Layout::LikeOperands).with(&Traits::takes_any_strides))
      .add({"aten::cat.out", "default", kJoin, cat_shape, cat_kernel});
  table.group(kMove).add({"aten::stack.out", "default", kJoin, stack_tensors_shape, stack_tensors});
}

}  // namespace etlens::movement
