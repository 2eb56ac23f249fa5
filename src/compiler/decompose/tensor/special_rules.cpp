// The error function's relatives and the gamma function's, by series.
#include <cmath>
#include <numbers>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

using std::numbers::pi;

// In float32, 1 - erf(x) is 0 from x = 4 on. So from here on, erfc is a continued fraction.
double tail_start(const Term& x) { return x.dtype() == DType::Float64 ? 3 : 1.5; }

// erfc(x) exp(x^2), in the tail.
Term scaled_tail(const Term& x) {
  Term fraction = x;
  for (int step = x.dtype() == DType::Float64 ? 32 : 20; step > 0; --step)
    fraction = x + step * 0.5 / fraction;
  return std::numbers::inv_sqrtpi / fraction;
}

Term complementary_error(const Site& at) {
  const Term x = as_floating(at[0]);
  const Term far = x.op("clamp", {tail_start(x), 30});
  const Term decay = (-(far * far)).op("exp");
  const Term tail = decay * scaled_tail(far);
  return choose(x.op("gt.Scalar", {tail_start(x)}), tail, 1 - x.op("erf"));
}

Term scaled_complementary_error(const Term& x) {
  const Term growth = (x * x).op("exp");
  const Term near = growth * (1 - x.op("erf"));
  return choose(x.op("gt.Scalar", {tail_start(x)}), scaled_tail(x), near);
}

Term log_normal_cdf(const Site& at) {
  const Term t = at[0] / std::numbers::sqrt2;
  const Term below = (scaled_complementary_error(-t) / 2).op("log") - t * t;
  return choose(t.op("lt.Scalar", {0}), below, (t.op("erfc") / -2).op("log1p"));
}

// Winitzki's approximation of |erfinv(x)|, to 3 digits, from log(1 - x^2).
Term rough_inverse_error(const Term& logarithm) {
  constexpr double kShape = 0.147;
  const Term middle = logarithm / 2 + 2 / (pi * kShape);
  return ((middle * middle - logarithm / kShape).op("sqrt") - middle).op("abs").op("sqrt");
}

// Each of Halley's steps triples the digits.
Term inverse_error(const Site& at) {
  const Term& x = at[0];
  const Term rough = rough_inverse_error((-(x * x)).op("log1p")) * x.op("sign");
  Term y = rough;
  for (int step = 0; step < 3; ++step) {
    const Term miss = y.op("erf") - x;
    const Term newton = miss * (y * y).op("exp") / (2 * std::numbers::inv_sqrtpi);
    y = y - newton / (y * newton + 1);
  }
  return choose(x.op("abs").op("eq.Scalar", {1}), x * kInfinity, y);
}

// Newton's method on the logarithm of the nearer tail, which keeps its digits far out.
Term inverse_normal_cdf(const Site& at) {
  constexpr int64_t kSteps = 5;
  const Term tail = at[0].op("minimum", {1 - at[0]});
  const Term target = (tail * 2).op("log");
  const Term rough = rough_inverse_error((tail * (1 - tail) * 4).op("log"));
  const Term t = repeated(at, kSteps, {rough}, [&](const Term&, const List& state) {
    const Term scaled = scaled_complementary_error(state[0]);
    const Term miss = scaled.op("log") - state[0] * state[0] - target;
    return List{state[0] + miss * scaled / (2 * std::numbers::inv_sqrtpi)};
  })[0];
  const Term size = choose(tail.op("eq.Scalar", {0}), kInfinity, t * std::numbers::sqrt2);
  return choose(at[0].op("lt.Scalar", {0.5}), -size, size);
}

// The asymptotic series below hold from here on. Their coefficients have Bernoulli's B2, B4, ...
constexpr int64_t kAsymptoticStart = 10;
constexpr std::array kBernoulli = {1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                                   5. / 66, -691. / 2730, 7. / 6};

// By Horner's rule. The constant comes first.
Term polynomial(const Term& x, const std::vector<double>& coefficients) {
  Term sum = coefficients.back();
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = x * sum + coefficients[i];
  return sum;
}

// The sum over k, from 1, of B(2k) factor(2k) / x^(2k - 2).
template <class Factor>
Term bernoulli_series(const Term& x, Factor factor) {
  std::vector<double> coefficients(kBernoulli.begin(), kBernoulli.end());
  for (size_t i = 0; i < coefficients.size(); ++i)
    coefficients[i] *= factor(2.0 * static_cast<double>(i + 1));
  return polynomial(1 / (x * x), coefficients);
}

// x, x + 1, ... along one more dimension, up to where the series take over.
Term early_arguments(const Site& at, const Term& x) {
  return x.unsqueeze(-1) + at.arange(kAsymptoticStart, DType::Float64);
}

// The angle pi x, less whole half turns, so that it is exactly 0 at the poles.
Term reduced_angle(const Term& x) { return (x - x.op("round")) * pi; }

