// Operators that walk along one dimension: running totals, differences and sorting.
#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

/// Combines each element with all before it. A static length takes a logarithmic number of steps.
/// A dynamic one takes one `reduction` of a triangle, filled up with `neutral`.
Term running(const Site& at, Term x, std::string_view combine, std::string_view reduction,
             const Term& neutral) {
  if (x.rank() == 0) return x;
  const int64_t dim = x.wrap(at[1].integer());
  const Term length = x.size(dim);
  if (!length.known_integer()) {
    const int64_t trailing = x.rank() - 1 - dim;
    const Term is_before =
        positions(at, length, trailing).op("le.Tensor", {positions(at, length, trailing + 1)});
    return choose(is_before, x.unsqueeze(dim), neutral).op(reduction, {dim + 1});
  }
  for (int64_t reach = 1; reach < length.integer(); reach *= 2) {
    const Term combined = x.slice(dim, reach, Term()).op(combine, {x.slice(dim, 0, -reach)});
    x = concatenate(at, {x.slice(dim, 0, reach), combined}, dim);
  }
  return x;
}

Term cummax(const Site& at) {
  const std::string_view reverse_order = is_floating(at[0].dtype()) ? "neg" : "bitwise_not";
  const List least = at[0].op(reverse_order).op("cummin", {at[1]}).items();
  return List{least.at(0).op(reverse_order), least.at(1)};
}

Term diff(const Site& at) {
  const int64_t dim = at[2].integer();
  List parts;
  for (const Term& part : {at[3], at[0], at[4]}) {
    if (!part.is_none()) parts.push_back(part);
  }
  Term x = concatenate(at, parts, dim);
  const std::string_view subtract = x.dtype() == DType::Bool ? "logical_xor" : "sub.Tensor";
  for (int64_t left = unrolled(at[1].integer()); left > 0; --left)
    x = x.slice(dim, 1, Term()).op(subtract, {x.slice(dim, 0, -1)});
  return x;
}

/// The values and their indices. `topk` leaves equal values in any order, and PyTorch in the one
/// that they came in, so a second pass orders them by run of equal values and then by index.
List sorted(const Site& at, const Term& input, const Term& dim, const Term& descending) {
  if (input.rank() == 0) return {input, at.full({}, 0, DType::Int64)};
  const Term x = input.dtype() == DType::Bool ? input.to(DType::UInt8) : input;
  const Term length = x.size(dim.integer());
  const List first = x.op("topk", {length, dim, descending.flag()}).items();
  const Term& values = first.at(0);
  const Term runs = values.op("ne.Tensor", {values.op("roll", {1, dim})}).op("cumsum", {dim});
  const List second = (runs * length + first.at(1)).op("topk", {length, dim, false}).items();
  return {values, first.at(1).op("gather", {dim, second.at(1)})};
}

Term at_rank(const Site& at, const Term& rank, const Term& dim, const Term& keep) {
  List results = sorted(at, at[0], dim, false);
  for (Term& result : results) {
    result = result.op("select.int", {dim, rank});
    if (keep.flag()) result = result.unsqueeze(dim.integer());
  }
  return results;
}

Term median(const Site& at) {
  // A NaN sorts last, and is the median of whatever holds it.
  const Term lower_middle = floor_divide(at[0].size(at[1].integer()) - 1, 2);
  List results = at_rank(at, lower_middle, at[1], at[2]).items();
  const List largest = at[0].op("max.dim", {at[1], at[2]}).items();
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = choose(largest.at(0).op("isnan"), largest.at(i), results[i]);
  return results;
}

Term trapezoid(const Site& at) {
  const int64_t dim = at[2].integer();
  return sum_over(at[0].slice(dim, 1, Term()) + at[0].slice(dim, 0, -1), dim) * (at[1] / 2);
}

}  // namespace

void add_running_rules(Rules& rules) {
  rules.add({
      {"cumsum", "self, dim, dtype=None",
       [](const Site& at) {
         const Term x = as_summand(at[0], at[2]);
         return x.rank() == 0 ? x : at.emit("cumsum", {x, at[1]});
       }},
      {"cummax", "self, dim", cummax},
      {"diff", "self, n=1, dim=-1, prepend=None, append=None", diff},

      {"sort sort.stable", "self, dim=-1, descending=False",
       [](const Site& at) { return Term(sorted(at, at[0], at[1], at[2])); }},
      {"argsort argsort.stable", "self, dim=-1, descending=False",
       [](const Site& at) { return sorted(at, at[0], at[1], at[2]).at(1); }},
      {"msort", "self", [](const Site& at) { return sorted(at, at[0], 0, false).at(0); }},
      {"kthvalue", "self, k, dim=-1, keepdim=False",
       [](const Site& at) { return at_rank(at, at[1] - 1, at[2], at[3]); }},
      {"median.dim", "self, dim, keepdim=False", median},
      {"median", "self",
       [](const Site& at) { return flattened(at[0]).op("median.dim", {0}).items().at(0); }},
  });
  rules.add_in_float32({
      {"cumprod", "self, dim, dtype=None",
       [](const Site& at) {
         return running(at, as_summand(at[0], at[2]), "mul.Tensor", "prod.dim_int", 1);
       }},
      {"logcumsumexp", "self, dim",
       [](const Site& at) { return running(at, at[0], "logaddexp", "logsumexp", -kInfinity); }},
      {"trapezoid.dx trapz.dx", "y, dx=1, dim=-1", trapezoid},
  });
}

}  // namespace etlens::compiler::decompositions
