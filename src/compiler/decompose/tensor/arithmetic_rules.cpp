// Operators on two operands. The stock kernels promote differently from PyTorch, and are slow on
// mixed dtypes, so both operands are brought to one dtype first.
#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

DType promoted_dtype(const Site& at) { return common_dtype({at[0], at[1]}); }

/// Emits `op` on the first two arguments as tensors of `dtype`, and then `rest`.
Term emit_in(const Site& at, DType dtype, std::string_view op, const List& rest = {}) {
  return at.emit(op, joined({as_tensor(at, at[0], dtype), as_tensor(at, at[1], dtype)}, rest));
}

Term promoted(const Site& at, std::string_view op) { return emit_in(at, promoted_dtype(at), op); }

/// PyTorch does not round a lone factor to half precision before it uses it.
Term scaled(const Site& at, DType dtype, std::string_view op, const List& rest = {}) {
  const bool is_lone = !at[1].is_tensor() || (at[1].rank() == 0 && at[1].dtype() != dtype);
  return emit_in(at, is_half(dtype) && is_lone ? DType::Float32 : dtype, op, rest).to(dtype);
}

/// The stock `add` may scale the wrong operand, and both it and `sub` reject some alphas.
Term with_alpha(const Site& at, std::string_view op) {
  const DType dtype = promoted_dtype(at);
  if (equals(at[2], 1)) return emit_in(at, dtype, op, {1});
  const DType wide = is_half(dtype) ? DType::Float32 : dtype;
  const Term term = at.emit("mul.Scalar", {as_tensor(at, at[1], dtype).to(wide), at[2]});
  return at.emit(op, {as_tensor(at, at[0], dtype).to(wide), term.to(wide), 1}).to(dtype);
}

Term add(const Site& at) {
  if (promoted_dtype(at) != DType::Bool) return with_alpha(at, "add.Tensor");
  return at[2].flag() ? promoted(at, "logical_or") : at[0].op("logical_or", {at[1] * false});
}

Term multiply(const Site& at) {
  const DType dtype = promoted_dtype(at);
  return scaled(at, dtype, dtype == DType::Bool ? "logical_and" : "mul.Tensor");
}

Term floored_quotient(const Site& at) {
  const DType dtype = promoted_dtype(at);
  const Term quotient = scaled(at, dtype, "div.Tensor_mode", {"floor"});
  // The stock kernel may leave a float just short of the whole number.
  return is_floating(dtype) ? quotient.op("round") : quotient;
}

Term truncated_quotient(const Site& at) {
  const DType dtype = promoted_dtype(at);
  if (is_floating(dtype)) {
    if (is_half(dtype) && at[1].is_tensor()) return promoted(at, "div.Tensor").op("trunc");
    return scaled(at, dtype, "div.Tensor_mode", {"trunc"});
  }
  if (dtype != DType::Int64) return emit_in(at, dtype, "div.Tensor_mode", {"trunc"});
  // The stock kernel truncates in double, which loses the low digits of an int64.
  const Term floor = floored_quotient(at);
  const Term is_inexact = (floor * at[1]).op("ne.Tensor", {at[0]});
  return floor + is_inexact * floor.op("lt.Scalar", {0});
}

Term divide(const Site& at) {
  if (at[2].is_none()) return scaled(at, floating_dtype(promoted_dtype(at)), "div.Tensor");
  require(at[2].text() == "floor" || at[2].text() == "trunc",
          "its rounding mode is '{}', but floor or trunc is expected", at[2].text());
  return at[2].text() == "floor" ? floored_quotient(at) : truncated_quotient(at);
}

Term truncated_remainder(const Site& at) {
  if (promoted_dtype(at) != DType::Int64) return promoted(at, "fmod.Tensor");
  return at[0] - truncated_quotient(at) * at[1];
}

Term remainder(const Site& at) {
  if (is_floating(promoted_dtype(at))) return promoted(at, "remainder.Tensor");
  // On integers the stock kernel gives the dividend's sign, as C does, and not the divisor's.
  return at[0] - floor_divide(at[0], at[1]) * at[1];
}

Term power_by_squaring(const Term& base, int64_t exponent) {
  if (exponent <= 1) return exponent == 1 ? base : base.op("ones_like");
  const Term half = power_by_squaring(base * base, exponent / 2);
  return exponent % 2 == 1 ? half * base : half;
}

/// The stock kernels compute in double, which holds only 53 bits, so this multiplies instead.
Term integer_power(Term base, const Term& exponent) {
  // Beyond seven bits only 0, 1 and -1 do not overflow, and for those only the parity counts.
  constexpr int64_t kBits = 7;
  const Term parity = exponent.op("bitwise_and.Tensor", {1});
  const Term is_negative = exponent.op("lt.Scalar", {0});
  const Term bits =
      choose(is_negative, parity, exponent.op("minimum", {parity + ((1 << kBits) - 2)}));
  const Term is_unit = base.op("abs").op("eq.Scalar", {1});
  Term product = 1;
  for (int64_t bit = 0; bit < kBits; ++bit, base = base * base) {
    product = choose(bits.op("bitwise_and.Tensor", {1 << bit}), base, 1) * product;
  }
  return choose(is_negative * is_unit.op("logical_not"), 0, product);
}

