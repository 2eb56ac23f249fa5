// Reading and writing elements by index or by mask. The stock kernels want 64-bit indices, and
// values of the dtype that they go into.
#include <functional>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

Term as_index(const Term& index) { return index.to(DType::Int64); }

bool is_mask(const Term& index) {
  return index.is_tensor() && (index.dtype() == DType::Bool || index.dtype() == DType::UInt8);
}

/// Each mask gives way to the coordinates of its true elements.
Term integer_indices(const Term& indices) {
  List result;
  for (const Term& index : indices.items()) {
    if (is_mask(index)) {
      result = joined(result, index.op("nonzero_numpy").items());
    } else {
      result.push_back(index.is_none() ? index : as_index(index));
    }
  }
  return result;
}

Term index_put(const Site& at) {
  const Term& x = at[0];
  const Term values = as_tensor(at, at[2], x.dtype());
  List indices = at[1].items();
  const auto skipped = static_cast<int64_t>(std::erase_if(indices, std::mem_fn(&Term::is_none)));
  if (indices.size() == 1 && is_mask(at[1].items().back()) && equals(values.numel(), 1)) {
    // One value under one mask needs no size that depends on data.
    List sizes = indices[0].sizes();
    require(skipped <= x.rank(), "it has more indices than dimensions");
    sizes.resize(x.rank() - skipped, Term(1));
    const Term value = values.reshape({});
    return choose(indices[0].reshape(sizes), at[3].flag() ? x + value : value, x);
  }
  return at.emit("index_put", {x, integer_indices(at[1]), values, at[3]});
}

/// For the operators whose arguments start with `self, dim, index`.
Term put_along(const Site& at, const Term& values, bool accumulate) {
  List indices(at[0].wrap(at[1].integer()));
  indices.push_back(flattened(at[2]));
  return with_rank(at[0], 1)
      .op("index_put", {Term(indices), values, accumulate})
      .reshape(at[0].sizes());
}

Term index_reduce(const Site& at) {
  const Term source = with_rank(at[3], 1);
  const int64_t dim = source.wrap(at[1].integer());
  const Term index = at[2].reshape(joined({at[2].numel()}, List(source.rank() - 1 - dim, 1)));
  const List rest = {dim, index.expand(source.sizes()), source, at[4], at[5]};
  return with_rank(at[0], 1).op("scatter_reduce.two", rest).reshape(at[0].sizes());
}

/// The indices of elements that the mask leaves out may be out of range.
Term clamped_indices(const Term& x, const Term& indices) {
  List all = indices.items();
  for (int64_t dim = 0; dim < std::ssize(all); ++dim) {
    if (!all[dim].is_none()) all[dim] = all[dim].op("clamp", {-x.size(dim), x.size(dim) - 1});
  }
  return all;
}

Term index_under_mask(const Site& at) {
  const Term fill = as_tensor(at, at[3], at[0].dtype());
  return choose(at[1], at[0].op("index.Tensor", {clamped_indices(at[0], at[2])}), fill);
}

Term put_strided(const Site& at) {
  const Term places = at.arange(at[0].numel()).op("as_strided", {at[2], at[3], at[4]});
  return at[0].op("put", {places, at[1]});
}

Term first_coordinates(const Site& at) {
  if (at[0].rank() == 0) return at.full({at[1], 0}, 0, DType::Int64);
  const Term fill = at.full({at[1], at[0].rank()}, at[2], DType::Int64);
  return concatenate(at, {at[0].op("nonzero"), fill}, 0).op("index_select", {0, at.arange(at[1])});
}

Term take_along_dim(const Site& at) {
  if (at[2].is_none()) return at[0].op("take", {flattened(at[1])});
  const int64_t dim = at[2].integer();
  const List x_sizes = with_size(at[0], dim, 1);
  const Term wrapped = choose(at[1].op("lt.Scalar", {0}), at[1] + at[0].size(dim), at[1]);
  const Term index = wrapped.expand(broadcast_sizes(at[1].sizes(), x_sizes));
  return at[0].expand(with_size(index, dim, at[0].size(dim))).op("gather", {dim, index});
}

Term scatter_tensor(const Site& at, std::string_view op) {
  return at.emit(op, {at[0], at[1], as_index(at[2]), at[3].to(at[0].dtype())});
}

