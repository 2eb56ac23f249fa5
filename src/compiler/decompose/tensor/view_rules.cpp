// Views, copies and casts. Nothing in a lowered graph changes in place, so a copy is its source.
#include <algorithm>

#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/decompose/rule_helpers.h>
#include <etlens/ops/views.h>

namespace etlens::compiler::decompositions {
namespace {

Term flatten(const Site& at) {
  const Term& x = at[0];
  if (x.rank() == 0) return x.reshape({1});
  List sizes = x.sizes();
  const auto first = sizes.begin() + x.wrap(at[1].integer());
  const auto last = sizes.begin() + x.wrap(at[2].integer());
  require(first <= last, "the first dimension to flatten comes after the last");
  *first = product_of(List(first, last + 1));
  sizes.erase(first + 1, last + 1);
  return x.reshape(sizes);
}

Term split_dim(const Site& at) {
  List sizes = at[0].sizes();
  const List parts = at[2].items();
  const auto dim = static_cast<int64_t>(existing_dim(at[1].integer(), sizes.size()));
  sizes.insert(sizes.erase(sizes.begin() + dim), parts.begin(), parts.end());
  return at[0].reshape(sizes);
}

Term squeeze(const Site& at) {
  const Term& x = at[0];
  const Axes dims = at[1].is_none() ? first_axes(x.rank()) : at[1].integers();
  List sizes;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    const bool is_named = std::ranges::any_of(dims, [&](int64_t d) { return x.wrap(d) == dim; });
    if (!is_named || !equals(x.size(dim), 1)) sizes.push_back(x.size(dim));
  }
  return x.reshape(sizes);
}

Term reverse_dims(const Site& at) {
  Axes order = first_axes(at[0].rank());
  std::ranges::reverse(order);
  return at[0].permute(order);
}

Term swap_dims(const Site& at) {
  return at[0].rank() == 0 ? at[0] : at[0].transpose(at[1].integer(), at[2].integer());
}

Term move_dims(const Site& at) {
  const Term& x = at[0];
  const Axes from = at[1].integers();
  const Axes to = at[2].integers();
  Axes order(x.rank(), -1);
  Axes others = first_axes(x.rank());
  for (size_t i = 0; i < from.size(); ++i) {
    const int64_t dim = x.wrap(from[i]);
    item_of(order, x.wrap(item_of(to, i))) = dim;
    const bool was_unmoved = std::erase(others, dim) == 1;
    require(was_unmoved, "dimension {} is listed twice", dim);
  }
  for (const int64_t dim : others) *std::ranges::find(order, -1) = dim;
  return x.permute(order);
}

Term broadcast_tensors(const Site& at) {
  List tensors = at[0].items();
  List sizes;
  for (const Term& tensor : tensors) sizes = broadcast_sizes(sizes, tensor.sizes());
  for (Term& tensor : tensors) tensor = tensor.expand(sizes);
  return tensors;
}

Term meshgrid(const Site& at) {
  List grids = at[0].items();
  const bool swaps = grids.size() > 1 && !at[1].is_none() && at[1].text() == "xy";
  for (size_t i = 0; i < grids.size(); ++i) {
    List sizes(grids.size(), Term(1));
    sizes[swaps && i < 2 ? 1 - i : i] = grids[i].numel();
    grids[i] = grids[i].reshape(sizes);
  }
  return at.call("broadcast_tensors", {Term(grids)});
}

Term narrow(const Site& at) {
  const int64_t dim = at[1].integer();
  Term start = at[2];
  if (start.may_be_negative()) {
    start = at.call("torch.sym_ite",
                    {at.call("_operator.lt", {start, 0}), at[0].size(dim) + start, start});
  }
  return at[0].slice(dim, start, start + at[3]);
}

Term view_as_dtype(const Site& at) {
  const Tensor* weight =
      at[0].is_tensor() ? at[0].lowering()->function().constant(at[0].argument()) : nullptr;
  if (weight != nullptr && size_of(weight->dtype) == size_of(at[1].as_dtype())) {
    Tensor bits = *weight;
    bits.dtype = at[1].as_dtype();
    return at.constant(bits);
  }
  require(at[0].dtype() == at[1].as_dtype(), "the stock runtime cannot read the bits of {} as {}",
          name_of(at[0].dtype()), name_of(at[1].as_dtype()));
  return at[0];
}

Term of_each(const Site& at, std::string_view op) {
  List tensors = at[0].items();
  for (Term& tensor : tensors) tensor = tensor.op(op);
  return tensors;
}

}  // namespace

