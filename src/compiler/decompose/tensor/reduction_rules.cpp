// Reductions. The stock kernels are always given their dimensions in full, and an input of the
// dtype that they give.
#include <algorithm>
#include <cmath>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

/// No dimensions stands for all of them.
Term reduced_dims(const Term& x, const Term& dims) {
  Axes axes = dims.integers();
  if (axes.empty() || x.rank() == 0) return first_axes(x.rank());
  for (int64_t& axis : axes) axis = x.wrap(axis);
  return axes;
}

Term reduce(const Site& at, std::string_view op, const Term& x, const Term& dims,
            const Term& keep) {
  if (x.rank() == 0) return x;
  return at.emit(op, {x, reduced_dims(x, dims), keep});
}

/// The stock amax and amin abort the process on an empty tensor, and max.dim and min.dim do not.
Term extreme_over(const Site& at, std::string_view name) {
  Term x = at[0];
  const auto may_be_empty = [&](int64_t dim) { return x.may_have_size(dim, 0); };
  if (std::ranges::none_of(first_axes(x.rank()), may_be_empty)) {
    return reduce(at, format("a{}", name), x, at[1], at[2]);
  }
  Axes axes = reduced_dims(x, at[1]).integers();
  std::ranges::sort(axes, std::greater<>());
  for (const int64_t axis : axes) x = x.op(format("{}.dim", name), {axis, at[2]}).items().at(0);
  return x.to(at[0].dtype());
}

/// Half precision adds up in single precision.
Term accumulate(const Site& at, std::string_view op, const Term& input, const Term& dims,
                const Term& keep) {
  if (input.rank() == 0) return input;
  Term x = is_half(input.dtype()) ? input.to(DType::Float32) : input;
  Axes axes = reduced_dims(x, dims).integers();
  std::ranges::sort(axes, std::greater<>());
  // Over a single dimension, the stock sum adds up in float32 whatever the dtype.
  if (x.dtype() != DType::Float32 && axes.size() == 1 && op == "sum.dim_IntList") {
    const Term total = at.emit(op, {x.unsqueeze(-1), List{axes[0], x.rank()}, keep});
    return keep.flag() ? total.op("squeeze.dim", {-1}) : total;
  }
  // Over several, it keeps one running total, which drifts on millions of elements.
  constexpr int64_t kLongestRun = 1 << 16;
  double count = 1;
  for (const int64_t axis : axes) count *= static_cast<double>(x.largest_size(axis));
  if (x.dtype() != DType::Float32 || count <= kLongestRun) {
    return reduce(at, op, x, dims, keep).to(input.dtype());
  }
  for (const int64_t axis : axes) x = reduce(at, op, x, axis, keep);
  return x.to(input.dtype());
}

Term prod(const Site& at) {
  Term x = as_summand(at[0], at[3]);
  if (x.rank() == 0) return x;
  return at.emit("prod.dim_int", {x, at[1], at[2]});
}

Term any_of(const Site& at, const Term& x) {
  // A single dimension keeps its own overload, which the tuned mode looks for in attention.
  if (at[1].known_integer() && x.rank() > 0) return at.emit("any.dim", {x, at[1], at[2]});
  const bool reduces_nothing = at[1].is_list() && at[1].items().empty();
  return reduces_nothing ? x : reduce(at, "any.dims", x, at[1], at[2]);
}

// The variance and its relatives take `self, dim, correction, keepdim`. As a number, the older
// overloads' `unbiased` is the correction.
Term variance(const Site& at) {
  const Term correction = or_else(at[2], 1).real();
  const Term dims = reduced_dims(at[0], at[1]);
  Term count = 1;
  for (const int64_t dim : dims.integers()) count = count * at[0].size(dim);
  // With no degree of freedom left, PyTorch divides by zero.
  if (count.known_integer() && count.real() <= correction.real()) {
    return at.emit("var.correction", {at[0], dims, 0.0, at[3]}) / 0.0;
  }
  return at.emit("var.correction", {at[0], dims, correction, at[3]});
}

Term deviation(const Site& at) { return variance(at).op("sqrt"); }

Term with_mean(const Site& at, const Term& spread) {
  return List{spread, at[0].op("mean.dim", {at[1], at[3]})};
}

Term over_all_dims(const Site& at, std::string_view op) { return at[0].op(op, {Term(), at[1]}); }