/// For the operators whose arguments start with `self, src`.
Term scatter_part(const Site& at, std::string_view op) {
  List arguments = at.arguments();
  arguments[1] = at[1].to(at[0].dtype());
  return at.emit(op, arguments);
}

/// Compares every index with every place, for the reductions that no stock kernel scatters.
Term reduce_at_places(const Site& at, const Term& source, const std::string& reduce) {
  const Term& x = at[0];
  const int64_t dim = x.wrap(at[1].integer());
  Term values = source;
  List padding;
  for (int64_t d = x.rank(); d-- > 0;) {
    values = values.slice(d, 0, at[2].size(d));
    // One more index that hits nothing, so that the reduction is never empty.
    padding.insert(padding.end(), {0, d == dim ? Term(1) : x.size(d) - at[2].size(d)});
  }
  values = values.op("constant_pad_nd", {padding, 0}).unsqueeze(dim + 1);
  const Term index = at[2].op("constant_pad_nd", {padding, -1}).unsqueeze(dim + 1);
  const Term hits = index.op("eq.Tensor", {positions(at, x.size(dim), x.rank() - 1 - dim)});
  if (reduce == "prod") return choose(hits, values, 1).op("prod.dim_int", {dim});
  const bool is_max = reduce == "amax";
  const Term neutral = is_floating(x.dtype()) ? Term(is_max ? -kInfinity : kInfinity)
                                              : values.op(is_max ? "min" : "max");
  return choose(hits, values, neutral).op(reduce, {dim});
}

Term scatter_reduce(const Site& at) {
  const Term& x = at[0];
  const std::string reduce = at[4].text();
  const bool includes_self = at[5].flag();
  const Term source = at[3].is_tensor() ? at[3] : at.full(at[2].sizes(), at[3], x.dtype());
  if (x.rank() == 0) {
    const List rest = {at[1], flattened(at[2]), flattened(source), at[4], at[5]};
    return flattened(x).op("scatter_reduce.two", rest).reshape({});
  }
  const Term zeros = x.op("zeros_like");
  const auto add_up = [&](const Term& start, const Term& values) {
    return start.op("scatter_add", {at[1], at[2], values});
  };
  const Term counts = add_up(zeros, source.op("ones_like"));
  Term result;
  if (reduce == "sum" || reduce == "add" || reduce == "mean") {
    result = add_up(includes_self ? x : zeros, source);
    if (reduce == "mean") {
      const Term divisor = includes_self ? counts + 1 : counts.op("clamp_min", {1});
      result = is_floating(x.dtype()) ? result / divisor : floor_divide(result, divisor);
    }
  } else if (reduce == "amax" || reduce == "amin") {
    result = reduce_at_places(at, source, reduce);
    if (includes_self) result = result.op(reduce == "amax" ? "maximum" : "minimum", {x});
  } else {
    require(reduce == "prod" || reduce == "multiply",
            "its reduction is '{}', but sum, mean, prod, amax or amin is expected", reduce);
    result = reduce_at_places(at, source, "prod");
    if (includes_self) result = result * x;
  }
  return choose(counts, result, x);
}

Term where(const Site& at) {
  const DType dtype = common_dtype({at[1], at[2]});
  return at.emit("where.self",
                 {at[0].to(DType::Bool), as_tensor(at, at[1], dtype), as_tensor(at, at[2], dtype)});
}

Term coordinates(const Site& at) { return with_rank(at[0], 1).op("nonzero").op("unbind.int", {1}); }

Term one_hot(const Site& at) {
  require(!equals(at[1], -1), "the number of classes depends on data; pass num_classes");
  return at[0].unsqueeze(-1).op("eq.Tensor", {at.arange(at[1])}).to(DType::Int64);
}

/// The stock kernel puts a NaN before every boundary, and PyTorch after.
Term bucketize(const Site& at) {
  const Term places = at.emit("bucketize.Tensor", at.arguments());
  return is_floating(at[0].dtype()) ? choose(at[0].op("isnan"), at[1].size(0), places) : places;
}

