// The normal form of size expressions. size_ranges.cpp bounds them.
#include <algorithm>
#include <cmath>

#include <etlens/core/error.h>
#include <etlens/graph/size_expression.h>

namespace etlens {
namespace {

using Function = SizeExpression::Function;
using Monomial = SizeExpression::Monomial;
using Factor = std::shared_ptr<const SizeExpression::Atom>;

// These keep a damaged file from making an expression that grows without end.
constexpr size_t kMostMonomials = 1024;
constexpr size_t kMostFactors = 64;
constexpr size_t kLongestAtom = 1 << 16;

int64_t exact_sum(int64_t a, int64_t b) {
  require(!__builtin_add_overflow(a, b, &a), "it does not fit in 64 bits");
  return a;
}

int64_t exact_product(int64_t a, int64_t b) {
  require(!__builtin_mul_overflow(a, b, &a), "it does not fit in 64 bits");
  return a;
}

bool precedes(const Factor& a, const Factor& b) { return a->text < b->text; }

bool has_earlier_factors(const Monomial& a, const Monomial& b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, precedes);
}

bool has_same_factors(const Monomial& a, const Monomial& b) {
  return !has_earlier_factors(a, b) && !has_earlier_factors(b, a);
}

bool is_call_of(Function function, const SizeExpression& x) {
  return x.atom() != nullptr && x.atom()->function == function;
}

// Nothing for a float that is no exact fraction.
std::optional<std::pair<SizeExpression, SizeExpression>> as_fraction(const SizeExpression& x) {
  if (is_call_of(Function::Fraction, x)) {
    return std::pair(x.atom()->arguments[0], x.atom()->arguments[1]);
  }
  return x.is_float() ? std::nullopt : std::optional(std::pair(x, SizeExpression(1)));
}

bool gives_float(Function function, const std::vector<SizeExpression>& arguments) {
  if (function >= Function::Fraction) return true;
  const bool keeps_kind = function <= Function::Max || function == Function::Where;
  return keeps_kind && std::ranges::any_of(arguments, &SizeExpression::is_float);
}

std::string text_of_call(Function function, const std::vector<SizeExpression>& arguments) {
  // In the order of Function. An infix operator starts with a space.
  constexpr std::string_view kNames[] = {
      "",      " // ",  " % ",   "min", "max", "is_zero", "is_nonnegative",
      "where", "floor", "round", " & ", " | ", " ^ ",     "Fraction",
      "",      " + ",   " * ",   " / ", " ** "};
  if (function == Function::Math) {
    return format("{}({})", math_functions()[arguments[1].constant_term()].name,
                  arguments[0].text());
  }
  const std::string_view name = kNames[static_cast<size_t>(function)];
  if (!name.starts_with(' ')) {
    return format("{}({})", name, join(arguments, ", ", std::mem_fn(&SizeExpression::text)));
  }
  return format("({})", join(arguments, name, [](const SizeExpression& x) {
                  return x.atom() != nullptr || x.constant() ? x.text() : format("({})", x.text());
                }));
}

// Whether `whole` is a maximum of maxima, or a minimum of minima, with all that `part` chooses
// among. A residual connection would otherwise double a size's expression in each layer.
bool chooses_among(SizeExpression::Function function, const SizeExpression& whole,
                   const SizeExpression& part) {
  const auto choices = [&](const SizeExpression& x) {
    const SizeExpression::Atom* atom = x.atom();
    return atom != nullptr && atom->function == function ? std::span(atom->arguments)
                                                         : std::span<const SizeExpression>();
  };
  if (!choices(part).empty()) {
    return std::ranges::all_of(choices(part), [&](const SizeExpression& choice) {
      return chooses_among(function, whole, choice);
    });
  }
  return whole == part || std::ranges::any_of(choices(whole), [&](const SizeExpression& choice) {
           return chooses_among(function, choice, part);
         });
}

}  // namespace

SizeExpression SizeExpression::of(Atom atom) {
  require(atom.text.size() <= kLongestAtom, "it is too long an expression");
  if (!atom.is_float && atom.range.least == atom.range.most) {
    require(std::abs(atom.range.most) < 0x1p63, "it does not fit in 64 bits");
    return static_cast<int64_t>(atom.range.most);
  }
  SizeExpression result;
  result.monomials_ = {{1, {std::make_shared<const Atom>(std::move(atom))}}};
  return result;
}

