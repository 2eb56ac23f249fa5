// Operators that walk along one dimension: running totals and differences.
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

// The arguments are `y`, the places or the distance between them, and `dim`.
Term trapezoid_areas(const Site& at) {
  const int64_t dim = at[0].wrap(at[2].integer());
  Term widths = at[1];
  if (widths.is_tensor()) {
    if (widths.rank() == 1) widths = widths.reshape(joined({-1}, List(dims_after(at[0], dim), 1)));
    widths = with_rank(widths, at[0].rank()).op("diff", {1, dim});
  }
  return (at[0].slice(dim, 1, Term()) + at[0].slice(dim, 0, -1)) * widths / 2;
}

Term trapezoid(const Site& at) {
  return sum_over(trapezoid_areas(at), at[0].wrap(at[2].integer()) - at[0].rank());
}
Term running_trapezoid(const Site& at) { return trapezoid_areas(at).op("cumsum", {at[2]}); }

// Central differences, and at the ends those of `edge_order`, for evenly spaced samples.
Term slopes(const Site& at) {
  const Term& x = at[0];
  const Axes dims = at[2].is_none() ? first_axes(x.rank()) : at[2].integers();
  const List spacings = per_dimension(or_else(at[1], 1), std::ssize(dims));
  List all;
  for (const int64_t dim : dims) {
    const auto part = [&](const Term& start, const Term& end) { return x.slice(dim, start, end); };
    const auto at_edge = [&](const Term& edge, const Term& next, const Term& third) {
      return at[3].integer() == 1 ? next - edge : next * 2 - edge * 1.5 - third / 2;
    };
    const List pieces = {at_edge(part(0, 1), part(1, 2), part(2, 3)),
                         (part(2, Term()) - part(0, -2)) / 2,
                         -at_edge(part(-1, Term()), part(-2, -1), part(-3, -2))};
    all.push_back(concatenate(at, pieces, dim) / spacings[all.size()]);
  }
  return all;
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

  });
  rules.add_in_float32({
      {"cumprod", "self, dim, dtype=None",
       [](const Site& at) {
         return running(at, as_summand(at[0], at[2]), "mul.Tensor", "prod.dim_int", 1);
       }},
      {"logcumsumexp", "self, dim",
       [](const Site& at) { return running(at, at[0], "logaddexp", "logsumexp", -kInfinity); }},
      {"trapezoid.dx trapz.dx", "y, dx=1, dim=-1", trapezoid},
      {"trapezoid.x trapz.x", "y, x, dim=-1", trapezoid},
      {"cumulative_trapezoid.dx", "y, dx=1, dim=-1", running_trapezoid},
      {"cumulative_trapezoid.x", "y, x, dim=-1", running_trapezoid},
      {"gradient.scalarint gradient.scalararray gradient.array gradient.scalarrayint "
       "gradient.scalarrayarray",
       "self, spacing=None, dim=None, edge_order=1", slopes},
  });
}

}  // namespace etlens::compiler::decompositions
