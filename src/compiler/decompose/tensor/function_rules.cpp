// Functions of single elements that the stock runtime has no kernel for, or knows by another name.
#include <cmath>
#include <limits>
#include <numbers>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

Term is_equal(const Term& a, const Term& b) { return a.op("eq.Tensor", {b}); }

Term is_finite(const Term& x) {
  return is_floating(x.dtype()) ? x.op("abs").op("lt.Scalar", {kInfinity})
                                : x.op("ones_like", {DType::Bool});
}

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::Float16:
      return 0x1.ffcp15;
    case DType::BFloat16:
      return 0x1.fep127;
    case DType::Float32:
      return std::numeric_limits<float>::max();
    default:
      return std::numeric_limits<double>::max();
  }
}

Term nan_to_num(const Site& at) {
  const Term& x = at[0];
  if (!is_floating(x.dtype())) return x;
  const double largest = largest_finite(x.dtype());
  Term result = choose(x.op("isnan"), or_else(at[1], 0), x);
  result = choose(is_equal(x, kInfinity), or_else(at[2], largest), result);
  return choose(is_equal(x, -kInfinity), or_else(at[3], -largest), result);
}

Term is_close(const Site& at) {
  const Term gap = (as_floating(at[0]) - at[1]).op("abs");
  const Term within = gap.op("le.Tensor", {at[1].op("abs") * at[2] + at[3]});
  const Term close = is_equal(at[0], at[1]).op("logical_or", {within * is_finite(gap)});
  return at[4].flag() ? close.op("logical_or", {at[0].op("isnan") * at[1].op("isnan")}) : close;
}

Term is_in(const Site& at) {
  const DType dtype = common_dtype({at[0], at[1]});
  const Term elements = as_tensor(at, at[0], dtype).unsqueeze(-1);
  const Term found = is_equal(elements, flattened(as_tensor(at, at[1], dtype))).op("any.dim", {-1});
  return at[3].flag() ? found.op("logical_not") : found;
}

Term log_add_exp(const Term& a, const Term& b) {
  // Two equal infinities have no difference.
  const Term gap = choose(is_equal(a, b), 0, (a - b).op("abs"));
  return a.op("maximum", {b}) + gap.op("neg").op("exp").op("log1p");
}

Term times_logarithm(const Site& at, std::string_view logarithm) {
  const DType dtype = floating_dtype(common_dtype({at[0], at[1]}));
  const Term x = as_tensor(at, at[0], dtype);
  const Term y = as_tensor(at, at[1], dtype);
  return choose(is_equal(x, 0) * is_equal(y, y), 0, x * y.op(logarithm));
}

Term sinc(const Site& at) {
  const Term angle = at[0] * std::numbers::pi;
  return choose(is_equal(at[0], 0), 1, angle.op("sin") / angle);
}

/// True for negative zero too, whose angle to the negative axis is minus pi.
Term sign_bit(const Term& x) {
  return (is_floating(x.dtype()) ? x.op("atan2", {-1}) : x).op("lt.Scalar", {0});
}

/// The stock kernel keeps a NaN, where PyTorch gives 0.
Term sign(const Site& at) {
  const Term& x = at[0];
  if (!is_floating(x.dtype())) return at.emit("sign", {x});
  return x.op("gt.Scalar", {0}).to(x.dtype()) - x.op("lt.Scalar", {0}).to(x.dtype());
}

/// The stock kernels pass integers through float32.
Term whole_part(const Site& at, std::string_view op) {
  return is_floating(at[0].dtype()) ? at.emit(op, {at[0]}) : at[0];
}

/// Scaled by the larger side, so that no square overflows or vanishes.
Term hypotenuse(const Site& at) {
  const Term a = at[0].op("abs");
  const Term b = at[1].op("abs");
  const Term larger = a.op("maximum", {b});
  const Term is_plain = larger.op("gt.Scalar", {0}) * is_finite(larger);
  const Term ratio = choose(is_plain, a.op("minimum", {b}), 0) / choose(is_plain, larger, 1);
  const Term is_infinite = a.op("isinf").op("logical_or", {b.op("isinf")});
  return choose(is_infinite, kInfinity, larger * (ratio * ratio + 1).op("sqrt"));
}

Term copy_sign(const Site& at) {
  const Term size = as_floating(at[0]).op("abs");
  const Term model = at[1].is_tensor() ? at[1] : at.full({}, at[1], DType::Float64);
  return choose(sign_bit(model), size.op("neg"), size);
}

Term ignoring_nan(const Site& at, std::string_view op) {
  const Term either = choose(at[1].op("isnan"), at[0], at[0].op(op, {at[1]}));
  return choose(at[0].op("isnan"), at[1], either);
}

Term round_to_decimals(const Site& at) {
  const double scale = std::pow(10.0, std::abs(at[1].real()));
  return at[1].real() < 0 ? (at[0] / scale).op("round") * scale
                          : (at[0] * scale).op("round") / scale;
}

/// Euclid's algorithm, until every remainder is zero.
Term common_divisor(const Site& at) {
  const DType dtype = common_dtype({at[0], at[1]});
  const List pair = at.call("broadcast_tensors",
                            {Term(List{at[0].to(dtype).op("abs"), at[1].to(dtype).op("abs")})})
                        .items();
  const auto divide_once = [](const List& x) {
    const Term is_done = is_equal(x[1], 0);
    return List{choose(is_done, x[0], x[1]),
                x[0].op("remainder.Tensor", {choose(is_done, 1, x[1])})};
  };
  return at.loop(
      pair, [](const List& x) { return List{x[1].op("any")}; }, divide_once)[0];
}

