#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <numeric>
#include <vector>

#include <etlens/core/error.h>
#include <etlens/graph/symbolic.h>

namespace etlens {
namespace {

constexpr int kMaxExpressionDepth = 200;

using Size = SizeExpression;
using Sizes = std::vector<Size>;

struct SizeFunction {
  size_t arity;  // Zero for one or more.
  Size (*apply)(const Sizes&);
};

template <Size::Function kFunction>
Size applied(const Sizes& arguments) {
  return Size::apply(kFunction, arguments);
}

template <class Operation>
Size folded(const Sizes& x, Operation operation) {
  return std::accumulate(x.begin() + 1, x.end(), x[0], operation);
}

Size is_zero(const Size& x) { return Size::apply(Size::Function::IsZero, {x}); }

// An expression is true if it is not zero, but most are comparisons, which are 1 then.
Size truth_of(const Size& x) {
  const Interval range = x.range();
  return !x.is_float() && range.least >= 0 && range.most <= 1 ? x : 1 - is_zero(x);
}

Size both(const Size& a, const Size& b) { return min_of(truth_of(a), truth_of(b)); }
Size either(const Size& a, const Size& b) { return max_of(truth_of(a), truth_of(b)); }

Size power(const Sizes& x) {
  constexpr int64_t kLargestExactExponent = 64;
  const int64_t exponent = x[1].constant().value_or(INT64_MAX);
  if (x[0].is_float() || exponent > kLargestExactExponent || exponent < -kLargestExactExponent) {
    const Size real = Size::apply(Size::Function::FloatPower, x);
    return x[0].is_float() || x[1].is_float() || x[1].range().least < 0 ? real : floor_of(real);
  }
  Size product = 1;
  for (int64_t i = 0; i < std::abs(exponent); ++i) product = product * x[0];
  return exponent < 0 ? Size::apply(Size::Function::Fraction, {1, product}) : product;
}

// By the names of Python, sympy and torch.utils._sympy.functions. Spaces part synonyms.
const SizeFunction& size_function(std::string_view name) {
  using enum Size::Function;
  using X = const Sizes&;
  static const std::pair<std::string_view, SizeFunction> kFunctions[] = {
      {"Integer Identity", {1, [](X x) { return x[0]; }}},
      {"Add torch.sym_sum", {0, [](X x) { return folded(x, std::plus<>()); }}},
      {"Mul", {0, [](X x) { return folded(x, std::multiplies<>()); }}},
      {"Sub", {2, [](X x) { return x[0] - x[1]; }}},
      {"Rational", {2, applied<Fraction>}},
      {"Pow PowByNatural FloatPow pow", {2, power}},
      {"FloorDiv CleanDiv", {2, applied<FloorDivide>}},
      {"CeilDiv", {2, [](X x) { return ceil_divide(x[0], x[1]); }}},
      {"Mod PythonMod", {2, applied<Modulo>}},
      {"ModularIndexing",
       {3,
        [](X x) {
          return applied<Modulo>({floor_divide(x[0], x[1]), x[2]});
        }}},
      {"Max max torch.sym_max", {0, [](X x) { return folded(x, max_of); }}},
      {"Min min torch.sym_min", {0, [](X x) { return folded(x, min_of); }}},
      {"Abs abs", {1, [](X x) { return max_of(x[0], 0 - x[0]); }}},
      {"floor FloorToInt math.floor", {1, applied<Floor>}},
      {"ceiling CeilToInt math.ceil", {1, [](X x) { return ceil_of(x[0]); }}},
      {"TruncToInt math.trunc int torch.sym_int", {1, [](X x) { return trunc_of(x[0]); }}},
      {"RoundToInt round", {1, applied<Round>}},
      {"TruncToFloat", {1, [](X x) { return trunc_of(x[0]) * Size::real(1); }}},
      {"Float ToFloat float torch.sym_float", {1, [](X x) { return x[0] * Size::real(1); }}},
      {"IntTrueDiv FloatTrueDiv", {2, applied<FloatDivide>}},
      {"LShift",
       {2,
        [](X x) {
          return x[0] * power({2, x[1]});
        }}},
      {"RShift",
       {2,
        [](X x) {
          return floor_divide(x[0], power({2, x[1]}));
        }}},
      {"BitwiseFn_bitwise_and", {2, applied<BitAnd>}},
      {"BitwiseFn_bitwise_or", {2, applied<BitOr>}},
      {"BitwiseFn_bitwise_xor", {2, applied<BitXor>}},
      {"Equality Eq", {2, [](X x) { return is_zero(x[0] - x[1]); }}},
      {"Unequality Ne", {2, [](X x) { return 1 - is_zero(x[0] - x[1]); }}},
      {"StrictLessThan", {2, [](X x) { return 1 - is_at_least(x[0], x[1]); }}},
      {"StrictGreaterThan", {2, [](X x) { return 1 - is_at_least(x[1], x[0]); }}},
      {"LessThan", {2, [](X x) { return is_at_least(x[1], x[0]); }}},
      {"GreaterThan", {2, [](X x) { return is_at_least(x[0], x[1]); }}},
      {"Not", {1, [](X x) { return 1 - truth_of(x[0]); }}},
      {"And", {0, [](X x) { return folded(x, both); }}},
      {"Or", {0, [](X x) { return folded(x, either); }}},
      {"Where torch.sym_ite", {3, applied<Where>}},
  };
  static const auto kByName = [] {
    std::map<std::string_view, const SizeFunction*> by_name;
    for (const auto& entry : kFunctions) {
      for (const std::string_view word : split(entry.first, ' ')) by_name[word] = &entry.second;
    }
    return by_name;
  }();
  require(kByName.contains(name), "it uses the unknown function {}", name);
  return *kByName.at(name);
}

// Both forms are Python expressions, so one grammar reads them.
class SizeParser {
 public:
  using Lookup = std::function<Size(std::string_view)>;

