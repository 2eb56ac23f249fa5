#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <map>
#include <numeric>
#include <span>
#include <vector>

#include <etlens/core/error.h>
#include <etlens/graph/symbolic.h>

namespace etlens {
namespace {

constexpr int kMaxExpressionDepth = 200;

// The least integer is left out, so that every number can be negated.
int64_t unless_overflowed(bool overflowed, int64_t result) {
  require(!overflowed && result != INT64_MIN, "it does not fit in 64 bits");
  return result;
}

int64_t exact_sum(int64_t a, int64_t b) {
  int64_t result = 0;
  const bool overflowed = __builtin_add_overflow(a, b, &result);
  return unless_overflowed(overflowed, result);
}

int64_t exact_product(int64_t a, int64_t b) {
  int64_t result = 0;
  const bool overflowed = __builtin_mul_overflow(a, b, &result);
  return unless_overflowed(overflowed, result);
}

// An exact fraction, until a float takes part. Truth is 1 or 0.
class Quantity {
 public:
  Quantity(int64_t whole) : numerator_(unless_overflowed(false, whole)) {}

  static Quantity inexact(double real) {
    Quantity result(0);
    result.real_ = real;
    return result;
  }

  double real() const {
    return real_.value_or(static_cast<double>(numerator_) / static_cast<double>(denominator_));
  }

  int64_t floor() const {
    if (!real_) return numerator_ / denominator_ - (numerator_ % denominator_ < 0 ? 1 : 0);
    require(std::abs(*real_) < 0x1p63, "it does not fit in 64 bits");
    return static_cast<int64_t>(std::floor(*real_));
  }

  int64_t ceil() const { return -(-*this).floor(); }
  bool is_zero() const { return real() == 0; }

  Quantity power(const Quantity& exponent) const {
    const bool is_small_and_whole = exponent.denominator_ == 1 && std::abs(exponent.real()) < 64;
    if (real_ || exponent.real_ || !is_small_and_whole) {
      return inexact(std::pow(real(), exponent.real()));
    }
    Quantity result(1);
    for (int64_t i = 0; i < std::abs(exponent.numerator_); ++i) result = result * *this;
    return exponent.numerator_ < 0 ? 1 / result : result;
  }

  Quantity operator-() const { return *this * -1; }
  friend Quantity operator-(const Quantity& a, const Quantity& b) { return a + -b; }
  friend bool operator<(const Quantity& a, const Quantity& b) { return (a - b).real() < 0; }

  friend Quantity operator+(const Quantity& a, const Quantity& b) {
    if (a.real_ || b.real_) return inexact(a.real() + b.real());
    return fraction(exact_sum(exact_product(a.numerator_, b.denominator_),
                              exact_product(b.numerator_, a.denominator_)),
                    exact_product(a.denominator_, b.denominator_));
  }

  friend Quantity operator*(const Quantity& a, const Quantity& b) {
    if (a.real_ || b.real_) return inexact(a.real() * b.real());
    return fraction(exact_product(a.numerator_, b.numerator_),
                    exact_product(a.denominator_, b.denominator_));
  }

  friend Quantity operator/(const Quantity& a, const Quantity& b) {
    require(!b.is_zero(), "it divides by zero");
    if (a.real_ || b.real_) return inexact(a.real() / b.real());
    return a * fraction(b.denominator_, b.numerator_);
  }

 private:
  static Quantity fraction(int64_t numerator, int64_t denominator) {
    const int64_t divisor = std::gcd(numerator, denominator) * (denominator < 0 ? -1 : 1);
    Quantity result(numerator / divisor);
    result.denominator_ = denominator / divisor;
    return result;
  }