Term vector_norm(const Site& at) {
  const Term x = in_dtype(at[0], at[4]);
  const double order = or_else(at[1], 2).real();
  const auto total = [&](const Term& terms) { return sum_over(terms, at[2], at[3]); };
  if (order == 2) return total(x * x).op("sqrt");
  if (order == 0) return total(x.op("ne.Scalar", {0})).to(x.dtype());
  const Term sizes = x.op("abs");
  if (order == 1) return total(sizes);
  if (order == kInfinity) return sizes.op("amax", {at[2], at[3]});
  if (order == -kInfinity) return sizes.op("amin", {at[2], at[3]});
  return total(sizes.op("pow.Tensor_Scalar", {order})).op("pow.Tensor_Scalar", {1 / order});
}

Term matrix_norm(const Site& at) {
  const Term dims = or_else(at[2], List{-2, -1});
  const bool is_named = at[1].argument().get_if<std::string>() != nullptr;
  if (is_named && at[1].text() == "fro")
    return at[0].op("linalg_vector_norm", {2, dims, at[3], at[4]});
  require(!is_named && std::abs(at[1].real()) != 2,
          "this norm needs singular values, which the stock runtime cannot find");
  const Term summed = item_of(dims.items(), std::abs(at[1].real()) == 1 ? 0 : 1);
  return sum_over(in_dtype(at[0], at[4]).op("abs"), summed, true)
      .op(at[1].real() > 0 ? "amax" : "amin", {dims, at[3]});
}

Term any_norm(const Site& at) {
  const bool is_matrix = !at[1].is_none() && reduced_dims(at[0], at[2]).items().size() == 2;
  return is_matrix ? matrix_norm(at) : vector_norm(at);
}

Term log_sum_exp(const Site& at) {
  Term x = as_floating(at[0]);
  // One more term, which adds nothing, gives a sum of no terms a largest one.
  for (const int64_t dim : reduced_dims(x, at[1]).integers()) {
    if (!x.may_have_size(dim, 0)) continue;
    x = concatenate(at, {x, at.full(with_size(x, dim, 1), -kInfinity, x.dtype())}, dim);
  }
  const Term largest = x.op("amax", {at[1], true});
  const Term shift = choose(largest.op("isinf"), 0, largest);
  const Term result = sum_over((x - shift).op("exp"), at[1], at[2]).op("log");
  return result + shift.reshape(result.sizes());
}

Term sum_without_nans(const Site& at) {
  return choose(at[0].op("isnan"), 0, at[0]).op("sum.dim_IntList", {at[1], at[2], at[3]});
}

/// The stock kernels that look for an extreme take no booleans.
Term find_extreme(const Site& at, std::string_view op) {
  const Term x = at[0].dtype() == DType::Bool ? at[0].to(DType::UInt8) : at[0];
  return at.emit(op, {x, at[1], at[2]});
}

Term renorm(const Site& at) {
  const Term others = dims_except(at[0], at[0].wrap(at[2].integer()));
  const Term norms = at[0].op("linalg_vector_norm", {at[1], others, true});
  return at[0] * choose(norms.op("gt.Scalar", {at[3]}), at[3] / (norms + 1e-7), 1);
}

// Without a range, PyTorch takes the data's own, and widens that if it is a single point.
Term histogram(const Site& at) {
  const Term x = flattened(at[0]).to(DType::Float64);
  Term low = at[2];
  Term high = at[3];
  if (low.real() == high.real()) {
    if (!equals(x.size(0), 0)) {
      low = x.op("min");
      high = x.op("max");
    }
    const Term is_point = as_tensor(at, high - low, x.dtype()).op("eq.Scalar", {0}).to(x.dtype());
    low = low - is_point;
    high = high + is_point;
  }
  const Term is_inside = x.op("ge.Tensor", {low}) * x.op("le.Tensor", {high});
  const Term bins = ((x - low) * at[1] / (high - low)).op("clamp_max", {at[1] - 1});
  return at.full({at[1]}, 0, DType::Int64)
      .op("scatter_add", {0, choose(is_inside, bins, 0), is_inside});
}

Term count_bins(const Site& at) {
  const Term indices = at[0].to(DType::Int64);
  const Term count =
      concatenate(at, {indices + 1, at.full({1}, at[2], DType::Int64)}, 0).op("max").op("item");
  const Term weights = at[1].is_none() ? indices.op("ones_like") : at[1].to(DType::Float64);
  return at.full({count}, 0, weights.dtype()).op("scatter_add", {0, indices, weights});
}

}  // namespace