Term log_gamma(const Site& at) {
  const Term is_reflected = at[0].op("lt.Scalar", {0});
  const Term x = choose(is_reflected, 1 - at[0], at[0]);
  const Term far = x + kAsymptoticStart;
  const Term leading = (far - 0.5) * far.op("log") - far + std::log(2 * pi) / 2;
  const Term stirling =
      leading + bernoulli_series(far, [](double k) { return 1 / (k * (k - 1)); }) / far;
  const Term direct = stirling - sum_over(early_arguments(at, x).op("log"), -1);
  const Term reflection =
      std::log(pi) - reduced_angle(at[0]).op("sin").op("abs").op("log") - direct;
  const Term is_root = at[0].op("eq.Scalar", {1}) + at[0].op("eq.Scalar", {2});
  return choose(at[0].op("isinf"), kInfinity,
                choose(is_root, 0, choose(is_reflected, reflection, direct)));
}

// The derivative of that order of the digamma function, for positive arguments.
Term positive_polygamma(const Site& at, int64_t order, const Term& x) {
  const auto n = static_cast<double>(order);
  const Term far = x + (kAsymptoticStart);
  const Term series =
      bernoulli_series(far, [&](double k) { return std::tgamma(k + n) / std::tgamma(k + 1); });
  const Term corrections =
      (series / far + std::tgamma(n + 1) / 2) * far.op("pow.Tensor_Scalar", {-n - 1});
  const Term early =
      sum_over(early_arguments(at, x).op("pow.Tensor_Scalar", {-n - 1}), -1) * std::tgamma(n + 1);
  const Term leading =
      order == 0 ? -far.op("log") : far.op("pow.Tensor_Scalar", {-n}) * std::tgamma(n);
  return (leading + corrections + early) * (order % 2 == 1 ? 1 : -1);
}

// That derivative of the cotangent is a polynomial in the cotangent.
std::vector<double> cotangent_derivative(int64_t order) {
  std::vector<double> coefficients = {0, 1};
  for (int64_t step = 0; step < order; ++step) {
    std::vector<double> next(coefficients.size() + 1);
    for (size_t power = 1; power < coefficients.size(); ++power) {
      for (const size_t to : {power - 1, power + 1})
        next[to] -= static_cast<double>(power) * coefficients[power];
    }
    coefficients = next;
  }
  return coefficients;
}

Term polygamma(const Site& at, int64_t order, const Term& given) {
  require(order >= 0 && order <= 8, "its order is {}, but at most 8 is supported", order);
  const Term narrow = widened(given);
  const Term x = narrow.to(DType::Float64);
  const Term is_reflected = x.op("lt.Scalar", {0});
  const Term direct = positive_polygamma(at, order, choose(is_reflected, 1 - x, x));
  // For the first order, PyTorch rounds the angle as it is, and so has no poles below zero.
  const Term angle = order == 1 ? (narrow * pi).to(DType::Float64) : reduced_angle(x);
  const Term turning = polynomial(1 / angle.op("tan"), cotangent_derivative(order));
  Term reflection = direct * (order % 2 == 0 ? 1 : -1) - turning * std::pow(pi, order + 1);
  const double at_pole = order == 0 ? std::nan("") : order % 2 == 1 ? kInfinity : -kInfinity;
  reflection = choose(angle.op("eq.Scalar", {0}), at_pole, reflection);
  const Term at_zero = order == 0 ? -1 / x : Term(at_pole);
  return choose(x.op("eq.Scalar", {0}), at_zero, choose(is_reflected, reflection, direct));
}

Term multivariate_log_gamma(const Site& at) {
  const double order = at[1].real();
  const Term halves = at.arange(at[1], DType::Float64) / 2;
  return sum_over((at[0].unsqueeze(-1) - halves).op("lgamma"), -1) +
         order * (order - 1) / 4 * std::log(pi);
}

Term entropy(const Site& at) {
  const Term x = as_floating(at[0]);
  return choose(x.op("lt.Scalar", {0}), -kInfinity, 0 - x.op("xlogy.Tensor", {x}));
}

}  // namespace

void add_special_rules(Rules& rules) {
  rules.add({
      {"digamma special_digamma special_psi", "self",
       [](const Site& at) { return polygamma(at, 0, at[0]); }},
      {"polygamma special_polygamma", "n, self",
       [](const Site& at) { return polygamma(at, at[0].integer(), at[1]); }},
  });
  rules.add_in_float32({
      {"erfc special_erfc", "self", complementary_error},
      {"special_entr", "self", entropy},
  });
  rules.add_in_float64({
      {"special_erfcx", "self", [](const Site& at) { return scaled_complementary_error(at[0]); }},
      {"special_log_ndtr", "self", log_normal_cdf},
      {"special_ndtri", "self", inverse_normal_cdf},
      {"erfinv special_erfinv", "self", inverse_error},
      {"lgamma special_gammaln", "self", log_gamma},
      {"mvlgamma special_multigammaln", "self, p", multivariate_log_gamma},
  });
}

}  // namespace etlens::compiler::decompositions