void add_view_rules(Rules& rules) {
  const auto reshape = [](const Site& at) { return at[0].reshape(at[1].items()); };
  rules.add({
      {"alias alias_copy detach detach_copy detach_ contiguous clone lift_fresh lift_fresh_copy "
       "positive resolve_conj resolve_neg conj conj_physical real",
       "self", [](const Site& at) { return at[0]; }},
      {"to.dtype to.dtype_layout _to_copy", "self, dtype=None",
       [](const Site& at) { return in_dtype(at[0], at[1]); }},
      {"to.device", "self, device, dtype",
       [](const Site& at) { return at[0].to(at[2].as_dtype()); }},
      {"to.other type_as", "self, other", [](const Site& at) { return at[0].to(at[1].dtype()); }},
      {"copy", "self, src, non_blocking=False",
       [](const Site& at) { return as_tensor(at, at[1], at[0].dtype()).expand(at[0].sizes()); }},

      {"view _unsafe_view _reshape_alias", "self, size", reshape},
      {"reshape", "self, shape", reshape},
      {"view.dtype", "self, dtype", view_as_dtype},
      {"view_as reshape_as", "self, other",
       [](const Site& at) { return at[0].reshape(at[1].sizes()); }},
      {"flatten.using_ints", "self, start_dim=0, end_dim=-1", flatten},
      {"unflatten.int", "self, dim, sizes", split_dim},
      {"ravel", "self", [](const Site& at) { return flattened(at[0]); }},
      {"squeeze squeeze.dim squeeze.dims squeeze_copy squeeze_copy.dim squeeze_copy.dims",
       "self, dim=None", squeeze},
      {"unsqueeze", "self, dim", [](const Site& at) { return at[0].unsqueeze(at[1].integer()); }},
      {"atleast_1d", "self", [](const Site& at) { return with_rank(at[0], 1); }},
      {"atleast_2d", "self", [](const Site& at) { return with_rank(at[0], 2); }},
      {"atleast_3d", "self",
       [](const Site& at) { return at[0].rank() < 3 ? with_rank(at[0], 2).unsqueeze(2) : at[0]; }},

      {"atleast_1d.Sequence", "tensors", bind_back(of_each, "atleast_1d")},
      {"atleast_2d.Sequence", "tensors", bind_back(of_each, "atleast_2d")},
      {"atleast_3d.Sequence", "tensors", bind_back(of_each, "atleast_3d")},
      {"permute", "self, dims", [](const Site& at) { return at[0].permute(at[1].integers()); }},
      {"transpose.int swapdims", "self, dim0, dim1", swap_dims},
      {"swapaxes", "self, axis0, axis1", swap_dims},
      {"t t_copy numpy_T matrix_H", "self", reverse_dims},
      {"mT mH adjoint", "self", [](const Site& at) { return at[0].transpose(-2, -1); }},
      {"movedim.int movedim.intlist moveaxis.int moveaxis.intlist", "self, source, destination",
       move_dims},

      {"expand broadcast_to", "self, size, implicit=False",
       [](const Site& at) { return at[0].expand(at[1].items()); }},
      {"expand_as", "self, other", [](const Site& at) { return at[0].expand(at[1].sizes()); }},
      {"broadcast_tensors", "tensors", broadcast_tensors},
      {"meshgrid meshgrid.indexing", "tensors, indexing=None", meshgrid},

      {"slice.Tensor", "self, dim=0, start=None, end=None, step=1",
       [](const Site& at) {
         return at[0].slice(at[1].integer(), at[2], at[3], at[4].any_integer());
       }},
      {"narrow narrow_copy", "self, dim, start, length", narrow},
      {"select.int", "self, dim, index", emitted_as("select_copy.int")},
      {"diagonal", "self, offset=0, dim1=0, dim2=1", emitted_as("diagonal_copy")},
      {"linalg_diagonal", "A, offset=0, dim1=-2, dim2=-1", same_as("diagonal")},
      {"unfold", "self, dimension, size, step",
       [](const Site& at) {
         return at.emit("unfold_copy", {at[0], at[0].wrap(at[1].integer()), at[2], at[3]});
       }},
      {"as_strided", "self, size, stride, storage_offset=None", emitted_as("as_strided_copy")},
  });
}

}  // namespace etlens::compiler::decompositions