void add_reduction_rules(Rules& rules) {
  constexpr std::string_view kPlain = "self, dim=None, keepdim=False";
  constexpr std::string_view kTyped = "self, dim=None, keepdim=False, dtype=None";
  constexpr std::string_view kCorrected = "self, dim=None, correction=None, keepdim=False";
  constexpr std::string_view kUnbiased = "self, dim, unbiased=True, keepdim=False";
  const auto var_mean = [](const Site& at) { return with_mean(at, variance(at)); };
  const auto std_mean = [](const Site& at) { return with_mean(at, deviation(at)); };
  rules.add({
      {"sum sum.dim_IntList", kTyped,
       [](const Site& at) {
         return accumulate(at, "sum.dim_IntList", as_summand(at[0], at[3]), at[1], at[2]);
       }},
      {"mean mean.dim", kTyped,
       [](const Site& at) {
         return accumulate(at, "mean.dim", in_dtype(at[0], at[3]), at[1], at[2]);
       }},
      {"nansum", kTyped, sum_without_nans},
      {"prod.dim_int", kTyped, prod},
      {"prod", "self, dtype=None",
       [](const Site& at) {
         return flattened(at[0]).op("prod.dim_int", {0, false, at[1]});
       }},
      {"count_nonzero count_nonzero.dim_IntList", "self, dim=None",
       [](const Site& at) { return sum_over(at[0].to(DType::Bool), at[1]); }},
      {"histc", "self, bins=100, min=0, max=0", histogram},
      {"bincount", "self, weights=None, minlength=0", count_bins},
      {"trace", "self", [](const Site& at) { return at[0].op("diagonal").op("sum"); }},

      {"any any.dim any.dims", kPlain,
       [](const Site& at) { return any_of(at, at[0].to(DType::Bool)); }},
      {"all all.dim all.dims", kPlain,
       [](const Site& at) { return any_of(at, at[0].op("logical_not")).op("logical_not"); }},
      {"amax max", kPlain, bind_back(extreme_over, "max")},
      {"amin min", kPlain, bind_back(extreme_over, "min")},
      {"aminmax", kPlain,
       [](const Site& at) {
         return Term(List{at[0].op("amin", {at[1], at[2]}), at[0].op("amax", {at[1], at[2]})});
       }},
      {"max.dim", kPlain, bind_back(find_extreme, "max.dim")},
      {"min.dim", kPlain, bind_back(find_extreme, "min.dim")},

      {"var", "self, unbiased=True", bind_back(over_all_dims, "var.dim")},
      {"std", "self, unbiased=True", bind_back(over_all_dims, "std.dim")},
      {"var_mean", "self, unbiased=True", bind_back(over_all_dims, "var_mean.dim")},
      {"std_mean", "self, unbiased=True", bind_back(over_all_dims, "std_mean.dim")},

      {"frobenius_norm.dim", kPlain,
       [](const Site& at) {
         return at[0].op("linalg_vector_norm", {2, at[1], at[2]});
       }},
      {"cdist", "x1, x2, p=2.0",
       [](const Site& at) {
         return at.emit("_cdist_forward", {at[0], at[1], at[2].real(), Term()});
       }},
      {"pdist", "self, p=2.0",
       [](const Site& at) {
         return at.emit("_pdist_forward", {at[0], at[1].real()});
       }},
  });
  rules.add_in_float32({
      {"nanmean", kTyped,
       [](const Site& at) {
         return sum_without_nans(at) / sum_over(at[0].op("eq.Tensor", {at[0]}), at[1], at[2]);
       }},
      {"logsumexp special_logsumexp", kPlain, log_sum_exp},
      {"var.correction", kCorrected, variance},
      {"std.correction", kCorrected, deviation},
      {"var_mean.correction", kCorrected, var_mean},
      {"std_mean.correction", kCorrected, std_mean},
      {"var.dim", kUnbiased, variance},
      {"std.dim", kUnbiased, deviation},
      {"var_mean.dim", kUnbiased, var_mean},
      {"std_mean.dim", kUnbiased, std_mean},
      {"linalg_vector_norm", "self, ord=2, dim=None, keepdim=False, dtype=None", vector_norm},
      {"norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dtype norm.ScalarOpt_dim_dtype",
       "self, p=2, dim=None, keepdim=False, dtype=None", vector_norm},
      {"linalg_matrix_norm linalg_matrix_norm.str_ord",
       "self, ord='fro', dim=None, keepdim=False, dtype=None", matrix_norm},
      {"linalg_norm linalg_norm.ord_str", "self, ord=None, dim=None, keepdim=False, dtype=None",
       any_norm},
      {"renorm", "self, p, dim, maxnorm", renorm},
      {"dist", "self, other, p=2",
       [](const Site& at) { return (at[0] - at[1]).op("linalg_vector_norm", {at[2]}); }},
  });
}

}  // namespace etlens::compiler::decompositions
