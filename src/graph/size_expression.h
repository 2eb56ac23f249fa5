// Dynamic sizes, and other numbers that are known only at run time, as expressions over symbols.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace etlens {

/// Both ends belong to it. An infinite one means that there is no bound on that side.
struct Interval {
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
};

/// One of Python's `math` module.
struct MathFunction {
  std::string_view name;
  double (*apply)(double);
  bool is_monotonic;
  Interval values = {};
};
std::span<const MathFunction> math_functions();

/// A sum of products of atoms, with integer coefficients: `4*s0*s1 + (s2//2) - 1`. It is kept in a
/// normal form, so two ways to write one polynomial are equal. Truth is 1 or 0. Arithmetic on
/// floats is never reordered, since that would change how it rounds: each such step is an atom of
/// its own.
class SizeExpression {
 public:
  enum class Function {
    Symbol,
    FloorDivide,
    Modulo,  // With the divisor's sign, as in Python.
    Min,
    Max,
    IsZero,
    IsNonNegative,
    Where,
    Floor,
    Round,  // To even.
    BitAnd,
    BitOr,
    BitXor,
    Fraction,  // Of two integers, exactly.
    Float,     // A literal.
    FloatAdd,
    FloatMultiply,
    FloatDivide,
    FloatPower,
    Math,  // Of a number, and of an index into `math_functions`.
  };

  struct Atom {
    Function function = Function::Symbol;
    std::vector<SizeExpression> arguments;
    std::string text;  // A symbol's name. Atoms are equal if their texts are.
    Interval range;
    bool is_float = false;
  };

  struct Monomial {
    int64_t coefficient = 1;
    std::vector<std::shared_ptr<const Atom>> factors;  // Sorted, and never empty.
  };

  using SymbolRanges = std::function<Interval(const Atom& symbol)>;

  SizeExpression(int64_t constant = 0) : constant_(constant) {}
  static SizeExpression symbol(std::string name, Interval range, bool is_float = false);
  static SizeExpression real(double number);

  /// Simplifies as far as the symbols' ranges allow. Like the operators, it throws on an overflow.
  static SizeExpression apply(Function function, std::vector<SizeExpression> arguments);

  std::optional<int64_t> constant() const;
  int64_t constant_term() const { return constant_; }
  const std::vector<Monomial>& monomials() const { return monomials_; }

  /// Null unless the expression is just one atom.
  const Atom* atom() const;
  bool is_float() const { return atom() != nullptr && atom()->is_float; }

  /// Each once, in the order of their first use.
  std::vector<const Atom*> symbols() const;

  /// By interval arithmetic: it holds every value, but is too wide if a symbol occurs twice.
  Interval range() const;

  /// Likewise, with other ranges for the symbols. Given points, it gives the value.
  Interval range(const SymbolRanges& range_of) const;

  /// No value is greater. It splits the symbols' ranges to tighten that, and is exact unless that
  /// takes too many steps.
  double upper_bound(const SymbolRanges& range_of) const;

  /// As in Python.
  std::string text() const;

  friend bool operator==(const SizeExpression& a, const SizeExpression& b);
  friend SizeExpression operator+(const SizeExpression& a, const SizeExpression& b);
  friend SizeExpression operator*(const SizeExpression& a, const SizeExpression& b);

 private:
  static SizeExpression of(Atom atom);
  static Interval range_of_call(const Atom& call,
                                const std::function<Interval(const SizeExpression&)>& range_of);
  static std::optional<SizeExpression> simplified(Function function,
                                                  const std::vector<SizeExpression>& arguments);
  std::optional<SizeExpression> divided_exactly(const SizeExpression& divisor) const;
  void add(const Monomial& monomial);

  int64_t constant_;
  std::vector<Monomial> monomials_;  // Sorted by their factors.
};

inline SizeExpression operator-(const SizeExpression& a, const SizeExpression& b) {
  return a + b * -1;
}

SizeExpression floor_divide(const SizeExpression& a, const SizeExpression& b);
SizeExpression ceil_divide(const SizeExpression& a, const SizeExpression& b);
SizeExpression min_of(const SizeExpression& a, const SizeExpression& b);
SizeExpression max_of(const SizeExpression& a, const SizeExpression& b);
SizeExpression floor_of(const SizeExpression& x);
SizeExpression ceil_of(const SizeExpression& x);
SizeExpression trunc_of(const SizeExpression& x);
SizeExpression is_at_least(const SizeExpression& a, const SizeExpression& b);
SizeExpression choice_of(const SizeExpression& condition, const SizeExpression& yes,
                         const SizeExpression& no);

}  // namespace etlens
