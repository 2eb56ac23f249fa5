// Sizes and other numbers, the checks that export adds, and what only an edge graph has.
#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/decompose/rule_helpers.h>
#include <etlens/graph/symbolic.h>

namespace etlens::compiler::decompositions {
namespace {

Term negation(const Term& truth) { return call_prim("sym_not", {truth}); }

// The stock runtime compares a boolean only with a boolean.
Term comparison(const Site& at, std::string_view name) {
  if (at[0].is_flag() == at[1].is_flag()) return call_prim(name, at.arguments());
  return call_prim(name, {at[0].as_number(), at[1].as_number()});
}

Term as_float(const Term& x) {
  if (x.is_real()) return x;
  return call_prim("sym_float", {x});
}

// The stock runtime rounds only floats.
Term rounded(std::string_view name, const Term& x) {
  if (!x.is_real()) return x.as_number();
  return call_prim(name, {x});
}

Term chosen(const Term& condition, const Term& yes, const Term& no) {
  if (!condition.is_value()) return condition.flag() ? yes : no;
  if (yes.is_real() == no.is_real()) return call_prim("sym_ite", {condition, yes, no});
  return call_prim("sym_ite", {condition, as_float(yes), as_float(no)});
}

// The stock runtime has these two only for integers.
Term extreme(const Site& at, bool is_max) {
  if (!at[0].is_real() && !at[1].is_real()) {
    return call_prim(is_max ? "sym_max" : "sym_min", {at[0].as_number(), at[1].as_number()});
  }
  return chosen(comparison(at, is_max ? "gt" : "lt"), as_float(at[0]), as_float(at[1]));
}

// For what no prim op computes, `op` works on a tensor of one element. The result is still known
// as the size expression of that `function`, so that what it sizes has a bound.
Term through_tensor(const Site& at, const List& numbers, DType dtype, std::string_view op,
                    std::string_view function) {
  List operands;
  for (const Term& number : numbers) operands.push_back(at.full({}, number.as_number(), dtype));
  Term result = at.call(op, operands).op("item");
  Lowering& lowering = *result.lowering();
  Shape expressions;
  for (const Term& number : numbers)
    expressions.push_back(lowering.type_or_literal(number).number.value());
  const SizeExpression known = call_size_function(function, expressions);
  if (known.is_float() == is_floating(dtype)) lowering.type(result).number = known;
  return result;
}

Term bitwise(const Site& at, std::string_view name) {
  if (at[0].is_flag() && at[1].is_flag()) {
    return chosen(at[0],
                  name == "and"  ? at[1]
                  : name == "or" ? Term(true)
                                 : negation(at[1]),
                  name == "and" ? Term(false) : at[1]);
  }
  return through_tensor(at, at.arguments(), DType::Int64, format("bitwise_{}.Tensor", name),
                        format("BitwiseFn_bitwise_{}", name));
}

Term number_power(const Site& at, const Term& base, const Term& exponent) {
  constexpr int64_t kMostFactors = 16;
  const int64_t factors = exponent.known_integer().value_or(-1);
  if (factors >= 0 && factors <= kMostFactors) return product_of(List(factors, base));
  const bool is_whole =
      !base.is_real() && !exponent.is_real() && (exponent.is_value() || factors >= 0);
  if (is_whole && exponent.may_be_negative()) {
    at.require_that(call_prim("ge", {exponent, 0}), "the exponent of a size must not be negative");
  }
  return through_tensor(at, {is_whole ? base : as_float(base), exponent},
                        is_whole ? DType::Int64 : DType::Float64, "pow.Tensor_Tensor", "pow");
}

Term round_number(const Site& at) {
  require(at[1].is_none(), "it can round only to a whole number");
  return rounded("round", at[0]);
}

}  // namespace

void add_scalar_rules(Rules& rules) {
  for (const MathFunction& math : math_functions()) {
    rules.add(
        {{format("torch._sym_{0} math.{0}", math.name), "a", [name = math.name](const Site& at) {
            return through_tensor(at, at.arguments(), DType::Float64, name, name);
          }}});
  }
  rules.add({
      {"sym_size.int", "self, dim", [](const Site& at) { return at[0].size(at[1].integer()); }},
      {"sym_numel", "self", [](const Site& at) { return at[0].numel(); }},
      {"item", "self", emitted_as("_local_scalar_dense")},
      {"_assert_scalar _assert_async _assert_async.msg _assert_tensor_metadata sym_constrain_range "
       "sym_constrain_range_for_size",
       "", [](const Site&) { return Term(); }},

      {"_operator.add", "a, b", [](const Site& at) { return at[0] + at[1]; }},
      {"_operator.sub", "a, b", [](const Site& at) { return at[0] - at[1]; }},
      {"_operator.mul", "a, b", [](const Site& at) { return at[0] * at[1]; }},
      {"_operator.truediv", "a, b", [](const Site& at) { return at[0] / at[1]; }},
      {"_operator.floordiv", "a, b", [](const Site& at) { return floor_divide(at[0], at[1]); }},
      // The runtime's own mod truncates, where Python's floors.
      {"_operator.mod", "a, b",
       [](const Site& at) { return at[0] - floor_divide(at[0], at[1]) * at[1]; }},
      {"_operator.pow math.pow", "a, b",
       [](const Site& at) { return number_power(at, at[0], at[1]); }},
      {"_operator.lshift", "a, b",
       [](const Site& at) { return at[0] * number_power(at, 2, at[1]); }},
      {"_operator.rshift", "a, b",
       [](const Site& at) { return floor_divide(at[0], number_power(at, 2, at[1])); }},
      {"_operator.neg", "a", [](const Site& at) { return 0 - at[0]; }},
      {"_operator.pos", "a", [](const Site& at) { return at[0]; }},
      {"_operator.eq", "a, b", bind_back(comparison, "eq")},
      {"_operator.ne", "a, b", [](const Site& at) { return negation(comparison(at, "eq")); }},
      {"_operator.lt", "a, b", bind_back(comparison, "lt")},
      {"_operator.le", "a, b", bind_back(comparison, "le")},
      {"_operator.gt", "a, b", bind_back(comparison, "gt")},
      {"_operator.ge", "a, b", bind_back(comparison, "ge")},
      {"_operator.and_", "a, b", bind_back(bitwise, "and")},
      {"_operator.or_", "a, b", bind_back(bitwise, "or")},
      {"_operator.xor", "a, b", bind_back(bitwise, "xor")},
      {"torch.sym_not _operator.not_", "a", [](const Site& at) { return negation(at[0]); }},
      {"torch.sym_ite", "b, t, f", [](const Site& at) { return chosen(at[0], at[1], at[2]); }},
      {"torch.sym_min", "a, b", bind_back(extreme, false)},
      {"torch.sym_max", "a, b", bind_back(extreme, true)},
      {"torch.sym_float", "a", [](const Site& at) { return as_float(at[0]); }},
      {"torch.sym_int math.trunc", "a", [](const Site& at) { return rounded("trunc", at[0]); }},
      {"math.ceil", "a", [](const Site& at) { return rounded("ceil", at[0]); }},
      {"math.floor", "a", [](const Site& at) { return 0 - rounded("ceil", 0 - at[0]); }},
      {"builtins.round", "a, ndigits=None", round_number},

      // Every tensor that we plan is contiguous, so an edge graph's dimension orders fall away.
      {"dim_order_ops._to_dim_order_copy.default", "self",
       [](const Site& at) { return at[0].to(at.declared_dtype().value_or(at[0].dtype())); }},
      {"dim_order_ops._clone_dim_order.default", "self", [](const Site& at) { return at[0]; }},
      {"dim_order_ops._empty_dim_order.default", "size",
       [](const Site& at) {
         return at.full(at[0].items(), 0, at.declared_dtype().value_or(DType::Float32));
       }},
  });
}

}  // namespace etlens::compiler::decompositions
