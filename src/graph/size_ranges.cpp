// Interval arithmetic over size expressions. Doubles hold every size exactly, and rounding is
// monotonic, so a float that a program computes lies between the ends that are computed here.
#include <algorithm>
#include <bit>
#include <cmath>
#include <queue>

#include <etlens/graph/size_expression.h>

namespace etlens {
namespace {

using Atom = SizeExpression::Atom;

constexpr int kMostSplits = 2000;

bool is_point(Interval x) { return x.least == x.most; }

// For a function that is monotonic in each argument.
template <class Operation>
Interval over_corners(Interval a, Interval b, Operation operation) {
  const double corners[] = {operation(a.least, b.least), operation(a.least, b.most),
                            operation(a.most, b.least), operation(a.most, b.most)};
  if (std::ranges::any_of(corners, [](double x) { return std::isnan(x); })) return {};
  return {std::ranges::min(corners), std::ranges::max(corners)};
}

Interval sum_range(Interval a, Interval b) { return over_corners(a, b, std::plus<>()); }

// An infinite end is never reached, so zero times it is zero.
Interval product_range(Interval a, Interval b) {
  return over_corners(a, b, [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; });
}

Interval quotient_range(Interval a, Interval b, bool is_whole_divisor) {
  // A call that divides by zero fails, so the divisor is taken to be 1 or more from it.
  if (is_whole_divisor && b.least == 0) b = {1, std::max(b.most, 1.0)};
  if (is_whole_divisor && b.most == 0) b.most = -1;
  if (b.least <= 0 && b.most >= 0) return {};
  return over_corners(a, b, [](double x, double y) { return std::isinf(y) ? 0 : x / y; });
}

Interval floor_range(Interval x) { return {std::floor(x.least), std::floor(x.most)}; }

Interval modulo_range(Interval a, Interval b) {
  const Interval quotient = floor_range(quotient_range(a, b, true));
  if (is_point(b) && is_point(quotient)) {
    return {a.least - quotient.most * b.most, a.most - quotient.most * b.most};
  }
  return {std::min(b.least + 1, 0.0), std::max(b.most - 1, 0.0)};
}

// The result has no more bits than the wider operand, and no negative number comes of two others.
template <class Operation>
Interval bits_range(Interval a, Interval b, Operation operation) {
  const double widest = std::max({-a.least, a.most, -b.least, b.most});
  if (!(widest < 0x1p52)) return {};
  if (is_point(a) && is_point(b)) {
    const auto bits =
        static_cast<double>(operation(static_cast<int64_t>(a.most), static_cast<int64_t>(b.most)));
    return {bits, bits};
  }
  const auto end = static_cast<double>(std::bit_ceil(static_cast<uint64_t>(widest) + 1));
  return {a.least < 0 || b.least < 0 ? -end : 0, end - 1};
}

Interval truth_range(bool is_certain, bool is_possible) {
  return {is_certain ? 1.0 : 0.0, is_possible ? 1.0 : 0.0};
}

template <class AtomRange>
Interval polynomial_range(const SizeExpression& x, AtomRange range_of) {
  const auto point = [](int64_t n) {
    return Interval{static_cast<double>(n), static_cast<double>(n)};
  };
  Interval sum = point(x.constant_term());
  for (const SizeExpression::Monomial& term : x.monomials()) {
    Interval product = point(term.coefficient);
    for (const auto& factor : term.factors) product = product_range(product, range_of(*factor));
    sum = sum_range(sum, product);
  }
  return sum;
}

}  // namespace

std::span<const MathFunction> math_functions() {
  static constexpr MathFunction kFunctions[] = {
      {"sqrt", std::sqrt, true},         {"exp", std::exp, true},
      {"log", std::log, true},           {"log2", std::log2, true},
      {"sin", std::sin, false, {-1, 1}}, {"cos", std::cos, false, {-1, 1}},
      {"tan", std::tan, false},          {"asin", std::asin, true},
      {"acos", std::acos, true},         {"atan", std::atan, true},
      {"sinh", std::sinh, true},         {"cosh", std::cosh, false, {.least = 1}},
      {"tanh", std::tanh, true},         {"asinh", std::asinh, true}};
  return kFunctions;
}

Interval SizeExpression::range_of_call(
    const Atom& call, const std::function<Interval(const SizeExpression&)>& range_of) {
  using enum SizeExpression::Function;
  if (call.arguments.empty()) return call.range;
  const Interval a = range_of(call.arguments[0]);
  const Interval b = call.arguments.size() > 1 ? range_of(call.arguments[1]) : Interval();
  switch (call.function) {
    case FloorDivide:
      return floor_range(quotient_range(a, b, true));
    case Modulo:
      return modulo_range(a, b);
    case Min:
      return {std::min(a.least, b.least), std::min(a.most, b.most)};
    case Max:
      return {std::max(a.least, b.least), std::max(a.most, b.most)};
    case IsZero:
      return truth_range(a.least == 0 && a.most == 0, a.least <= 0 && a.most >= 0);
    case IsNonNegative:
      return truth_range(a.least >= 0, a.most >= 0);
    case Where: {
      const Interval c = range_of(call.arguments[2]);
      if (is_point(a)) return a.most != 0 ? b : c;
      return {std::min(b.least, c.least), std::max(b.most, c.most)};
    }
    case Floor:
      return floor_range(a);
    case Round:
      return {std::nearbyint(a.least), std::nearbyint(a.most)};
    case Fraction:
    case FloatDivide:
      return quotient_range(a, b, !call.arguments[1].is_float());
    case FloatAdd:
      return sum_range(a, b);
    case FloatMultiply:
      return product_range(a, b);
    case FloatPower:
      if (a.least < 0 && !(is_point(a) && is_point(b))) return {};
      return over_corners(a, b, [](double x, double y) { return std::pow(x, y); });
    case BitAnd:
      return bits_range(a, b, std::bit_and<>());
    case BitOr:
      return bits_range(a, b, std::bit_or<>());
    case BitXor:
      return bits_range(a, b, std::bit_xor<>());
    case Math: {
      const MathFunction& math = math_functions()[call.arguments[1].constant_term()];
      if (!math.is_monotonic && !is_point(a)) return math.values;
      return over_corners(a, b, [&](double x, double) { return math.apply(x); });
    }
    default:
      return call.range;
  }
}

Interval SizeExpression::range() const {
  return polynomial_range(*this, [](const Atom& atom) { return atom.range; });
}

Interval SizeExpression::range(const SymbolRanges& range_of) const {
  return polynomial_range(*this, [&](const Atom& atom) {
    if (atom.function == Function::Symbol) return range_of(atom);
    return range_of_call(atom, [&](const SizeExpression& x) { return x.range(range_of); });
  });
}

// Branch and bound: the box of symbol values with the highest bound is split, until one of its
// corners reaches that bound.
double SizeExpression::upper_bound(const SymbolRanges& range_of) const {
  const std::vector<const Atom*> names = symbols();
  struct Box {
    std::vector<Interval> sides;
    double bound = 0;
    int depth = 0;

    bool operator<(const Box& other) const {
      return std::pair(bound, depth) < std::pair(other.bound, other.depth);
    }
  };
  const auto bound_on = [&](const std::vector<Interval>& sides) {
    return range([&](const Atom& symbol) {
             return sides[std::ranges::find(names, symbol.text, &Atom::text) - names.begin()];
           })
        .most;
  };
  std::priority_queue<Box> boxes;
  std::vector<Interval> sides;
  sides.reserve(names.size());
  for (const Atom* symbol : names) sides.push_back(range_of(*symbol));
  boxes.push({sides, bound_on(sides)});
  for (int splits = 0; splits < kMostSplits && !names.empty(); ++splits) {
    const Box box = boxes.top();
    const auto width = [&](const Interval& side) {
      const bool is_whole = !names[&side - box.sides.data()]->is_float;
      return is_whole && side.most - side.least < 0x1p52 ? side.most - side.least : 0;
    };
    const auto widest = std::ranges::max_element(box.sides, {}, width);
    for (size_t i = 0; i < sides.size(); ++i) {
      sides[i] =
          width(box.sides[i]) > 0 ? Interval{box.sides[i].most, box.sides[i].most} : box.sides[i];
    }
    if (bound_on(sides) >= box.bound) break;
    boxes.pop();
    const double middle = std::floor((widest->least + widest->most) / 2);
    for (const Interval half : {Interval{widest->least, middle}, {middle + 1, widest->most}}) {
      sides = box.sides;
      sides[widest - box.sides.begin()] = half;
      boxes.push({sides, std::min(bound_on(sides), box.bound), box.depth + 1});
    }
  }
  return boxes.top().bound;
}

}  // namespace etlens
