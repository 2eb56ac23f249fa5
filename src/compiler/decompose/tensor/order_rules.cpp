// Sorting, and what is found by it: medians, quantiles, modes and distinct elements.
#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

// The values and their indices. `topk` leaves equal values in any order, and PyTorch in the one
// that they came in, so a second pass orders them by run of equal values and then by index.
List sorted(const Site& at, const Term& input, const Term& dim, const Term& descending) {
  if (input.rank() == 0) return {input, at.full({}, 0, DType::Int64)};
  const Term x = input.dtype() == DType::Bool ? input.to(DType::UInt8) : input;
  const Term length = x.size(dim.integer());
  const List first = x.op("topk", {length, dim, descending.flag()}).items();
  const Term& values = first.at(0);
  const Term previous = values.op("roll", {1, dim});
  Term differs = values.op("ne.Tensor", {previous});
  if (is_floating(x.dtype())) {  // NaNs are one run too.
    differs = differs * (values.op("isnan") * previous.op("isnan")).op("logical_not");
  }
  const Term runs = differs.op("cumsum", {dim});
  const List second = (runs * length + first.at(1)).op("topk", {length, dim, false}).items();
  return {values, first.at(1).op("gather", {dim, second.at(1)})};
}

// For a reduction to one element and its index. `choose_rank` is given the sorted values, and
// gives a number, or a tensor that has a size of 1 along the dimension.
template <class ChooseRank>
Term at_rank(const Site& at, const Term& given_dim, const Term& keep, ChooseRank choose_rank) {
  if (at[0].rank() == 0) return sorted(at, at[0], 0, false);
  const int64_t dim = at[0].wrap(given_dim.integer());
  List results = sorted(at, at[0], dim, false);
  const Term rank = choose_rank(results[0], dim);
  for (Term& result : results) {
    result =
        rank.is_tensor() ? result.op("gather", {dim, rank}) : result.slice(dim, rank, rank + 1);
    if (!keep.flag()) result = result.op("select.int", {dim, 0});
  }
  return results;
}

// A NaN sorts last.
Term count_of_numbers(const Term& values, int64_t dim) {
  return sum_over(values.op("eq.Tensor", {values}), dim, true);
}

Term median_of_numbers(const Site& at) {
  return at_rank(at, at[1], at[2], [](const Term& values, int64_t dim) {
    return floor_divide((count_of_numbers(values, dim) - 1).op("clamp", {0}), 2);
  });
}

// The first NaN is the median of whatever holds it.
Term median(const Site& at) {
  if (!is_floating(at[0].dtype())) return median_of_numbers(at);
  return at_rank(at, at[1], at[2], [](const Term& values, int64_t dim) {
    const Term count = count_of_numbers(values, dim);
    return choose(count.op("lt.Scalar", {values.size(dim)}), count,
                  floor_divide(values.size(dim) - 1, 2));
  });
}

// The median of no elements is NaN.
Term median_of_all(const Site& at, bool ignores_nan) {
  const Term x = flattened(at[0]);
  if (!is_floating(x.dtype())) return x.op("median.dim", {0}).items().at(0);
  const Term middle =
      x.op("constant_pad_nd", {List{0, 1}, std::nan("")}).op("nanmedian.dim", {0}).items().at(0);
  return ignores_nan ? middle : choose(x.op("isnan").op("any"), std::nan(""), middle);
}

// Whether each element is the first along `dim`, or differs from the one before it.
Term starts_run(const Site& at, const Term& differs, int64_t dim) {
  return differs.op(
      "logical_or",
      {positions(at, differs.size(dim), differs.rank() - 1 - dim).op("eq.Scalar", {0})});
}
Term differs_from_previous(const Term& x, int64_t dim) {
  return x.op("ne.Tensor", {x.op("roll", {1, dim})});
}

// The least of the most frequent values, at its last place.
Term mode(const Site& at) {
  return at_rank(at, at[1], at[2], [&](const Term& values, int64_t dim) {
    const Term runs =
        starts_run(at, differs_from_previous(values, dim), dim).op("cumsum", {dim}) - 1;
    const Term lengths = runs.op("zeros_like").op("scatter_add", {dim, runs, runs.op("ones_like")});
    return lengths.op("cumsum", {dim}).op("gather", {dim, lengths.op("argmax", {dim, true})}) - 1;
  });
}