Term power(const Site& at) {
  const DType dtype = promoted_dtype(at);
  if (is_floating(dtype)) {
    if (at[1].is_tensor()) return promoted(at, "pow.Tensor_Tensor");
    // PyTorch takes a root for this, which differs at minus infinity and minus zero.
    if (equals(at[1], 0.5) && dtype != DType::Float16) return at[0].to(dtype).op("sqrt");
    return at.emit("pow.Tensor_Scalar", {at[0].to(dtype), at[1]});
  }
  const Term base = as_tensor(at, at[0], dtype);
  if (!at[1].is_value() && at[1].any_integer() >= 0)
    return power_by_squaring(base, at[1].any_integer());
  const DType wide = promote(dtype, DType::Int8);
  return integer_power(base.to(wide), as_tensor(at, at[1], dtype).to(wide)).to(dtype);
}

/// PyTorch rounds a number to half precision before it compares, and the stock kernels do not.
Term compare(const Site& at, const std::string& relation) {
  const DType dtype = promoted_dtype(at);
  if (at[1].is_tensor() || is_half(dtype)) return promoted(at, relation + ".Tensor");
  return at.emit(relation + ".Scalar", {at[0].to(dtype), at[1]});
}

/// The stock kernels wrap a count of more bits than there are, or a negative one.
Term shift(const Site& at, bool is_left) {
  const DType dtype = promoted_dtype(at);
  const std::string_view op = is_left ? "bitwise_left_shift.Tensor" : "bitwise_right_shift.Tensor";
  const auto bits = static_cast<int64_t>(8 * size_of(dtype));
  const int64_t literal = at[1].known_integer().value_or(-1);
  if (literal >= 0 && literal < bits) return promoted(at, op);
  const Term x = as_tensor(at, at[0], dtype);
  const Term count = as_tensor(at, at[1], dtype);
  const Term within = count.op("clamp", {0, bits - 1});
  const Term sign = is_left ? Term(0) : 0 - x.op("lt.Scalar", {0}).to(dtype);
  return choose(within.op("eq.Tensor", {count}), at.emit(op, {x, within}), sign);
}

Term clamp_between(const Site& at, const Term& low, const Term& high) {
  Term x = at[0].to(common_dtype({at[0], low, high}));
  if (!low.is_tensor() && !high.is_tensor()) return at.emit("clamp", {x, low, high});
  if (!low.is_none()) x = x.op("maximum", {low});
  return high.is_none() ? x : x.op("minimum", {high});
}

}  // namespace

void add_arithmetic_rules(Rules& rules) {
  rules.add({
      {"add.Tensor add.Scalar", "self, other, alpha=1", add},
      {"sub.Tensor sub.Scalar subtract.Tensor subtract.Scalar", "self, other, alpha=1",
       bind_back(with_alpha, "sub.Tensor")},
      {"rsub.Tensor rsub.Scalar", "self, other, alpha=1",
       [](const Site& at) {
         return at.call("sub.Tensor", {at[1], at[0], at[2]});
       }},
      {"mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar", "self, other", multiply},
      {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode divide.Tensor divide.Scalar "
       "divide.Tensor_mode divide.Scalar_mode true_divide.Tensor true_divide.Scalar",
       "self, other, rounding_mode=None", divide},
      {"floor_divide floor_divide.Scalar", "self, other", floored_quotient},
      {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", "self, other", remainder},
      {"fmod.Tensor fmod.Scalar", "self, other", truncated_remainder},
      {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", "self, exponent", power},
      {"atan2 arctan2", "self, other",
       [](const Site& at) { return emit_in(at, floating_dtype(promoted_dtype(at)), "atan2"); }},

      {"maximum max.other", "self, other", bind_back(promoted, "maximum")},
      {"minimum min.other", "self, other", bind_back(promoted, "minimum")},
      {"clamp clamp.Tensor clip clip.Tensor", "self, min=None, max=None",
       [](const Site& at) { return clamp_between(at, at[1], at[2]); }},
      {"clamp_min clamp_min.Tensor", "self, min",
       [](const Site& at) { return clamp_between(at, at[1], Term()); }},
      {"clamp_max clamp_max.Tensor", "self, max",
       [](const Site& at) { return clamp_between(at, Term(), at[1]); }},

      {"eq.Tensor eq.Scalar", "self, other", bind_back(compare, "eq")},
      {"ne.Tensor ne.Scalar not_equal.Tensor not_equal.Scalar", "self, other",
       bind_back(compare, "ne")},
      {"lt.Tensor lt.Scalar less.Tensor less.Scalar", "self, other", bind_back(compare, "lt")},
      {"le.Tensor le.Scalar less_equal.Tensor less_equal.Scalar", "self, other",
       bind_back(compare, "le")},
      {"gt.Tensor gt.Scalar greater.Tensor greater.Scalar", "self, other",
       bind_back(compare, "gt")},
      {"ge.Tensor ge.Scalar greater_equal.Tensor greater_equal.Scalar", "self, other",
       bind_back(compare, "ge")},

      {"__and__.Tensor __and__.Scalar bitwise_and.Tensor bitwise_and.Scalar "
       "bitwise_and.Scalar_Tensor",
       "self, other", bind_back(promoted, "bitwise_and.Tensor")},
      {"__or__.Tensor __or__.Scalar bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor",
       "self, other", bind_back(promoted, "bitwise_or.Tensor")},
      {"__xor__.Tensor __xor__.Scalar bitwise_xor.Tensor bitwise_xor.Scalar "
       "bitwise_xor.Scalar_Tensor",
       "self, other", bind_back(promoted, "bitwise_xor.Tensor")},
      {"__lshift__.Tensor __lshift__.Scalar bitwise_left_shift.Scalar_Tensor "
       "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar",
       "self, other", bind_back(shift, true)},
      {"__rshift__.Tensor __rshift__.Scalar bitwise_right_shift.Scalar_Tensor "
       "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar",
       "self, other", bind_back(shift, false)},
  });
}

}  // namespace etlens::compiler::decompositions
