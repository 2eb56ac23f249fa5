// Sums, products, quotients and powers of two terms.
#include <etlens/ops/families.h>
#include <etlens/ops/math/elementwise.h>

namespace etlens {
namespace {

void sum_shape(const Call& call) {
  elementwise_shape<2, Domain::All>(call);
  if (is_floating(dtype_of(call.scalar(2))) && !is_floating(working_dtype(call, 2, Domain::All))) {
    fail("alpha is {}, but should be an integer like the tensors", call.real(2));
  }
}

void difference_shape(const Call& call) {
  for (const size_t term : {0, 1}) {
    const DType dtype =
        call.is_tensor(term) ? call.tensor(term).dtype : dtype_of(call.scalar(term));
    require(dtype != DType::Bool, "it cannot subtract with bool, which argument {} is", term);
  }
  sum_shape(call);
}

// Calls `formula(a, b, alpha)`.
template <class Formula>
void map_with_alpha(const Call& call, Formula formula) {
  const DType dtype = working_dtype(call, 2, Domain::All);
  with_number_type(dtype, [&]<class T>(T) {
    const T alpha = rounded_to(dtype, scalar_as<T>(call.scalar(2)));
    map_terms_as<T, 2>(call, dtype, [&](T a, T b) { return formula(a, b, alpha); });
  });
}

template <class T>
T scaled_difference(T a, T b, T alpha) {
  return sum_of(a, negative_of(product_of(alpha, b)));
}

void add_kernel(const Call& call) {
  map_with_alpha(call, [](auto a, auto b, auto alpha) { return sum_of(a, product_of(alpha, b)); });
}

// Stock swaps the operands when only the first has one element, and forgets which alpha is for.
bool add_as_stock(const Call& call) {
  if (call.real(2) == 1 || call.tensor(0).numel() != 1 || call.tensor(1).numel() == 1) return false;
  map_with_alpha(call, [](auto a, auto b, auto alpha) { return sum_of(b, product_of(alpha, a)); });
  return true;
}

void sub_kernel(const Call& call) {
  map_with_alpha(call, [](auto a, auto b, auto alpha) { return scaled_difference(a, b, alpha); });
}

void rsub_kernel(const Call& call) {
  map_with_alpha(call, [](auto a, auto b, auto alpha) { return scaled_difference(b, a, alpha); });
}

// PyTorch keeps a lone factor or divisor in f32, where 16 bits would round it or overflow.
DType scaling_dtype(const Call& call, Domain domain) {
  const DType dtype = working_dtype(call, 2, domain);
  const bool is_lone = !call.is_tensor(1) || call.tensor(1).numel() == 1;
  return is_lone && is_floating(dtype) ? promote(dtype, DType::Float32) : dtype;
}

void mul_kernel(const Call& call) {
  map_terms<2>(call, scaling_dtype(call, Domain::All),
               [](auto a, auto b) { return product_of(a, b); });
}

void true_divide_kernel(const Call& call) {
  map_terms_as<double, 2>(call, scaling_dtype(call, Domain::ToFloat), std::divides<>());
}

// The integer forms treat -1 apart, as dividing the least integer by it would overflow.
int64_t truncated_quotient(int64_t a, int64_t b) {
  require(b != 0, "it cannot divide the integer {} by zero", a);
  return b == -1 ? negative_of(a) : a / b;
}

// Has the sign of the dividend.
struct TruncatedRemainder {
  double operator()(double a, double b) const { return std::fmod(a, b); }
  int64_t operator()(int64_t a, int64_t b) const {
    return b == -1 ? 0 : a - truncated_quotient(a, b) * b;
  }
};

// Whether the quotient is negative and inexact, so that truncating it gives one above its floor.
template <class T>
bool truncation_rounds_up(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

// Has the sign of the divisor.
struct FlooredRemainder {
  template <class T>
  T operator()(T a, T b) const {
    const T remainder = TruncatedRemainder()(a, b);
    return truncation_rounds_up(remainder, b) ? remainder + b : remainder;
  }
};

bool remainder_as_stock(const Call& call) {
  if (is_floating(working_dtype(call, 2, Domain::Numbers))) return false;
  elementwise_kernel<2, Domain::Numbers, TruncatedRemainder>(call);
  return true;
}

struct FlooredQuotient {
  int64_t operator()(int64_t a, int64_t b) const {
    return truncated_quotient(a, b) - int64_t{truncation_rounds_up(TruncatedRemainder()(a, b), b)};
  }

  // The floor of a / b would be wrong when the division rounds up to a whole number.
  double operator()(double a, double b) const {
    if (b == 0) return a / b;
    const double remainder = std::fmod(a, b);
    const double quotient = std::nearbyint((a - remainder) / b);
    if (truncation_rounds_up(remainder, b)) return quotient - 1;
    return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
  }
};

void floor_divide_kernel(const Call& call) {
  map_terms<2>(call, scaling_dtype(call, Domain::Numbers), FlooredQuotient());
}

void trunc_divide_kernel(const Call& call) {
  const DType dtype = scaling_dtype(call, Domain::Numbers);
  if (!is_floating(dtype)) return map_terms_as<int64_t, 2>(call, dtype, truncated_quotient);
  map_terms_as<double, 2>(call, dtype,
                          [&](double a, double b) { return std::trunc(rounded_to(dtype, a / b)); });
}

void divide_by_mode_shape(const Call& call) {
  if (call.is_none(2)) return elementwise_shape<2, Domain::ToFloat>(call);
  const std::string_view mode = call.text(2);
  require(mode == "trunc" || mode == "floor",
          "rounding_mode is \"{}\", but should be None, \"trunc\" or \"floor\"", mode);
  elementwise_shape<2, Domain::Numbers>(call);
}

void divide_by_mode_kernel(const Call& call) {
  if (call.is_none(2)) return true_divide_kernel(call);
  call.text(2) == "floor" ? floor_divide_kernel(call) : trunc_divide_kernel(call);
}

struct Power {
  double operator()(double base, double exponent) const { return std::pow(base, exponent); }

  int64_t operator()(int64_t base, int64_t exponent) const {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    int64_t power = 1;
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) power = product_of(power, base);
      base = product_of(base, base);
    }
    return power;
  }
};

void scalar_power_shape(const Call& call) {
  require(call.real(1) >= 0 || is_floating(working_dtype(call, 2, Domain::All)),
          "it cannot raise integers to the negative power {}", call.real(1));
  elementwise_shape<2, Domain::All>(call);
}

// PyTorch takes square roots for the powers 0.5 and -0.5, and that shows at -0 and minus infinity.
void scalar_power_kernel(const Call& call) {
  const double exponent = call.real(1);
  const DType dtype = working_dtype(call, 2, Domain::All);
  if (std::abs(exponent) != 0.5 || dtype == DType::Float16) {
    return map_terms<2>(call, dtype, Power());
  }
  map_terms_as<double, 1>(call, dtype,
                          [&](double x) { return exponent > 0 ? std::sqrt(x) : 1 / std::sqrt(x); });
}

struct Angle {
  double operator()(double y, double x) const { return std::atan2(y, x); }
};

}  // namespace