Term common_multiple(const Site& at) {
  return (floor_divide(at[0], common_divisor(at).op("clamp_min", {1})) * at[1]).op("abs");
}

/// A fraction of at least a half, and the power of two that it is scaled by.
Term fraction_and_exponent(const Site& at) {
  const Term& x = at[0];
  const Term is_plain = is_finite(x) * x.op("ne.Scalar", {0});
  const Term rough = choose(is_plain, x.op("abs").op("log2").op("floor"), 0);
  // In two steps, since the whole factor may not be finite.
  const Term half = (rough / 2).op("floor");
  const Term scaled = x / half.op("exp2") / (rough - half).op("exp2");
  const Term is_large = is_plain * scaled.op("abs").op("ge.Scalar", {1});
  return List{choose(is_large, scaled / 2, scaled), rough + is_large};
}

}  // namespace

void add_function_rules(Rules& rules) {
  using std::numbers::ln2;
  using std::numbers::pi;
  rules.add({
      {"absolute", "self", same_as("abs")},
      {"negative", "self", same_as("neg")},
      {"sign sgn", "self", sign},
      {"trunc fix", "self", bind_back(whole_part, "trunc")},
      {"floor", "self", bind_back(whole_part, "floor")},
      {"ceil", "self", bind_back(whole_part, "ceil")},
      {"__invert__", "self", same_as("bitwise_not")},
      {"arcsin", "self", same_as("asin")},
      {"arccos", "self", same_as("acos")},
      {"arctan", "self", same_as("atan")},
      {"arcsinh", "self", same_as("asinh")},
      {"arccosh", "self", same_as("acosh")},
      {"arctanh", "self", same_as("atanh")},
      {"special_expit", "self", same_as("sigmoid")},
      {"special_erf", "self", same_as("erf")},
      {"special_expm1", "self", same_as("expm1")},
      {"special_log1p", "self", same_as("log1p")},
      {"special_logit", "self, eps=None", same_as("logit")},

      {"square", "self", [](const Site& at) { return at[0] * at[0]; }},
      {"frac", "self", [](const Site& at) { return at[0] - at[0].op("trunc"); }},
      {"deg2rad", "self", [](const Site& at) { return at[0] * (pi / 180); }},
      {"rad2deg", "self", [](const Site& at) { return at[0] * (180 / pi); }},
      {"exp2 special_exp2", "self",
       [](const Site& at) {
         return at.call("pow.Scalar", {2.0, at[0]});
       }},

      {"float_power.Tensor_Tensor float_power.Tensor_Scalar", "self, exponent",
       [](const Site& at) { return at[0].to(DType::Float64).op("pow.Tensor_Tensor", {at[1]}); }},
      {"copysign.Tensor copysign.Scalar", "self, other", copy_sign},
      {"heaviside", "self, values",
       [](const Site& at) { return choose(at[0], at[0].op("gt.Scalar", {0}), at[1]); }},
      {"gcd", "self, other", common_divisor},
      {"lcm", "self, other", common_multiple},
      {"fmax", "self, other", bind_back(ignoring_nan, "maximum")},
      {"fmin", "self, other", bind_back(ignoring_nan, "minimum")},
      {"nan_to_num", "self, nan=None, posinf=None, neginf=None", nan_to_num},

      {"signbit", "self", [](const Site& at) { return sign_bit(at[0]); }},
      {"isfinite", "self", [](const Site& at) { return is_finite(at[0]); }},
      {"isposinf", "self", [](const Site& at) { return is_equal(at[0], kInfinity); }},
      {"isneginf", "self", [](const Site& at) { return is_equal(at[0], -kInfinity); }},
      {"isclose", "self, other, rtol=0.00001, atol=0.00000001, equal_nan=False", is_close},
      {"isin.Tensor_Tensor", "elements, test_elements, assume_unique=False, invert=False", is_in},
      {"isin.Tensor_Scalar", "elements, test_element, assume_unique=False, invert=False", is_in},
      {"isin.Scalar_Tensor", "element, test_elements, assume_unique=False, invert=False", is_in},
  });
  rules.add_in_float64({{"frexp.Tensor", "self", fraction_and_exponent}});
  rules.add_in_float32({
      {"round.decimals", "self, decimals", round_to_decimals},
      {"special_ndtr", "self",
       [](const Site& at) { return ((at[0] / std::numbers::sqrt2).op("erf") + 1) * 0.5; }},
      {"sinc special_sinc", "self", sinc},
      {"lerp.Scalar lerp.Tensor", "self, end, weight",
       [](const Site& at) { return at[0] + (at[1] - at[0]) * at[2]; }},
      {"addcmul", "self, tensor1, tensor2, value=1",
       [](const Site& at) {
         return at[0].op("add.Tensor", {at[1] * at[2], at[3]});
       }},
      {"addcdiv", "self, tensor1, tensor2, value=1",
       [](const Site& at) {
         return at[0].op("add.Tensor", {at[1] / at[2], at[3]});
       }},
      {"ldexp.Tensor", "self, other", [](const Site& at) { return at[0] * at[1].op("exp2"); }},
      {"hypot", "self, other", hypotenuse},
      {"logaddexp", "self, other", [](const Site& at) { return log_add_exp(at[0], at[1]); }},
      {"logaddexp2", "self, other",
       [](const Site& at) { return log_add_exp(at[0] * ln2, at[1] * ln2) / ln2; }},
      {"xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other special_xlogy", "self, other",
       bind_back(times_logarithm, "log")},
      {"special_xlog1py", "self, other", bind_back(times_logarithm, "log1p")},
  });
}

}  // namespace etlens::compiler::decompositions