Term search_sorted(const Site& at) {
  const bool right = at[3].flag() || (!at[4].is_none() && at[4].text() == "right");
  const DType dtype = common_dtype({at[0], at[1]});
  const Term sorted = (at[5].is_none() ? at[0] : at[0].op("gather", {-1, at[5]})).to(dtype);
  const Term values = as_tensor(at, at[1], dtype);
  if (sorted.rank() == 1) return values.op("bucketize.Tensor", {sorted, at[2], right});
  return sum_over(
      sorted.unsqueeze(-2).op(right ? "le.Tensor" : "lt.Tensor", {values.unsqueeze(-1)}), -1);
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  rules.add({
      {"index.Tensor _unsafe_index.Tensor", "self, indices",
       [](const Site& at) {
         return at.emit("index.Tensor", {at[0], integer_indices(at[1])});
       }},
      {"index_select", "self, dim, index",
       [](const Site& at) {
         return at.emit("index_select", {at[0], at[1], as_index(flattened(at[2]))});
       }},
      {"gather", "self, dim, index, sparse_grad=False",
       [](const Site& at) {
         return at.emit("gather", {at[0], at[1], as_index(at[2]), false});
       }},
      {"take", "self, index",
       [](const Site& at) { return flattened(at[0]).op("index.Tensor", {Term(List{at[1]})}); }},
      {"put", "self, index, source, accumulate=False",
       [](const Site& at) {
         return flattened(at[0])
             .op("index_put", {List{flattened(at[1])}, flattened(at[2]), at[3]})
             .reshape(at[0].sizes());
       }},
      {"etlens.element_positions.default", "self",
       [](const Site& at) { return at.arange(at[0].numel()).reshape(at[0].sizes()); }},
      {"take_along_dim", "self, indices, dim=None", take_along_dim},

      {"index_put _unsafe_index_put", "self, indices, values, accumulate=False", index_put},
      {"index_copy", "self, dim, index, source",
       [](const Site& at) { return put_along(at, at[3], false); }},
      {"index_add", "self, dim, index, source, alpha=1",
       [](const Site& at) {
         return put_along(at, equals(at[4], 1) ? at[3] : at[3] * at[4], true);
       }},
      {"index_fill.int_Scalar index_fill.int_Tensor", "self, dim, index, value",
       [](const Site& at) { return put_along(at, at[3], false); }},
      {"index_reduce", "self, dim, index, source, reduce, include_self=True", index_reduce},
      {"_unsafe_masked_index", "self, mask, indices, fill", index_under_mask},
      {"_unsafe_masked_index_put_accumulate", "self, mask, indices, values",
       [](const Site& at) {
         return at[0].op("index_put",
                         {clamped_indices(at[0], at[2]), choose(at[1], at[3], false), true});
       }},
      {"as_strided_scatter", "self, src, size, stride, storage_offset=None", put_strided},
      {"nonzero_static", "self, size, fill_value=-1", first_coordinates},
      {"scatter.src", "self, dim, index, src", bind_back(scatter_tensor, "scatter.src")},
      {"scatter_add", "self, dim, index, src", bind_back(scatter_tensor, "scatter_add")},
      {"scatter.value", "self, dim, index, value",
       [](const Site& at) {
         return at.emit("scatter.value", {at[0], at[1], as_index(at[2]), at[3]});
       }},
      {"scatter.value_reduce", "self, dim, index, value, reduce, include_self=True",
       scatter_reduce},
      {"select_scatter", "self, src, dim, index", bind_back(scatter_part, "select_scatter")},
      {"slice_scatter", "self, src, dim=0, start=None, end=None, step=1",
       bind_back(scatter_part, "slice_scatter")},

      {"where.self where.ScalarSelf where.ScalarOther where.Scalar", "condition, self, other",
       where},
      {"masked_fill.Tensor", "self, mask, value",
       [](const Site& at) { return choose(at[1], at[2].to(at[0].dtype()), at[0]); }},
      {"where", "condition", coordinates},
      {"nonzero_numpy", "self", coordinates},
      {"argwhere", "self", same_as("nonzero")},
      {"one_hot", "self, num_classes=-1", one_hot},
      {"bucketize.Tensor", "self, boundaries, out_int32=False, right=False", bucketize},
      {"searchsorted.Tensor searchsorted.Scalar",
       "sorted_sequence, self, out_int32=False, right=False, side=None, sorter=None",
       search_sorted},
  });
  rules.add_in_float32({
      {"scatter_reduce.two scatter.reduce", "self, dim, index, src, reduce, include_self=True",
       scatter_reduce},
  });
}

}  // namespace etlens::compiler::decompositions