void add_arithmetic_operators(OperatorTable& table) {
  using namespace traits;
  using enum Domain;
  constexpr std::string_view kScaledTensor = "Tensor self, Tensor other, Scalar alpha=1 -> Tensor";
  constexpr std::string_view kScaledScalar = "Tensor self, Scalar other, Scalar alpha=1 -> Tensor";
  table.group(kArithmetic)
      .add({
          {"aten::add.out", "Tensor", kScaledTensor, sum_shape, add_kernel},
          {"aten::add.Scalar_out", "Scalar", kScaledScalar, sum_shape, add_kernel},
          {"aten::sub.out", "Tensor", kScaledTensor, difference_shape, sub_kernel},
          {"aten::sub.Scalar_out", "Scalar", kScaledScalar, difference_shape, sub_kernel},
          {"aten::rsub.Scalar_out", "Scalar", kScaledScalar, difference_shape, rsub_kernel},
          {"aten::mul.out", "Tensor", kTwoTensors, elementwise_shape<2, All>, mul_kernel},
          {"aten::mul.Scalar_out", "Scalar", kTensorAndScalar, elementwise_shape<2, All>,
           mul_kernel},
          {"aten::div.out", "Tensor", kTwoTensors, elementwise_shape<2, ToFloat>,
           true_divide_kernel},
          {"aten::div.Scalar_out", "Scalar", kTensorAndScalar, elementwise_shape<2, ToFloat>,
           true_divide_kernel},
          {"aten::div.out_mode", "Tensor_mode",
           "Tensor self, Tensor other, str? rounding_mode -> Tensor", divide_by_mode_shape,
           divide_by_mode_kernel},
          {"aten::div.Scalar_mode_out", "Scalar_mode",
           "Tensor self, Scalar other, str? rounding_mode -> Tensor", divide_by_mode_shape,
           divide_by_mode_kernel},
          {"aten::floor_divide.out", "default", kTwoTensors, elementwise_shape<2, Numbers>,
           floor_divide_kernel},
          {"aten::pow.Tensor_Tensor_out", "Tensor_Tensor", "Tensor self, Tensor exponent -> Tensor",
           elementwise_shape<2, All>, elementwise_kernel<2, All, Power>},
          {"aten::pow.Tensor_Scalar_out", "Tensor_Scalar", "Tensor self, Scalar exponent -> Tensor",
           scalar_power_shape, scalar_power_kernel},
          {"aten::pow.Scalar_out", "Scalar", "Scalar self, Tensor exponent -> Tensor",
           elementwise_shape<2, All>, elementwise_kernel<2, All, Power>},
          {"aten::atan2.out", "default", kTwoTensors, elementwise_shape<2, ToFloat>,
           elementwise_kernel<2, ToFloat, Angle>},
      });
  add_tensor_and_scalar_forms(table.group(kArithmetic), "fmod", elementwise_shape<2, Numbers>,
                              elementwise_kernel<2, Numbers, TruncatedRemainder>);
  add_tensor_and_scalar_forms(table.group(kArithmetic), "remainder", elementwise_shape<2, Numbers>,
                              elementwise_kernel<2, Numbers, FlooredRemainder>);
  table.mimic_stock("aten::add.out", add_as_stock);
  table.mimic_stock("aten::remainder.Tensor_out", remainder_as_stock);
  table.mimic_stock("aten::remainder.Scalar_out", remainder_as_stock);
}

}  // namespace etlens