  SizeParser(std::string_view text, const Lookup& value_of) : rest_(text), value_of_(value_of) {}

  Size whole() {
    Size result = conditional();
    skip_spaces();
    require(rest_.empty(), "it has \"{}\" where it should end", rest_);
    return result;
  }

 private:
  using Operators = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // Operands joined from the left by operators, each given with the function that it stands for.
  Size chain(Size (SizeParser::*operand)(), Operators operators) {
    Size result = (this->*operand)();
    while (true) {
      const auto* found = std::find_if(operators.begin(), operators.end(),
                                       [&](const auto& entry) { return accept(entry.first); });
      if (found == operators.end()) return result;
      result = call_size_function(found->second, {result, (this->*operand)()});
    }
  }

  // Every cycle of the grammar passes through here.
  Size nested(Size (SizeParser::*rule)()) {
    require(++depth_ < kMaxExpressionDepth, "it nests more than {} deep", kMaxExpressionDepth);
    Size result = (this->*rule)();
    --depth_;
    return result;
  }

  Size conditional() {
    Size yes = disjunction();
    if (!accept("if ")) return yes;
    const Size condition = closed_by("else ", disjunction());
    return choice_of(truth_of(condition), yes, nested(&SizeParser::conditional));
  }

  Size disjunction() { return chain(&SizeParser::conjunction, {{"or ", "Or"}}); }
  Size conjunction() { return chain(&SizeParser::negation, {{"and ", "And"}}); }

  Size negation() {
    if (accept("not ")) return call_size_function("Not", {nested(&SizeParser::negation)});
    return chain(&SizeParser::bit_or, {{"==", "Eq"},
                                       {"!=", "Ne"},
                                       {"<=", "LessThan"},
                                       {">=", "GreaterThan"},
                                       {"<", "StrictLessThan"},
                                       {">", "StrictGreaterThan"}});
  }

  Size bit_or() { return chain(&SizeParser::bit_xor, {{"|", "BitwiseFn_bitwise_or"}}); }
  Size bit_xor() { return chain(&SizeParser::bit_and, {{"^", "BitwiseFn_bitwise_xor"}}); }
  Size bit_and() { return chain(&SizeParser::shift, {{"&", "BitwiseFn_bitwise_and"}}); }
  Size shift() { return chain(&SizeParser::sum, {{"<<", "LShift"}, {">>", "RShift"}}); }
  Size sum() { return chain(&SizeParser::product, {{"+", "Add"}, {"-", "Sub"}}); }

  Size product() {
    return chain(&SizeParser::factor,
                 {{"*", "Mul"}, {"//", "FloorDiv"}, {"/", "Rational"}, {"%", "Mod"}});
  }

  Size factor() {
    Size result = accept("-") ? 0 - nested(&SizeParser::factor) : nested(&SizeParser::atom);
    return accept("**") ? power({result, nested(&SizeParser::factor)}) : result;
  }