  int64_t numerator_;
  int64_t denominator_ = 1;  // Positive.
  std::optional<double> real_;
};

using Quantities = std::span<const Quantity>;

struct SizeFunction {
  size_t arity;  // Zero for one or more.
  Quantity (*apply)(Quantities);
};

Quantity truth(bool holds) { return holds ? 1 : 0; }
Quantity modulo(const Quantity& a, const Quantity& b) { return a - b * (a / b).floor(); }

// By the names of sympy and torch.utils._sympy.functions. Spaces part synonyms.
const SizeFunction& size_function(std::string_view name) {
  using Q = Quantity;
  using X = Quantities;
  static const std::pair<std::string_view, SizeFunction> kFunctions[] = {
      {"Integer Identity", {1, [](X x) { return x[0]; }}},
      {"Add", {0, [](X x) { return std::accumulate(x.begin(), x.end(), Q(0)); }}},
      {"Mul",
       {0, [](X x) { return std::accumulate(x.begin(), x.end(), Q(1), std::multiplies<>()); }}},
      {"Sub", {2, [](X x) { return x[0] - x[1]; }}},
      {"Rational", {2, [](X x) { return x[0] / x[1]; }}},
      {"Pow PowByNatural FloatPow", {2, [](X x) { return x[0].power(x[1]); }}},
      {"FloorDiv CleanDiv", {2, [](X x) { return Q((x[0] / x[1]).floor()); }}},
      {"CeilDiv", {2, [](X x) { return Q((x[0] / x[1]).ceil()); }}},
      {"Mod PythonMod", {2, [](X x) { return modulo(x[0], x[1]); }}},
      {"ModularIndexing", {3, [](X x) { return modulo((x[0] / x[1]).floor(), x[2]); }}},
      {"Max max", {0, [](X x) { return *std::max_element(x.begin(), x.end()); }}},
      {"Min min", {0, [](X x) { return *std::min_element(x.begin(), x.end()); }}},
      {"Abs abs", {1, [](X x) { return std::max(x[0], -x[0]); }}},
      {"floor FloorToInt", {1, [](X x) { return Q(x[0].floor()); }}},
      {"ceiling CeilToInt", {1, [](X x) { return Q(x[0].ceil()); }}},
      {"TruncToInt", {1, [](X x) { return Q(x[0] < 0 ? x[0].ceil() : x[0].floor()); }}},
      {"RoundToInt", {1, [](X x) { return Q(Q::inexact(std::nearbyint(x[0].real())).floor()); }}},
      {"TruncToFloat", {1, [](X x) { return Q::inexact(std::trunc(x[0].real())); }}},
      {"Float ToFloat", {1, [](X x) { return Q::inexact(x[0].real()); }}},
      {"IntTrueDiv FloatTrueDiv", {2, [](X x) { return Q::inexact(x[0].real()) / x[1]; }}},
      {"sqrt OpaqueUnaryFn_sqrt", {1, [](X x) { return Q::inexact(std::sqrt(x[0].real())); }}},
      {"OpaqueUnaryFn_log2", {1, [](X x) { return Q::inexact(std::log2(x[0].real())); }}},
      {"Equality Eq", {2, [](X x) { return truth((x[0] - x[1]).is_zero()); }}},
      {"Unequality Ne", {2, [](X x) { return truth(!(x[0] - x[1]).is_zero()); }}},
      {"StrictLessThan", {2, [](X x) { return truth(x[0] < x[1]); }}},
      {"StrictGreaterThan", {2, [](X x) { return truth(x[1] < x[0]); }}},
      {"LessThan", {2, [](X x) { return truth(!(x[1] < x[0])); }}},
      {"GreaterThan", {2, [](X x) { return truth(!(x[0] < x[1])); }}},
      {"Not", {1, [](X x) { return truth(x[0].is_zero()); }}},
      {"And",
       {0, [](X x) { return truth(std::none_of(x.begin(), x.end(), std::mem_fn(&Q::is_zero))); }}},
      {"Or",
       {0, [](X x) { return truth(!std::all_of(x.begin(), x.end(), std::mem_fn(&Q::is_zero))); }}},
      {"Where", {3, [](X x) { return x[0].is_zero() ? x[2] : x[1]; }}},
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
class SizeEvaluator {
 public:
  using Lookup = std::function<std::optional<int64_t>(std::string_view)>;
  using Result = std::optional<Quantity>;  // Nothing if it depends on a symbol with no value.

  SizeEvaluator(std::string_view text, const Lookup& value_of) : rest_(text), value_of_(value_of) {}

  Result whole() {
    const Result result = comparison();
    skip_spaces();
    require(rest_.empty(), "it has \"{}\" where it should end", rest_);
    return result;
  }

 private:
  using Operators = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  static Result call(std::string_view name, const std::vector<Result>& arguments) {
    const SizeFunction& function = size_function(name);
    require(function.arity == 0 || function.arity == arguments.size(),
            "{} takes {} arguments, but has {}", name, function.arity, arguments.size());
    std::vector<Quantity> known;
    for (const Result& argument : arguments) {
      if (!argument) return std::nullopt;
      known.push_back(*argument);
    }
    return function.apply(known);
  }

  // Operands joined from the left by operators, each given with the function that it stands for.
  Result chain(Result (SizeEvaluator::*operand)(), Operators operators) {
    Result result = (this->*operand)();
    while (true) {
      const auto* found = std::find_if(operators.begin(), operators.end(),
                                       [&](const auto& entry) { return accept(entry.first); });
      if (found == operators.end()) return result;
      result = call(found->second, {result, (this->*operand)()});
    }
  }

  Result comparison() {
    return chain(&SizeEvaluator::sum, {{"<=", "LessThan"},
                                       {">=", "GreaterThan"},
                                       {"<", "StrictLessThan"},
                                       {">", "StrictGreaterThan"}});
  }

  Result sum() { return chain(&SizeEvaluator::product, {{"+", "Add"}, {"-", "Sub"}}); }

  Result product() {
    return chain(&SizeEvaluator::factor,
                 {{"*", "Mul"}, {"//", "FloorDiv"}, {"/", "Rational"}, {"%", "Mod"}});
  }

  // Every cycle of the grammar passes through here.
  Result factor() {
    require(++depth_ < kMaxExpressionDepth, "it nests more than {} deep", kMaxExpressionDepth);
    Result result = accept("-") ? call("Sub", {0, factor()}) : atom();
    if (accept("**")) result = call("Pow", {result, factor()});
    --depth_;
    return result;
  }

  Result atom() {
    if (accept("(")) return closed_by(")", comparison());
    if (accept("'")) return closed_by("'", factor());  // As in Symbol('s0') and Float('0.5').
    if (!rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_[0])) != 0) return literal();
    const std::string_view name = word();
    if (accept("(")) return name == "Symbol" ? arguments().front() : call(name, arguments());
    if (name == "True" || name == "true") return 1;
    if (name == "False" || name == "false") return 0;
    const std::optional<int64_t> value = value_of_(name);
    return value ? Result(*value) : std::nullopt;
  }

  // Keyword arguments, such as integer=True, come last and change no value.
  std::vector<Result> arguments() {
    std::vector<Result> results;
    do {
      const size_t end = rest_.find_first_of("=(),<>");
      if (!results.empty() && end != std::string_view::npos && rest_[end] == '=') {
        rest_.remove_prefix(std::min(rest_.find(')'), rest_.size()));
        break;
      }
      results.push_back(comparison());
    } while (accept(","));
    closed_by(")", {});
    return results;
  }

  Quantity literal() {
    size_t length = std::min(rest_.find_first_not_of("0123456789.e"), rest_.size());
    if (rest_[length - 1] == 'e') {  // The exponent has a sign.
      length = std::min(rest_.find_first_not_of("0123456789", length + 1), rest_.size());
    }
    const std::string text(take(length));
    if (text.find_first_of(".e") != std::string::npos) {
      return Quantity::inexact(std::strtod(text.c_str(), nullptr));
    }
    const std::optional<int64_t> number = parse_integer(text);
    return unless_overflowed(!number, number.value_or(0));
  }

  std::string_view word() {
    const auto end = std::find_if(rest_.begin(), rest_.end(),
                                  [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
    require(end != rest_.begin(), "it has \"{}\" where a number or a name should be", rest_);
    return take(end - rest_.begin());
  }

  Result closed_by(std::string_view token, const Result& inside) {
    require(accept(token), "it lacks a closing {}", token);
    return inside;
  }

  bool accept(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token) && !take(token.size()).empty();
  }

  void skip_spaces() { take(std::min(rest_.find_first_not_of(' '), rest_.size())); }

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

std::optional<int64_t> evaluate_size(
    std::string_view expression,
    const std::function<std::optional<int64_t>(std::string_view symbol)>& value_of) {
  return at_place(format("the size {:.200}", expression), [&] {
    const SizeEvaluator::Result result = SizeEvaluator(expression, value_of).whole();
    return result ? std::optional(result->floor()) : std::nullopt;
  });
}

}  // namespace etlens
