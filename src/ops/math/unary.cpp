// Functions of one element, and the activations that have parameters.
#include <numbers>

#include <etlens/ops/families.h>
#include <etlens/ops/math/elementwise.h>
#include <etlens/ops/views.h>

namespace etlens {
namespace {

template <Domain kDomain, class Formula>
Operator unary(std::string_view name, Formula) {
  return {format("aten::{}.out", name), "default", kOneTensor, elementwise_shape<1, kDomain>,
          elementwise_kernel<1, kDomain, Formula>};
}

template <class Formula>
Operator real_function(std::string_view name, Formula formula) {
  return unary<Domain::ToFloat>(name, formula);
}

// Integers stay as they are, even those that a double cannot hold.
template <class Round>
Operator rounding(std::string_view name, Round) {
  return unary<Domain::Numbers>(name, []<class T>(T x) {
    if constexpr (std::is_integral_v<T>) {
      return x;
    } else {
      return Round()(x);
    }
  });
}

template <class Test>
Operator unary_test(std::string_view name, Test test) {
  Operator op = unary<Domain::All>(name, test);
  op.shape = predicate_shape<1>;
  return op;
}

Operator absolute_value() {
  Operator op =
      unary<Domain::Numbers>("abs", [](auto x) { return std::signbit(x) ? negative_of(x) : x; });
  op.shape = [](const Call& call) {
    shape_broadcast_result(call, 1, real_dtype(working_dtype(call, 1, Domain::Numbers)));
  };
  return op;
}

void bitwise_not_kernel(const Call& call) {
  const DType dtype = working_dtype(call, 1, Domain::Bits);
  const int64_t all_bits = dtype == DType::Bool ? 1 : -1;
  map_terms_as<int64_t, 1>(call, dtype, [&](int64_t x) { return x ^ all_bits; });
}

template <class Formula>
void activate(const Call& call, Formula formula) {
  map_terms_as<double, 1>(call, working_dtype(call, 1, Domain::ToFloat), formula);
}

void gelu_shape(const Call& call) {
  const std::string_view approximate = call.text(1);
  require(approximate == "none" || approximate == "tanh",
          "approximate is \"{}\", but should be \"none\" or \"tanh\"", approximate);
  elementwise_shape<1, Domain::Floats>(call);
}

void gelu_kernel(const Call& call) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  if (call.text(1) == "none") {
    return activate(call, [](double x) { return x / 2 * (1 + std::erf(x / sqrt2)); });
  }
  activate(call, [](double x) {
    return x / 2 * (1 + std::tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)));
  });
}

void elu_kernel(const Call& call) {
  const double alpha = call.real(1);
  const double scale = call.real(2);
  const double input_scale = call.real(3);
  activate(call,
           [&](double x) { return scale * (x > 0 ? x : alpha * std::expm1(x * input_scale)); });
}

void leaky_relu_kernel(const Call& call) {
  const double slope = call.real(1);
  activate(call, [&](double x) { return x > 0 ? x : x * slope; });
}

void logit_kernel(const Call& call) {
  // Near 1 the result is sensitive to how the bound is rounded.
  const DType dtype = working_dtype(call, 1, Domain::ToFloat);
  const double low = rounded_to(dtype, call.optional_real(1).value_or(-1));
  const double high = rounded_to(dtype, 1 - low);
  activate(call, [&](double x) {
    if (low >= 0) x = x < low ? low : least_of(x, high);
    return std::log(x / (1 - x));
  });
}

void glu_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  require_floating(self.dtype);
  Dims sizes = self.sizes;
  int64_t& halved = sizes[existing_dim(call.integer(1), self.rank())];
  require(halved % 2 == 0, "it cannot halve a dimension of size {}", halved);
  halved /= 2;
  call.shape_result(0, self.dtype, sizes);
}

void glu_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Tensor& out = call.result();
  const size_t dim = existing_dim(call.integer(1), self.rank());
  const Tensor values = narrowed(self, dim, 0, out.sizes[dim]);
  const Tensor gates = narrowed(self, dim, out.sizes[dim], out.sizes[dim]);
  for_each_offset<3>({&out, &values, &gates}, [&](const auto& at) {
    store(out, at[0], load_real(values, at[1]) * sigmoid_of(load_real(gates, at[2])));
  });
}

}  // namespace