SizeExpression SizeExpression::symbol(std::string name, Interval range, bool is_float) {
  return of({Function::Symbol, {}, std::move(name), range, is_float});
}

SizeExpression SizeExpression::real(double number) {
  const Interval range = std::isnan(number) ? Interval() : Interval{number, number};
  return of({Function::Float, {}, format("{:#}", number), range, true});
}

SizeExpression SizeExpression::apply(Function function, std::vector<SizeExpression> arguments) {
  if (auto simpler = simplified(function, arguments)) return *std::move(simpler);
  Atom atom{.function = function,
            .text = text_of_call(function, arguments),
            .is_float = gives_float(function, arguments)};
  atom.arguments = std::move(arguments);
  atom.range = range_of_call(atom, [](const SizeExpression& x) { return x.range(); });
  return of(std::move(atom));
}

std::optional<SizeExpression> SizeExpression::simplified(
    Function function, const std::vector<SizeExpression>& arguments) {
  const SizeExpression& a = arguments.front();
  const SizeExpression& b = arguments.back();
  const bool is_whole = std::ranges::none_of(arguments, &SizeExpression::is_float);
  const auto top = as_fraction(a);
  const auto bottom = as_fraction(b);
  switch (function) {
    case Function::Floor:
      if (top) return floor_divide(top->first, top->second);
      break;
    case Function::Round:
      if (is_whole) return a;
      break;
    case Function::Where:
      if (a.constant() || arguments[1] == b) return a == 0 ? b : arguments[1];
      break;
    case Function::Min:
    case Function::Max:
      if (const Interval gap = (a - b).range(); is_whole && (gap.most <= 0 || gap.least >= 0)) {
        return (gap.most <= 0) == (function == Function::Min) ? a : b;
      }
      if (is_whole && chooses_among(function, a, b)) return a;
      if (is_whole && chooses_among(function, b, a)) return b;
      break;
    case Function::Fraction:
      if (!top || !bottom) return apply(Function::FloatDivide, arguments);
      if (!is_whole) {
        return apply(function, {top->first * bottom->second, top->second * bottom->first});
      }
      return a.divided_exactly(b);
    case Function::FloorDivide:
      if (!is_whole) return floor_of(apply(Function::Fraction, arguments));
      return a.divided_exactly(b);
    case Function::Modulo:
      if (!is_whole) return a - b * floor_divide(a, b);
      if (a.divided_exactly(b)) return 0;
      break;
    default:
      break;
  }
  return std::nullopt;
}

// Sees only a divisor that is equal, or is a single product that divides every term.
std::optional<SizeExpression> SizeExpression::divided_exactly(const SizeExpression& divisor) const {
  require(divisor != 0, "it divides by zero");
  if (*this == divisor) return 1;
  if (divisor == -1) return *this * -1;
  const bool is_constant = divisor.monomials_.empty();
  if (!is_constant && (divisor.monomials_.size() > 1 || divisor.constant_ != 0 || constant_ != 0)) {
    return std::nullopt;
  }
  const Monomial by = is_constant ? Monomial{divisor.constant_} : divisor.monomials_[0];
  if (by.coefficient == -1 || constant_ % by.coefficient != 0) return std::nullopt;
  SizeExpression quotient = constant_ / by.coefficient;
  for (const Monomial& term : monomials_) {
    if (term.coefficient % by.coefficient != 0 ||
        !std::ranges::includes(term.factors, by.factors, precedes)) {
      return std::nullopt;
    }
    Monomial left{term.coefficient / by.coefficient};
    std::ranges::set_difference(term.factors, by.factors, std::back_inserter(left.factors),
                                precedes);
    quotient.add(left);
  }
  return quotient;
}

void SizeExpression::add(const Monomial& monomial) {
  if (monomial.factors.empty()) {
    constant_ = exact_sum(constant_, monomial.coefficient);
    return;
  }
  auto place = std::ranges::lower_bound(monomials_, monomial, has_earlier_factors);
  if (place == monomials_.end() || !has_same_factors(*place, monomial)) {
    require(monomials_.size() < kMostMonomials && monomial.factors.size() <= kMostFactors,
            "it is too long an expression");
    place = monomials_.insert(place, {0, monomial.factors});
  }
  place->coefficient = exact_sum(place->coefficient, monomial.coefficient);
  if (place->coefficient == 0) monomials_.erase(place);
}

std::optional<int64_t> SizeExpression::constant() const {
  return monomials_.empty() ? std::optional(constant_) : std::nullopt;
}

