// Functions of one element.
#include <etlens/ops/families.h>
#include <etlens/ops/math/elementwise.h>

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

void bitwise_not_kernel(const Call& call) {
  const DType dtype = working_dtype(call, 1, Domain::Bits);
  const int64_t all_bits = dtype == DType::Bool ? 1 : -1;
  map_terms_as<int64_t, 1>(call, dtype, [&](int64_t x) { return x ^ all_bits; });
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
          real_function("log2", [](double x) { return std::log2(x); }),
          real_function("sigmoid", [](double x) { return sigmoid_of(x); }),
          real_function("sin", [](double x) { return std::sin(x); }),
          real_function("sinh", [](double x) { return std::sinh(x); }),
          real_function("tan", [](double x) { return std::tan(x); }),
          real_function("tanh", [](double x) { return std::tanh(x); }),
      });
  table.group(kArithmetic)
      .add({
          real_function("asin", [](double x) { return std::asin(x); }),
          real_function("atan", [](double x) { return std::atan(x); }),
          real_function("cosh", [](double x) { return std::cosh(x); }),
          real_function("reciprocal", [](double x) { return 1 / x; }),
          real_function("rsqrt", [](double x) { return 1 / std::sqrt(x); }),
          real_function("sqrt", [](double x) { return std::sqrt(x); }),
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
          unary<Domain::Numbers>("abs",
                                 [](auto x) { return std::signbit(x) ? negative_of(x) : x; }),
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
}

}  // namespace etlens
