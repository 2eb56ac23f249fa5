// Operators that copy a tensor, as it is or as it looks with other sizes and strides. The result's
// own dtype and strides say what to convert to.
#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>

namespace etlens::movement {
namespace {

Tensor permute_view(const Call& call) {
  const Tensor& self = call.tensor(0);
  Dims order = call.integers(1);
  for (int64_t& dim : order) dim = static_cast<int64_t>(wrap_dim(dim, self.rank()));
  return permuted(self, order);
}

Tensor transpose_view(const Call& call) {
  const Tensor& self = call.tensor(0);
  return transposed(self, wrap_dim(call.integer(1), self.rank()),
                    wrap_dim(call.integer(2), self.rank()));
}

Tensor t_view(const Call& call) {
  const Tensor& self = call.tensor(0);
  require(self.rank() <= 2, "it takes at most 2 dimensions, but was given {}", self.rank());
  return self.rank() == 2 ? transposed(self, 0, 1) : self;
}

Tensor expand_view(const Call& call) {
  const Tensor& self = call.tensor(0);
  Dims sizes = call.integers(1);
  for (size_t from_end = 1; from_end <= std::min(self.rank(), sizes.size()); ++from_end) {
    int64_t& size = sizes[sizes.size() - from_end];
    if (size == -1) size = self.sizes[self.rank() - from_end];
  }
  return broadcast_to(self, sizes);
}

Tensor squeeze_view(const Call& call) {
  Tensor view = call.tensor(0);
  const auto chosen = distinct_dims(call.integers(1), view.rank());
  for (size_t dim = view.rank(); dim-- > 0;) {
    if (chosen[dim] && view.sizes[dim] == 1) view = selected(view, dim, 0);
  }
  return view;
}

Tensor unsqueeze_view(const Call& call) {
  const Tensor& self = call.tensor(0);
  return unsqueezed(self, wrap_dim(call.integer(1), self.rank() + 1));
}

Tensor diagonal_view(const Call& call) {
  Tensor view = call.tensor(0);
  const size_t rows = existing_dim(call.integer(2), view.rank());
  const size_t columns = existing_dim(call.integer(3), view.rank());
  require(rows != columns, "a diagonal needs two dimensions, but was given {} twice", rows);
  const int64_t offset = std::clamp(call.integer(1), -view.sizes[rows], view.sizes[columns]);
  const int64_t row = std::max<int64_t>(-offset, 0);
  const int64_t column = std::max<int64_t>(offset, 0);
  const int64_t length = std::min(view.sizes[rows] - row, view.sizes[columns] - column);
  view = narrowed(narrowed(view, rows, row, length), columns, column, length);
  const int64_t stride = view.strides[rows] + view.strides[columns];
  for (const size_t dim : {std::max(rows, columns), std::min(rows, columns)}) {
    view.sizes.erase(dim);
    view.strides.erase(dim);
  }
  view.sizes.push_back(length);
  view.strides.push_back(stride);
  return view;
}

Tensor unfold_view(const Call& call) {
  const Tensor self = at_least_1d(call.tensor(0));
  const size_t dim = existing_dim(call.integer(1), self.rank());
  const int64_t window = call.integer(2);
  const int64_t step = call.integer(3);
  require(window >= 0 && window <= self.sizes[dim] && step > 0,
          "windows of {} that are {} apart do not suit dimension {}, of size {}", window, step, dim,
          self.sizes[dim]);
  Tensor view = self;
  view.sizes[dim] = (self.sizes[dim] - window) / step + 1;
  if (view.sizes[dim] > 1) view.strides[dim] *= step;
  view.sizes.push_back(window);
  view.strides.push_back(self.strides[dim]);
  return call.tensor(0).rank() == 0 ? selected(view, 0, 0) : view;
}

Tensor real_view(const Call& call) {
  const Tensor& self = call.tensor(0);
  require(is_complex(self.dtype), "it takes a complex tensor, but was given {}",
          name_of(self.dtype));
  return as_reals(self);
}

void view_copy_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  call.shape_result(0, self.dtype, resolve_sizes(call.integers(1), self.numel()));
}

void view_copy_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Tensor& result = call.result();
  if (const auto from = reshaped(self, result.sizes)) return copy_elements(result, *from);
  if (const auto to = reshaped(result, self.sizes)) return copy_elements(*to, self);
  copy_by_position(result, self, [](int64_t position) { return position; });
}

// The strides and the offset count self's elements in row-major order. A program's tensors are all
// copies, so that is their storage, whatever strides an executor has given them.
void as_strided_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Tensor window{self.dtype, call.integers(1), call.integers(2)};
  const int64_t start = call.optional_integer(3).value_or(0);
  const auto is_negative = [](int64_t stride) { return stride < 0; };
  const auto fits = [&] {
    const auto span = window.span_bytes() / size_of(self.dtype);
    return span == 0 || checked_add(start, span) <= static_cast<uint64_t>(self.numel());
  };
  if (window.strides.size() != window.rank() || start < 0 ||
      std::ranges::any_of(window.strides, is_negative) || !fits()) {
    fail("the shape {} with the strides {} from offset {} does not lie within {}",
         to_string(window.sizes), to_string(window.strides), start, type_string(self));
  }
  call.shape_result(0, self.dtype, window.sizes);
}

