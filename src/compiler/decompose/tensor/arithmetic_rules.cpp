// Operators on two operands. The stock kernels promote differently from PyTorch, and are slow on
// mixed dtypes, so both operands are brought to one dtype first.
#include <etlens/compiler/decompose/tensor/tensor_rules.h>

namespace etlens::compiler::tensor_rules {
namespace {

DType meeting_dtype(const Site& at) { return common_dtype({at[0], at[1]}); }

/// Emits `op` on the first two arguments as tensors of `dtype`, and then `rest`.
Term emit_in(const Site& at, DType dtype, std::string_view op, const List& rest = {}) {
  return at.emit(op, joined({as_tensor(at, at[0], dtype), as_tensor(at, at[1], dtype)}, rest));
}

Term promoted(const Site& at, std::string_view op, const List& rest = {}) {
  return emit_in(at, meeting_dtype(at), op, rest);
}

/// PyTorch does not round a factor to half precision before it uses it.
Term scaled(const Site& at, DType dtype, std::string_view op) {
  const bool widens = is_half(dtype) && !at[1].is_tensor();
  return emit_in(at, widens ? DType::Float32 : dtype, op).to(dtype);
}

Term add(const Site& at) {
  if (meeting_dtype(at) == DType::Bool) return promoted(at, "logical_or");
  return promoted(at, "add.Tensor", {at[2]});
}

Term multiply(const Site& at) {
  const DType dtype = meeting_dtype(at);
  return scaled(at, dtype, dtype == DType::Bool ? "logical_and" : "mul.Tensor");
}

Term divide(const Site& at) {
  if (!at[2].is_none()) return promoted(at, "div.Tensor_mode", {at[2]});
  return scaled(at, floating_dtype(meeting_dtype(at)), "div.Tensor");
}

Term remainder(const Site& at) {
  if (is_floating(meeting_dtype(at))) return promoted(at, "remainder.Tensor");
  // On integers the stock kernel gives the dividend's sign, as C does, and not the divisor's.
  return at[0] - floor_divide(at[0], at[1]) * at[1];
}

Term power(const Site& at) {
  if (at[1].is_tensor()) return promoted(at, "pow.Tensor_Tensor");
  return at.emit("pow.Tensor_Scalar", {at[0].to(meeting_dtype(at)), at[1]});
}

Term compare(const Site& at, const std::string& relation) {
  if (at[1].is_tensor()) return promoted(at, relation + ".Tensor");
  return at.emit(relation + ".Scalar", {at[0].to(meeting_dtype(at)), at[1]});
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
       [](const Site& at) { return promoted(at, "sub.Tensor", {at[2]}); }},
      {"rsub.Tensor rsub.Scalar", "self, other, alpha=1",
       [](const Site& at) {
         return at.call("sub.Tensor", {at[1], at[0], at[2]});
       }},
      {"mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar", "self, other", multiply},
      {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode divide.Tensor divide.Scalar "
       "divide.Tensor_mode divide.Scalar_mode true_divide.Tensor true_divide.Scalar",
       "self, other, rounding_mode=None", divide},
      {"floor_divide floor_divide.Scalar", "self, other",
       [](const Site& at) { return promoted(at, "div.Tensor_mode", {"floor"}); }},
      {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", "self, other", remainder},
      {"fmod.Tensor fmod.Scalar", "self, other",
       [](const Site& at) { return promoted(at, "fmod.Tensor"); }},
      {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", "self, exponent", power},
      {"atan2 arctan2", "self, other",
       [](const Site& at) { return emit_in(at, floating_dtype(meeting_dtype(at)), "atan2"); }},

      {"maximum max.other", "self, other", [](const Site& at) { return promoted(at, "maximum"); }},
      {"minimum min.other", "self, other", [](const Site& at) { return promoted(at, "minimum"); }},
      {"clamp clamp.Tensor clip clip.Tensor", "self, min=None, max=None",
       [](const Site& at) { return clamp_between(at, at[1], at[2]); }},
      {"clamp_min clamp_min.Tensor", "self, min",
       [](const Site& at) { return clamp_between(at, at[1], Term()); }},
      {"clamp_max clamp_max.Tensor", "self, max",
       [](const Site& at) { return clamp_between(at, Term(), at[1]); }},

      {"eq.Tensor eq.Scalar", "self, other", [](const Site& at) { return compare(at, "eq"); }},
      {"ne.Tensor ne.Scalar not_equal.Tensor not_equal.Scalar", "self, other",
       [](const Site& at) { return compare(at, "ne"); }},
      {"lt.Tensor lt.Scalar less.Tensor less.Scalar", "self, other",
       [](const Site& at) { return compare(at, "lt"); }},
      {"le.Tensor le.Scalar less_equal.Tensor less_equal.Scalar", "self, other",
       [](const Site& at) { return compare(at, "le"); }},
      {"gt.Tensor gt.Scalar greater.Tensor greater.Scalar", "self, other",
       [](const Site& at) { return compare(at, "gt"); }},
      {"ge.Tensor ge.Scalar greater_equal.Tensor greater_equal.Scalar", "self, other",
       [](const Site& at) { return compare(at, "ge"); }},

      {"__and__.Tensor __and__.Scalar bitwise_and.Tensor bitwise_and.Scalar "
       "bitwise_and.Scalar_Tensor",
       "self, other", [](const Site& at) { return promoted(at, "bitwise_and.Tensor"); }},
      {"__or__.Tensor __or__.Scalar bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor",
       "self, other", [](const Site& at) { return promoted(at, "bitwise_or.Tensor"); }},
      {"__xor__.Tensor __xor__.Scalar bitwise_xor.Tensor bitwise_xor.Scalar "
       "bitwise_xor.Scalar_Tensor",
       "self, other", [](const Site& at) { return promoted(at, "bitwise_xor.Tensor"); }},
      {"__lshift__.Tensor __lshift__.Scalar bitwise_left_shift.Scalar_Tensor", "self, other",
       [](const Site& at) { return promoted(at, "bitwise_left_shift.Tensor"); }},
      {"__rshift__.Tensor __rshift__.Scalar bitwise_right_shift.Scalar_Tensor", "self, other",
       [](const Site& at) { return promoted(at, "bitwise_right_shift.Tensor"); }},
  });
}

}  // namespace etlens::compiler::tensor_rules