void add_unary_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kApproximated)
      .add({
          real_function("acos", [](double x) { return std::acos(x); }),
          real_function("acosh", [](double x) { return std::acosh(x); }),
          real_function("asinh", [](double x) { return std::asinh(x); }),
          real_function("atanh", [](double x) { return std::atanh(x); }),
          real_function("cos", [](double x) { return std::cos(x); }),
          real_function("erf", [](double x) { return std::erf(x); }),
          real_function("expm1", [](double x) { return std::expm1(x); }),
          real_function("log", [](double x) { return std::log(x); }),
          real_function("log10", [](double x) { return std::log10(x); }),
          real_function("log1p", [](double x) { return std::log1p(x); }),
          // Wine gives log2(-0) the wrong sign.
          real_function("log2", [](double x) { return std::log2(x == 0 ? 0 : x); }),
          real_function("sigmoid", [](double x) { return sigmoid_of(x); }),
          real_function("sin", [](double x) { return std::sin(x); }),
          real_function("sinh", [](double x) { return std::sinh(x); }),
          real_function("tan", [](double x) { return std::tan(x); }),
          real_function("tanh", [](double x) { return std::tanh(x); }),
          {"aten::gelu.out", "default", "Tensor self, str approximate='none' -> Tensor", gelu_shape,
           gelu_kernel},
          {"aten::elu.out", "default",
           "Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1 -> Tensor",
           elementwise_shape<1, Domain::Floats>, elu_kernel},
          {"aten::logit.out", "default", "Tensor self, float? eps=None -> Tensor",
           elementwise_shape<1, Domain::ToFloat>, logit_kernel},
      });
  table.group(kArithmetic)
      .add({
          real_function("asin", [](double x) { return std::asin(x); }),
          real_function("atan", [](double x) { return std::atan(x); }),
          real_function("cosh", [](double x) { return std::cosh(x); }),
          real_function("reciprocal", [](double x) { return 1 / x; }),
          real_function("rsqrt", [](double x) { return 1 / std::sqrt(x); }),
          real_function("sqrt", [](double x) { return std::sqrt(x); }),
          {"aten::leaky_relu.out", "default", "Tensor self, Scalar negative_slope=0.01 -> Tensor",
           elementwise_shape<1, Domain::Floats>, leaky_relu_kernel},
      });
  table.group(kArithmetic.with(NonFinite::Masked)).add(real_function("exp", [](double x) {
    return std::exp(x);
  }));
  table.group(kExactArithmetic)
      .add({
          rounding("ceil", [](double x) { return std::ceil(x); }),
          rounding("floor", [](double x) { return std::floor(x); }),
          rounding("round", [](double x) { return std::nearbyint(x); }),
          rounding("trunc", [](double x) { return std::trunc(x); }),
          absolute_value(),
          unary<Domain::Numbers>("neg", [](auto x) { return negative_of(x); }),
          unary<Domain::Numbers>("relu", []<class T>(T x) { return greatest_of(x, T{0}); }),
          unary<Domain::All>("_conj_physical", [](auto x) { return x; }),
          {"aten::bitwise_not.out", "default", kOneTensor, elementwise_shape<1, Domain::Bits>,
           bitwise_not_kernel},
      });
  table.group(kExactArithmetic.with(NonFinite::Ordered)).add(unary<Domain::All>("sign", [](auto x) {
    return int64_t{x > 0} - int64_t{x < 0};
  }));
  table.group(kEquality).add({
      unary_test("isinf", [](auto x) { return std::isinf(x); }),
      unary_test("isnan", [](auto x) { return std::isnan(x); }),
  });
  table.group(kPredicate).add(unary_test("logical_not", [](auto x) { return x == 0; }));
  table.group(kOther).add(
      {"aten::glu.out", "default", "Tensor self, int dim=-1 -> Tensor", glu_shape, glu_kernel});
}

}  // namespace etlens