  Size atom() {
    if (accept("(")) return closed_by(")", conditional());
    if (accept("'")) return closed_by("'", factor());  // As in Symbol('s0') and Float('0.5').
    if (!rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_[0])) != 0) return literal();
    if (rest_.starts_with("L[")) return value_of_(input_path());
    const std::string_view name = word();
    if (name == "Piecewise" && accept("(")) return closed_by(")", pieces());
    if (accept("("))
      return name == "Symbol" ? arguments().front() : call_size_function(name, arguments());
    if (name == "True" || name == "true") return 1;
    if (name == "False" || name == "false") return 0;
    return value_of_(name);
  }

  // Pairs of a value and its condition. The last condition is taken to hold.
  Size pieces() {
    accept("ExprCondPair");
    require(accept("("), "a Piecewise lacks a pair");
    const Sizes pair = arguments();
    if (!accept(",")) return pair.front();
    return choice_of(truth_of(pair.back()), pair.front(), nested(&SizeParser::pieces));
  }

  // Keyword arguments, such as integer=True, come last and change no value.
  Sizes arguments() {
    Sizes results;
    do {
      const size_t end = rest_.find_first_of("=(),<>![");
      if (!results.empty() && end != std::string_view::npos && rest_[end] == '=' &&
          !rest_.substr(end).starts_with("==")) {
        rest_.remove_prefix(std::min(rest_.find(')'), rest_.size()));
        break;
      }
      results.push_back(conditional());
    } while (accept(","));
    closed_by(")", {});
    return results;
  }

  Size literal() {
    size_t length = std::min(rest_.find_first_not_of("0123456789.e"), rest_.size());
    if (rest_[length - 1] == 'e') {  // The exponent has a sign.
      length = std::min(rest_.find_first_not_of("0123456789", length + 1), rest_.size());
    }
    const std::string text(take(length));
    if (text.find_first_of(".e") != std::string::npos) {
      const std::optional<double> real = parse_real(text);
      require(real.has_value(), "{} is not a number", text);
      return Size::real(*real);
    }
    const std::optional<int64_t> number = parse_integer(text);
    require(number.has_value(), "it does not fit in 64 bits");
    return number.value_or(0);
  }

  std::string_view word() {
    const auto end = std::find_if(rest_.begin(), rest_.end(), [](unsigned char c) {
      return std::isalnum(c) == 0 && c != '_' && c != '.';
    });
    require(end != rest_.begin(), "it has \"{}\" where a number or a name should be", rest_);
    return take(end - rest_.begin());
  }

  // L, and then subscripts, attributes and calls without arguments.
  std::string_view input_path() {
    const std::string_view start = rest_;
    take(1);
    while (rest_.starts_with('[') || rest_.starts_with('.') || rest_.starts_with("()")) {
      if (rest_[0] == '.') {
        word();
        continue;
      }
      const size_t end = rest_.find(rest_[0] == '[' ? ']' : ')');
      require(end != std::string_view::npos, "it lacks a closing ]");
      take(end + 1);
    }
    return start.substr(0, start.size() - rest_.size());
  }

  Size closed_by(std::string_view token, Size inside) {
    require(accept(token), "it lacks a closing {}", token);
    return inside;
  }

  bool accept(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token) && !take(token.size()).empty();
  }

  void skip_spaces() { take(std::min(rest_.find_first_not_of(" \n"), rest_.size())); }

  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return taken;
  }

  std::string_view rest_;
  const Lookup& value_of_;
  int depth_ = 0;
};

}  // namespace

SizeExpression call_size_function(std::string_view name, const Sizes& arguments) {
  const std::span<const MathFunction> all = math_functions();
  const auto math =
      std::ranges::find(all, name.substr(name.find_last_of("._") + 1), &MathFunction::name);
  if (math != all.end() && arguments.size() == 1) {
    return Size::apply(Size::Function::Math, {arguments[0], math - all.begin()});
  }
  const SizeFunction& function = size_function(name);
  require(function.arity == 0 || function.arity == arguments.size(),
          "{} takes {} arguments, but has {}", name, function.arity, arguments.size());
  return function.apply(arguments);
}

SizeExpression read_size_expression(
    std::string_view text, const std::function<SizeExpression(std::string_view name)>& value_of) {
  return at_place(format("the expression {:.200}", text),
                  [&] { return SizeParser(text, value_of).whole(); });
}

}  // namespace etlens