Term quantile(const Site& at, bool ignores_nan) {
  const bool has_dim = !at[2].is_none() && at[0].rank() > 0;
  const Term lanes = has_dim ? at[0].op("movedim.int", {at[2], -1}) : flattened(at[0]);
  const Term values = sorted(at, lanes, -1, false)[0];
  const int64_t last = values.rank() - 1;
  const Term q = as_tensor(at, at[1], values.dtype());
  const Term count = count_of_numbers(values, last);
  Term ranks = flattened(q) * (count - 1).op("clamp", {0}).to(values.dtype());
  if (!ignores_nan)
    ranks = choose(count.op("lt.Scalar", {values.size(last)}), values.size(last) - 1, ranks);

  const auto value_at = [&](std::string_view rounding) {
    return values.op("gather", {last, ranks.op(rounding)});
  };
  const std::string way = at[4].text();
  Term result = value_at(way == "higher" ? "ceil" : way == "nearest" ? "round" : "floor");
  if (way == "linear" || way == "midpoint") {
    result = result.op("lerp.Tensor",
                       {value_at("ceil"), way == "linear" ? ranks.op("frac") : Term(0.5)});
  }
  List sizes = sizes_before(lanes, -1);
  if (at[3].flag()) sizes = has_dim ? with_size(at[0], at[2].integer(), 1) : List(at[0].rank(), 1);
  return result.op("movedim.int", {-1, 0}).reshape(joined(q.sizes(), sizes));
}

// The order of a matrix's rows as words. Each stable sort by a column keeps the later ones' order.
Term lexicographic_order(const Site& at, const Term& rows) {
  const auto sort_by_column = [&](const Term& step, const List& order) {
    const Term keys = pick_any(pick_any(rows, 1, (rows.size(1) - 1) - step), 0, order[0]);
    return List{pick_any(order[0], 0, sorted(at, keys, 0, false)[1])};
  };
  return repeated(at, rows.size(1), {at.arange(rows.size(0))}, sort_by_column)[0];
}

// The distinct elements, or slices along a dimension; for each of the input's, which it equals; and
// their counts. The arguments are `self, return_inverse, return_counts, dim`.
List distinct(const Site& at, bool sorts) {
  const bool has_dim = !at[3].is_none();
  const Term x = has_dim ? at[0] : flattened(at[0]);
  const int64_t dim = has_dim ? x.wrap(at[3].integer()) : 0;
  const Term slices = x.op("movedim.int", {dim, 0});
  const Term rows = reshape_from(slices, 1, {product_of(sizes_from(slices, 1))});
  const Term length = rows.size(0);
  const Term order = sorts ? lexicographic_order(at, rows) : at.arange(length);
  const Term is_first =
      starts_run(at, differs_from_previous(pick_any(rows, 0, order), 0).op("any.dim", {1}), 0);
  const Term firsts = is_first.op("nonzero").op("select.int", {1, 0});
  const Term runs = is_first.op("cumsum", {0}) - 1;
  const Term inverse = runs.op("scatter.src", {0, order, runs});
  const Term counts = firsts.op("zeros_like").op("scatter_add", {0, runs, runs.op("ones_like")});
  const Term none = at.full({0}, 0, DType::Int64);
  return {pick_any(x, dim, pick_any(order, 0, firsts)),
          has_dim        ? inverse
          : at[1].flag() ? inverse.reshape(at[0].sizes())
                         : none,
          has_dim || at[2].flag() ? counts : none};
}

}  // namespace

void add_order_rules(Rules& rules) {
  constexpr std::string_view kQuantile = "self, q, dim=None, keepdim=False, interpolation='linear'";
  constexpr std::string_view kUnique = "self, return_inverse=False, return_counts=False, dim=None";
  rules.add({
      {"sort sort.stable", "self, dim=-1, descending=False",
       [](const Site& at) { return Term(sorted(at, at[0], at[1], at[2])); }},
      {"argsort argsort.stable", "self, dim=-1, descending=False",
       [](const Site& at) { return sorted(at, at[0], at[1], at[2]).at(1); }},
      {"msort", "self", [](const Site& at) { return sorted(at, at[0], 0, false).at(0); }},
      {"kthvalue", "self, k, dim=-1, keepdim=False",
       [](const Site& at) {
         return at_rank(at, at[2], at[3], [&](const Term&, int64_t) { return at[1] - 1; });
       }},
      {"median.dim", "self, dim, keepdim=False", median},
      {"nanmedian.dim", "self, dim, keepdim=False", median_of_numbers},
      {"median", "self", bind_back(median_of_all, false)},
      {"nanmedian", "self", bind_back(median_of_all, true)},
      {"mode", "self, dim=-1, keepdim=False", mode},
      {"quantile quantile.scalar", kQuantile, bind_back(quantile, false)},
      {"nanquantile nanquantile.scalar", kQuantile, bind_back(quantile, true)},
      {"_unique _unique2 unique_dim", kUnique, bind_back(distinct, true)},
      {"unique_consecutive unique_dim_consecutive", kUnique, bind_back(distinct, false)},
  });
}

}  // namespace etlens::compiler::decompositions