const SizeExpression::Atom* SizeExpression::atom() const {
  const bool is_atom = constant_ == 0 && monomials_.size() == 1 && monomials_[0].coefficient == 1 &&
                       monomials_[0].factors.size() == 1;
  return is_atom ? monomials_[0].factors[0].get() : nullptr;
}

std::vector<const SizeExpression::Atom*> SizeExpression::symbols() const {
  std::vector<const Atom*> found;
  range([&](const Atom& symbol) {
    if (std::ranges::count(found, symbol.text, &Atom::text) == 0) found.push_back(&symbol);
    return symbol.range;
  });
  return found;
}

std::string SizeExpression::text() const {
  std::string text;
  const auto append = [&](int64_t coefficient, const std::string& product) {
    std::string number = std::to_string(coefficient);
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (!text.empty() && coefficient < 0) number.erase(0, 1);
    text += product.empty() ? number : number == "1" ? product : format("{}*{}", number, product);
  };
  for (const Monomial& term : monomials_) {
    append(term.coefficient, join(term.factors, "*", [](const Factor& x) { return x->text; }));
  }
  if (constant_ != 0 || text.empty()) append(constant_, "");
  return text;
}

bool operator==(const SizeExpression& a, const SizeExpression& b) {
  return a.constant_ == b.constant_ &&
         std::ranges::equal(a.monomials_, b.monomials_, [](const Monomial& x, const Monomial& y) {
           return x.coefficient == y.coefficient && has_same_factors(x, y);
         });
}

SizeExpression operator+(const SizeExpression& a, const SizeExpression& b) {
  if (a.is_float() || b.is_float()) {
    const auto x = as_fraction(a);
    const auto y = as_fraction(b);
    if (!x || !y) return SizeExpression::apply(Function::FloatAdd, {a, b});
    return SizeExpression::apply(
        Function::Fraction, {x->first * y->second + y->first * x->second, x->second * y->second});
  }
  SizeExpression sum = a;
  sum.add({b.constant_});
  for (const Monomial& term : b.monomials_) sum.add(term);
  return sum;
}

SizeExpression operator*(const SizeExpression& a, const SizeExpression& b) {
  if (a.is_float() || b.is_float()) {
    const auto x = as_fraction(a);
    const auto y = as_fraction(b);
    if (!x || !y) return SizeExpression::apply(Function::FloatMultiply, {a, b});
    return SizeExpression::apply(Function::Fraction, {x->first * y->first, x->second * y->second});
  }
  SizeExpression product = exact_product(a.constant_, b.constant_);
  const auto add_product = [&](const Monomial& x, const Monomial& y) {
    Monomial term{exact_product(x.coefficient, y.coefficient)};
    std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), precedes);
    product.add(term);
  };
  for (const Monomial& y : b.monomials_) add_product({a.constant_}, y);
  for (const Monomial& x : a.monomials_) {
    add_product(x, {b.constant_});
    for (const Monomial& y : b.monomials_) add_product(x, y);
  }
  return product;
}

SizeExpression floor_divide(const SizeExpression& a, const SizeExpression& b) {
  return SizeExpression::apply(Function::FloorDivide, {a, b});
}

SizeExpression ceil_divide(const SizeExpression& a, const SizeExpression& b) {
  return 0 - floor_divide(0 - a, b);
}

SizeExpression min_of(const SizeExpression& a, const SizeExpression& b) {
  return SizeExpression::apply(Function::Min, {a, b});
}

SizeExpression max_of(const SizeExpression& a, const SizeExpression& b) {
  return SizeExpression::apply(Function::Max, {a, b});
}

SizeExpression floor_of(const SizeExpression& x) {
  return SizeExpression::apply(Function::Floor, {x});
}

SizeExpression ceil_of(const SizeExpression& x) { return 0 - floor_of(0 - x); }

SizeExpression trunc_of(const SizeExpression& x) {
  return choice_of(is_at_least(x, 0), floor_of(x), ceil_of(x));
}

SizeExpression is_at_least(const SizeExpression& a, const SizeExpression& b) {
  return SizeExpression::apply(Function::IsNonNegative, {a - b});
}

SizeExpression choice_of(const SizeExpression& condition, const SizeExpression& yes,
                         const SizeExpression& no) {
  return SizeExpression::apply(Function::Where, {condition, yes, no});
}

}  // namespace etlens
