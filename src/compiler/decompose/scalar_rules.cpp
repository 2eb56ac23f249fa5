// Sizes and other numbers, the checks that export adds, and what only an edge graph has.
#include <etlens/compiler/decompose/rules.h>
#include <etlens/core/error.h>

namespace etlens::compiler {
namespace {

Term prim(const Site& at, std::string_view name, const Term::List& arguments) {
  return at.emit(format("executorch_prim.{}.Scalar", name), arguments);
}

Term prim(const Site& at, std::string_view name) { return prim(at, name, at.arguments()); }

Term negation(const Site& at, const Term& truth) {
  return prim(at, "sym_not", Term::List(1, truth));
}

Term integer_power(const Site& at) {
  const int64_t exponent = at[1].integer();
  require(exponent >= 0 && exponent <= 16, "a dynamic size cannot be raised to {}", exponent);
  Term product = 1;
  for (int64_t i = 0; i < exponent; ++i) product = product * at[0];
  return product;
}

}  // namespace

void add_scalar_rules(Rules& rules) {
  rules.add({
      {"sym_size.int", "self, dim", [](const Site& at) { return at[0].size(at[1].integer()); }},
      {"sym_numel", "self", [](const Site& at) { return at[0].numel(); }},
      {"item", "self",
       [](const Site& at) { return at.emit("_local_scalar_dense", at.arguments()); }},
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
      {"_operator.pow", "a, b", integer_power},
      {"_operator.neg", "a", [](const Site& at) { return 0 - at[0]; }},
      {"_operator.pos", "a", [](const Site& at) { return at[0]; }},
      {"_operator.eq", "a, b", [](const Site& at) { return prim(at, "eq"); }},
      {"_operator.ne", "a, b", [](const Site& at) { return negation(at, prim(at, "eq")); }},
      {"_operator.lt", "a, b", [](const Site& at) { return prim(at, "lt"); }},
      {"_operator.le", "a, b", [](const Site& at) { return prim(at, "le"); }},
      {"_operator.gt", "a, b", [](const Site& at) { return prim(at, "gt"); }},
      {"_operator.ge", "a, b", [](const Site& at) { return prim(at, "ge"); }},
      {"_operator.and_", "a, b",
       [](const Site& at) {
         return prim(at, "sym_ite", {at[0], at[1], false});
       }},
      {"_operator.or_", "a, b",
       [](const Site& at) {
         return prim(at, "sym_ite", {at[0], true, at[1]});
       }},
      {"torch.sym_not _operator.not_", "a", [](const Site& at) { return negation(at, at[0]); }},
      {"torch.sym_ite", "b, t, f", [](const Site& at) { return prim(at, "sym_ite"); }},
      {"torch.sym_min", "a, b", [](const Site& at) { return prim(at, "sym_min"); }},
      {"torch.sym_max", "a, b", [](const Site& at) { return prim(at, "sym_max"); }},
      {"torch.sym_float", "a", [](const Site& at) { return prim(at, "sym_float"); }},
      {"torch.sym_int math.trunc", "a", [](const Site& at) { return prim(at, "trunc"); }},
      {"math.ceil", "a", [](const Site& at) { return prim(at, "ceil"); }},
      {"math.floor", "a",
       [](const Site& at) { return 0 - prim(at, "ceil", Term::List(1, 0 - at[0])); }},
      {"builtins.round", "a", [](const Site& at) { return prim(at, "round"); }},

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

}  // namespace etlens::compiler