void as_strided_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Tensor window{self.dtype, call.integers(1), call.integers(2)};
  const int64_t start = call.optional_integer(3).value_or(0);
  copy_by_position(call.result(), self,
                   [&](int64_t position) { return start + offset_at(window, position); });
}

Tensor whole_view(const Call& call) { return call.tensor(0); }

void cast_kernel(const Call& call) { copy_elements(call.result(), call.tensor(0)); }

Tensor broadcast_source(const Call& call) {
  return broadcast_to(call.tensor(1), call.tensor(0).sizes);
}

void overwrite_shape(const Call& call) {
  call.shape_result(0, call.tensor(0).dtype, broadcast_source(call).sizes);
}

void overwrite_kernel(const Call& call) { copy_elements(call.result(), broadcast_source(call)); }

}  // namespace

void add_copy_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kPermute).add(view_operator<permute_view>("aten::permute_copy.out", "default",
                                                        "Tensor self, int[] dims -> Tensor"));
  table.group(kTranspose)
      .add({
          view_operator<transpose_view>("aten::transpose_copy.int_out", "int",
                                        "Tensor self, int dim0, int dim1 -> Tensor"),
          view_operator<t_view>("aten::t_copy.out", "default", "Tensor self -> Tensor"),
      });
  table.group(kExpand).add(
      view_operator<expand_view>("aten::expand_copy.out", "default",
                                 "Tensor self, int[] size, bool implicit=False -> Tensor"));
  table.group(kReshape).add({
      view_operator<squeeze_view>("aten::squeeze_copy.dim_out", "dim",
                                  "Tensor self, int dim -> Tensor"),
      view_operator<squeeze_view>("aten::squeeze_copy.dims_out", "dims",
                                  "Tensor self, int[] dim -> Tensor"),
      view_operator<unsqueeze_view>("aten::unsqueeze_copy.out", "default",
                                    "Tensor self, int dim -> Tensor"),
  });
  table.group(kSlice).add(
      view_operator<diagonal_view>("aten::diagonal_copy.out", "default",
                                   "Tensor self, int offset=0, int dim1=0, int dim2=1 -> Tensor"));
  table.group(kRestride).add(
      view_operator<unfold_view>("aten::unfold_copy.out", "default",
                                 "Tensor self, int dimension, int size, int step -> Tensor"));
  // These two have no view rule, since for some arguments no strides give their result.
  table.group(kReshape.with(&Traits::reads_part).with(&Traits::takes_any_strides))
      .add({"aten::view_copy.out", "default", "Tensor self, int[] size -> Tensor", view_copy_shape,
            view_copy_kernel});
  table.group(kRestride.with(&Traits::reads_memory_order))
      .add({"aten::as_strided_copy.out", "default",
            "Tensor self, int[] size, int[] stride, int? storage_offset=None -> Tensor",
            as_strided_shape, as_strided_kernel});
  constexpr std::string_view kPlain = "Tensor self -> Tensor";
  constexpr std::string_view kReordering =
      "Tensor self, bool non_blocking=False, int[]? dim_order=None -> Tensor";
  table.group(kCopy).add({
      view_operator<whole_view>("aten::alias_copy.out", "default", kPlain),
      view_operator<whole_view>("aten::detach_copy.out", "default", kPlain),
      view_operator<whole_view>("aten::lift_fresh_copy.out", "default", kPlain),
      view_operator<whole_view>("aten::clone.out", "default",
                                "Tensor self, MemoryFormat? memory_format=None -> Tensor"),
      view_operator<whole_view>("dim_order_ops::_clone_dim_order.out", "default", kReordering),
  });
  table.group(kMove).add({
      view_operator<real_view>("aten::view_as_real_copy.out", "default", kPlain),
      // Between host and device, which are the same memory here.
      view_operator<whole_view>("et_copy::_h2d_copy.out", "default", kPlain),
      view_operator<whole_view>("et_copy::_d2h_copy.out", "default", kPlain),
      // It marks where a model is split between delegates.
      {"llama::fallback.out", "default", "Tensor input -> Tensor", shape_like_self, cast_kernel},
      {"aten::copy.out", "default", "Tensor self, Tensor src, bool non_blocking=False -> Tensor",
       overwrite_shape, overwrite_kernel},
      {"aten::copy_", "default", "Tensor! self, Tensor src, bool non_blocking=False -> self",
       overwrite_shape, overwrite_kernel},
  });
  table.group(kCast).add({
      {"aten::_to_copy.out", "default",
       "Tensor self, bool non_blocking=False, MemoryFormat? memory_format=None -> Tensor",
       shape_like_self, cast_kernel},
      {"dim_order_ops::_to_dim_order_copy.out", "default", kReordering, shape_like_self,
       cast_kernel},
  });
}

}  // namespace etlens::movement
