// Random numbers, from the stock runtime's two kernels: `rand` and `randn`.
#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

Term draw(const Site& at, std::string_view op, const List& sizes, const Term& dtype) {
  return at.emit(
      op, {Term(sizes)},
      {dtype.is_none() ? at.declared_dtype().value_or(DType::Float32) : dtype.as_dtype()});
}
Term draw_by_size(const Site& at, std::string_view op) {
  return draw(at, op, at[0].items(), at[1]);
}
Term draw_like(const Site& at, std::string_view op) {
  return draw(at, op, at[0].sizes(), or_else(at[1], at[0].dtype()));
}

// From 0 up to, but without, 1.
Term uniform_doubles(const Site& at, const List& sizes) {
  return draw(at, "rand", sizes, DType::Float64);
}
Term exponential_doubles(const Site& at, const List& sizes) {
  return -(-uniform_doubles(at, sizes)).op("log1p");
}

Term draw_integers(const Site& at, const Term& low, const Term& high, const List& sizes) {
  return (uniform_doubles(at, sizes) * (high - low) + low).op("floor").to(DType::Int64);
}

Term draw_normal(const Site& at, const List& sizes, const Term& mean, const Term& deviation) {
  return draw(at, "randn", sizes, DType::Float64) * deviation + mean;
}
Term draw_normal_around(const Site& at) {
  const auto sizes_of_term = [](const Term& x) { return x.is_tensor() ? x.sizes() : List(); };
  return draw_normal(at, broadcast_sizes(sizes_of_term(at[0]), sizes_of_term(at[1])), at[0], at[1]);
}

Term draw_bernoulli(const Site& at) {
  return uniform_doubles(at, at[0].sizes())
      .op("lt.Tensor", {or_else(at[1], at[0])})
      .to(at[0].dtype());
}

Term multinomial(const Site& at) {
  const Term weights = at[0].to(DType::Float64);
  const int64_t last = weights.rank() - 1;
  if (!at[2].flag() && !equals(at[1], 1)) {
    // Each category arrives after a random wait, at the rate of its weight. The first ones win.
    const Term waits = exponential_doubles(at, weights.sizes()).op("clamp", {0x1p-60});
    return (weights / waits).op("topk", {at[1], last}).items().at(1);
  }
  // A category's index is the count of running totals that a random share of the whole passes.
  const Term totals = weights.op("cumsum", {last});
  const Term shares =
      uniform_doubles(at, with_size(weights, last, at[1])) * totals.slice(last, -1, Term());
  return sum_over(totals.slice(last, 0, -1).unsqueeze(-2).op("le.Tensor", {shares.unsqueeze(-1)}),
                  -1);
}

}  // namespace

void add_random_rules(Rules& rules) {
  rules.add({
      {"rand", "size, dtype=None", bind_back(draw_by_size, "rand")},
      {"randn", "size, dtype=None", bind_back(draw_by_size, "randn")},
      {"rand_like", "self, dtype=None", bind_back(draw_like, "rand")},
      {"randn_like", "self, dtype=None", bind_back(draw_like, "randn")},
      {"randint", "high, size",
       [](const Site& at) { return draw_integers(at, 0, at[0], at[1].items()); }},
      {"randint.low", "low, high, size",
       [](const Site& at) { return draw_integers(at, at[0], at[1], at[2].items()); }},
      {"randint_like", "self, high",
       [](const Site& at) { return draw_integers(at, 0, at[1], at[0].sizes()); }},
      {"randint_like.low_dtype", "self, low, high",
       [](const Site& at) { return draw_integers(at, at[1], at[2], at[0].sizes()); }},
      {"randperm", "n", [](const Site& at) { return uniform_doubles(at, {at[0]}).op("argsort"); }},
      {"uniform", "self, from=0, to=1",
       [](const Site& at) { return uniform_doubles(at, at[0].sizes()) * (at[2] - at[1]) + at[1]; }},
      {"exponential", "self, lambd=1",
       [](const Site& at) { return exponential_doubles(at, at[0].sizes()) / at[1]; }},
      {"normal_functional", "self, mean=0, std=1",
       [](const Site& at) { return draw_normal(at, at[0].sizes(), at[1], at[2]); }},
      {"normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor", "mean, std=1",
       draw_normal_around},
      {"normal.float_float", "mean, std, size",
       [](const Site& at) { return draw_normal(at, at[2].items(), at[0], at[1]); }},
      {"bernoulli bernoulli.Tensor", "self, p=None", draw_bernoulli},
      {"bernoulli.p", "self, p=0.5", draw_bernoulli},
      {"multinomial", "self, num_samples, replacement=False", multinomial},
  });
}

}  // namespace etlens::compiler::decompositions
