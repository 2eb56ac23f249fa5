// Making complex tensors, and the functions of them that mix their parts.
#include <numbers>

#include <etlens/compiler/decompose/complex/parts.h>

namespace etlens::compiler::decompositions {
namespace {

Parts from_polar(const Term& size, const Term& angle) {
  const Term real = size * angle.op("cos");
  return {real, size * angle.op("sin")};
}

// Both as tensors of a floating dtype, whichever were numbers or absent.
Parts full_parts(const Site& at, const Term& z) {
  return parts_of(z.is_tensor() && is_complex(z.dtype()) ? z : complex_tensor(at, parts_of(z)));
}

// The squares of float32 cannot overflow in float64.
Term magnitude(const Parts& z) {
  if (z.real.dtype() == DType::Float64) return z.real.op("hypot", {z.imag});
  const Term squares = z.real.to(DType::Float64).op("square");
  return (squares + z.imag.to(DType::Float64).op("square")).op("sqrt").to(z.real.dtype());
}

Term phase(const Parts& z) { return z.imag.op("atan2", {z.real}); }

// By the divisor's direction and then by its size, so that nothing is squared.
Parts complex_quotient(const Site& at, const Parts& a, const Term& divisor) {
  if (!has_complex(List(1, divisor)))
    return a.each([&](const Term& part) { return part / divisor; });
  const Parts b = full_parts(at, divisor);
  const Term size = magnitude(b);
  const auto shrunk = [&](const Term& part) { return part / size; };
  return complex_product(a, b.conjugate().each(shrunk)).each(shrunk);
}

Parts complex_exp(const Parts& z) { return from_polar(z.real.op("exp"), z.imag); }
Parts complex_log(const Parts& z) {
  const Term real = magnitude(z).op("log");
  return {real, phase(z)};
}

Parts complex_power(const Site& at, const Term& base, const Term& exponent) {
  const Parts z = full_parts(at, base);
  if (equals(exponent, 2)) return complex_product(z, z);
  if (has_complex(List(1, exponent)))
    return complex_exp(complex_product(complex_log(z), parts_of(exponent)));
  const Term size = magnitude(z).op("pow.Tensor_Tensor", {exponent});
  return from_polar(size, phase(z) * exponent);
}

Parts times_i(const Parts& z) { return {-z.imag, z.real}; }
Parts divided_by_i(const Parts& z) { return {z.imag, -z.real}; }

Parts complex_sinh(const Parts& z) {
  const Term real = z.real.op("sinh") * z.imag.op("cos");
  return {real, z.real.op("cosh") * z.imag.op("sin")};
}

Parts complex_cosh(const Parts& z) {
  const Term real = z.real.op("cosh") * z.imag.op("cos");
  return {real, z.real.op("sinh") * z.imag.op("sin")};
}

// By the sum formula, in which nothing overflows.
Term complex_tanh(const Site& at) {
  const Parts z = parts_of(at[0]);
  const Term a = z.real.op("tanh");
  const Term b = z.imag.op("tan");
  return complex_tensor(at, complex_quotient(at, {a, b}, complex_tensor(at, {1, a * b})));
}

// The variance of a complex number is the sum of its parts'.
Term complex_variance(const Site& at, std::string_view op) {
  const List rest(at.arguments().begin() + 1, at.arguments().end());
  const Parts z = parts_of(at[0]).each([&](const Term& part) { return part.op(op, rest); });
  return z.real + z.imag;
}

Term complex_convolution(const Site& at, std::string_view op) {
  const List settings(at.arguments().begin() + 3, at.arguments().end());
  const auto convolve = [&](const Term& x, const Term& weight) {
    return x.op(op, joined({weight, Term()}, settings));
  };
  Term sums = complex_tensor(at, complex_product(parts_of(at[0]), parts_of(at[1]), convolve));
  if (at[2].is_none()) return sums;
  return sums + at[2].reshape(joined({at[2].numel()}, List(at[1].rank() - 2, 1)));
}

Term complex_cast(const Site& at, const Term& z, DType dtype) {
  require(dtype != DType::Complex32,
          "the stock runtime cannot make complex32; convert to float32 first");
  const Parts parts = parts_of(z);
  if (dtype == DType::Bool) return parts.real.op("logical_or", {parts.imag});
  if (!is_complex(dtype)) return parts.real.to(dtype);
  return complex_tensor(at,
                        parts.each([&](const Term& part) { return part.to(real_dtype(dtype)); }));
}

Term complex_cast_by_argument(const Site& at) {
  const DType otherwise = at.declared_dtype().value_or(at[0].dtype());
  return complex_cast(at, at[0], at[1].is_none() ? otherwise : at[1].as_dtype());
}

Term as_pairs(const Site& at) {
  const Parts z = parts_of(at[0]);
  return at.call("stack", {List{z.real, z.imag}, z.real.rank()});
}

// For a product of the first two arguments.
Term bilinear_call(const Site& at, std::string_view op) {
  const auto multiply = [&](const Term& a, const Term& b) { return a.op(op, {b}); };
  return complex_tensor(at, complex_product(parts_of(at[0]), parts_of(at[1]), multiply));
}

Term complex_einsum(const Site& at) {
  const List operands = at[1].items();
  require(operands.size() == 2, "it takes two complex operands at a time, but has {}",
          operands.size());
  const auto multiply = [&](const Term& a, const Term& b) {
    return at.call("einsum", {at[0], List{a, b}});
  };
  return complex_tensor(at,
                        complex_product(parts_of(operands[0]), parts_of(operands[1]), multiply));
}

Term complex_linear(const Site& at) {
  const Term product = bilinear_call(at, "linear");
  return at[2].is_none() ? product : product + at[2];
}

Term are_equal(const Site& at) {
  const Parts a = full_parts(at, at[0]);
  const Parts b = full_parts(at, at[1]);
  const Term reals = a.real.op("eq.Tensor", {b.real});
  return reals * a.imag.op("eq.Tensor", {b.imag});
}

Term test_parts(const Site& at, std::string_view test, std::string_view combine) {
  const Parts z = parts_of(at[0]);
  const Term real = z.real.op(test);
  return real.op(combine, {z.imag.op(test)});
}

Term conjugate_transpose(const Site& at, std::string_view transpose) {
  return at[0].op(transpose).op("conj");
}

// A rule from a function of the first argument's parts.
template <class Function>
Rule::Decompose of_parts(Function function) {
  return [=](const Site& at) -> Term {
    if constexpr (std::is_same_v<decltype(function(Parts())), Parts>) {
      return complex_tensor(at, function(parts_of(at[0])));
    } else {
      return function(parts_of(at[0]));
    }
  };
}

}  // namespace

void add_complex_rules(Rules& rules) {
  rules.add({
      {"complex", "real, imag",
       [](const Site& at) {
         return complex_tensor(at, {at[0], at[1]});
       }},
      {"polar", "abs, angle",
       [](const Site& at) { return complex_tensor(at, from_polar(at[0], at[1])); }},
      {"view_as_complex view_as_complex_copy", "self",
       [](const Site& at) {
         return complex_tensor(at,
                               {at[0].op("select.int", {-1, 0}), at[0].op("select.int", {-1, 1})});
       }},
      {"isreal", "self", same_as("ones_like", {DType::Bool})},
      {"angle", "self",
       [](const Site& at) {
         const Term x = as_floating(at[0]);
         return choose(x.op("isnan"), x, x.op("lt.Scalar", {0}).to(x.dtype()) * std::numbers::pi);
       }},
  });
  constexpr std::string_view kConvolution =
      "input, weight, bias=None, stride=[1], padding=[0], dilation=[1], groups=1";
  rules.add_complex({
      {"view_as_real view_as_real_copy", "self", as_pairs},
      {"real", "self", of_parts([](const Parts& z) { return z.real; })},
      {"imag", "self", of_parts([](const Parts& z) { return z.imag; })},
      {"conj _conj conj_physical _conj_physical", "self",
       of_parts([](const Parts& z) { return z.conjugate(); })},
      {"mH adjoint", "self", bind_back(conjugate_transpose, "mT")},
      {"matrix_H", "self", bind_back(conjugate_transpose, "t")},
      {"to.dtype to.dtype_layout _to_copy dim_order_ops._to_dim_order_copy.default",
       "self, dtype=None", complex_cast_by_argument},
      {"to.device", "self, device, dtype",
       [](const Site& at) { return complex_cast(at, at[0], at[2].as_dtype()); }},
      {"to.other type_as", "self, other",
       [](const Site& at) { return complex_cast(at, at[0], at[1].dtype()); }},
      {"view.dtype", "self, dtype",
       [](const Site&) -> Term { fail("use view_as_real or view_as_complex in its place"); }},
      {"abs absolute", "self", of_parts(magnitude)},
      {"angle", "self", of_parts(phase)},
      {"sgn", "self", of_parts([](const Parts& z) {
         const Term size = magnitude(z);
         const Term divisor = choose(size.op("eq.Scalar", {0}), 1, size);
         return z.each([&](const Term& part) { return part / divisor; });
       })},
      {"exp", "self", of_parts(complex_exp)},
      {"log", "self", of_parts(complex_log)},
      {"sinh", "self", of_parts(complex_sinh)},
      {"cosh", "self", of_parts(complex_cosh)},
      {"tanh", "self", complex_tanh},
      {"sin", "self",
       of_parts([](const Parts& z) { return divided_by_i(complex_sinh(times_i(z))); })},
      {"cos", "self", of_parts([](const Parts& z) { return complex_cosh(times_i(z)); })},
      {"var.correction", "self, dim=None, correction=None, keepdim=False",
       bind_back(complex_variance, "var.correction")},
      {"var.dim", "self, dim, unbiased=True, keepdim=False",
       bind_back(complex_variance, "var.dim")},
      {"var", "self, unbiased=True", bind_back(complex_variance, "var")},
      {"conv1d", kConvolution, bind_back(complex_convolution, "conv1d")},
      {"conv2d", kConvolution, bind_back(complex_convolution, "conv2d")},
      {"square", "self", same_as("pow.Tensor_Scalar", {2})},
      {"sqrt", "self", same_as("pow.Tensor_Scalar", {0.5})},
      {"pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar", "self, exponent",
       [](const Site& at) { return complex_tensor(at, complex_power(at, at[0], at[1])); }},
      {"mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar", "self, other",
       [](const Site& at) {
         return complex_tensor(at, complex_product(parts_of(at[0]), parts_of(at[1])));
       }},
      {"div.Tensor div.Scalar divide.Tensor divide.Scalar true_divide.Tensor true_divide.Scalar",
       "self, other",
       [](const Site& at) {
         return complex_tensor(at, complex_quotient(at, parts_of(at[0]), at[1]));
       }},
      {"reciprocal", "self",
       [](const Site& at) {
         return complex_tensor(at, complex_quotient(at, {1, {}}, at[0]));
       }},
      {"matmul linalg_matmul", "self, other", bind_back(bilinear_call, "matmul")},
      {"mm bmm", "self, mat2", bind_back(bilinear_call, "matmul")},
      {"mv", "self, vec", bind_back(bilinear_call, "matmul")},
      {"dot", "self, tensor", bind_back(bilinear_call, "matmul")},
      {"outer", "self, vec2", bind_back(bilinear_call, "outer")},
      {"linear", "input, weight, bias=None", complex_linear},
      {"einsum", "equation, tensors", complex_einsum},
      {"linalg_vector_norm", "self, ord=2, dim=None, keepdim=False",
       [](const Site& at) {
         return at[0].op("abs").op("linalg_vector_norm", {at[1], at[2], at[3]});
       }},
      {"linalg_norm", "self, ord=None, dim=None, keepdim=False",
       [](const Site& at) {
         return at[0].op("abs").op("linalg_norm", {at[1], at[2], at[3]});
       }},
      {"eq.Tensor eq.Scalar", "self, other", are_equal},
      {"ne.Tensor ne.Scalar", "self, other",
       [](const Site& at) { return are_equal(at).op("logical_not"); }},
      {"isnan", "self", bind_back(test_parts, "isnan", "logical_or")},
      {"isinf", "self", bind_back(test_parts, "isinf", "logical_or")},
      {"isfinite", "self", bind_back(test_parts, "isfinite", "logical_and")},
      {"isreal", "self", of_parts([](const Parts& z) { return z.imag.op("eq.Scalar", {0}); })},
  });
}

}  // namespace etlens::compiler::decompositions
