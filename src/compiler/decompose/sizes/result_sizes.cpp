#include <map>

#include <etlens/compiler/decompose/sizes/result_sizes.h>
#include <etlens/compiler/decompose/sizes/size_rules.h>
#include <etlens/ops/stock_runtime.h>
#include <etlens/targets/target.h>

namespace etlens::compiler {
namespace {

// Python's arithmetic. Nothing for an operator whose result only data decides.
std::optional<SizeExpression> prim_value(std::string_view name, const Shape& x) {
  using enum SizeExpression::Function;
  static const std::map<std::string_view, SizeExpression (*)(const Shape&)> kPrims = {
      {"add.Scalar", [](const Shape& x) { return x[0] + x[1]; }},
      {"sub.Scalar", [](const Shape& x) { return x[0] - x[1]; }},
      {"mul.Scalar", [](const Shape& x) { return x[0] * x[1]; }},
      {"neg.Scalar", [](const Shape& x) { return 0 - x[0]; }},
      {"floordiv.Scalar", [](const Shape& x) { return floor_divide(x[0], x[1]); }},
      {"truediv.Scalar", [](const Shape& x) { return SizeExpression::apply(FloatDivide, x); }},
      {"sym_min.Scalar", [](const Shape& x) { return min_of(x[0], x[1]); }},
      {"sym_max.Scalar", [](const Shape& x) { return max_of(x[0], x[1]); }},
      {"sym_ite.Scalar", [](const Shape& x) { return choice_of(x[0], x[1], x[2]); }},
      {"sym_float.Scalar", [](const Shape& x) { return x[0]; }},
      {"ceil.Scalar", [](const Shape& x) { return ceil_of(x[0]); }},
      {"round.Scalar", [](const Shape& x) { return SizeExpression::apply(Round, x); }},
      {"trunc.Scalar", [](const Shape& x) { return trunc_of(x[0]); }},
      {"sym_int.Scalar", [](const Shape& x) { return trunc_of(x[0]); }},
  };
  const auto found = kPrims.find(name);
  if (found == kPrims.end()) return std::nullopt;
  // Arithmetic on the elements of tensors may overflow, or go on for thousands of steps.
  constexpr size_t kLongestUsefulText = 2000;
  try {
    const SizeExpression value = found->second(x);
    return value.text().size() <= kLongestUsefulText ? std::optional(value) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

bool has_size_rule(const Operator& op) {
  if (op.name == "aten::convolution_backward.out") return false;  // A rule takes it apart.
  return (kernel_library_of(op.name) && !op.gives_list()) ||
         (op.name.starts_with("etlens::") && host_target().keeps(op.name));
}

std::vector<Shape> result_sizes(Lowering& lowering, const Operator& op, const Term::List& arguments,
                                size_t result_count) {
  using namespace size_rules;
  static const auto kByOperator = [] {
    std::map<std::string_view, const SizeRule*> index;
    for (const std::span<const SizeRule> rules : {movement_rules(), layer_rules()}) {
      for (const SizeRule& rule : rules) {
        for (const std::string_view name : split(rule.ops, ' ')) index[name] = &rule;
      }
    }
    return index;
  }();
  const SizedCall call{lowering, arguments};
  const auto found = kByOperator.find(OpName(op.name).in_trace);
  if (found == kByOperator.end()) {
    const bool is_like_first = op.traits.is(Family::Scatter, Family::Quantize, Family::Dequantize);
    return std::vector(result_count, is_like_first ? call.shape() : elementwise_sizes(call));
  }
  const SizeRule& rule = *found->second;
  std::vector<Shape> shapes = {rule.sizes(call)};
  shapes.resize(result_count, rule.later_sizes != nullptr ? rule.later_sizes(call) : shapes[0]);
  return shapes;
}

ir::Type result_number(Lowering& lowering, const Operator& op, const Term::List& arguments) {
  using namespace size_rules;
  const SizedCall call{lowering, arguments};
  const std::string_view name = OpName(op.name).in_trace;
  if (name == "_local_scalar_dense") return lowering.symbols().unknown_number(call[0].dtype());
  if (name == "sym_numel") return {DType::Int64, {}, element_count_of(call.shape())};
  if (name == "sym_size.int") return {DType::Int64, {}, item_of(call.shape(), call.dim(1))};

  // The kernel tells the kind of the result from stand-ins for the operands.
  Shape numbers;
  std::vector<Operand> stand_ins;
  for (const Term& argument : arguments) {
    if (argument.argument().get_if<std::string>() != nullptr) return {DType::Int64, {}, Size(0)};
    const ir::Type type = lowering.type_or_literal(argument);
    require(!type.is_tensor(), "a number was expected, but a tensor was given");
    numbers.push_back(type.number.value_or(0));
    stand_ins.push_back(type.dtype == DType::Bool    ? Operand(true)
                        : type.dtype == DType::Int64 ? Operand(int64_t{1})
                                                     : Operand(1.0));
  }
  const DType dtype = as_tensor(evaluate(op, stand_ins).at(0)).value().dtype;
  const std::optional<Size> value = prim_value(name, numbers);
  if (!value) return lowering.symbols().unknown_number(dtype);
  const bool needs_float = is_floating(dtype) && !value->is_float();
  return {dtype, {}, needs_float ? *value * Size::real(1) : *value};
}

}  // namespace etlens::compiler
