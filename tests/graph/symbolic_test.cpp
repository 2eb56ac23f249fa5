#include <cmath>

#include <etlens/graph/symbolic.h>

#include "support/testing.h"

namespace etlens {
namespace {

// s0 and s1 lie in [0, 15], and any other symbol has no bounds.
SizeExpression read(std::string_view text) {
  return read_size_expression(text, [](std::string_view name) {
    return SizeExpression::symbol(std::string(name), name[0] == 's' ? Interval{0, 15} : Interval());
  });
}

double size_at_seven(std::string_view text) {
  const Interval value = floor_of(read(text)).range([](const auto&) { return Interval{7, 7}; });
  EXPECT_EQ(value.least, value.most) << text;
  return value.most;
}

double bound_of(std::string_view text) {
  return read(text).upper_bound([](const SizeExpression::Atom& symbol) { return symbol.range; });
}

TEST(Symbolic, AMaximumTakesInWhatItAlreadyChoosesAmong) {
  const SizeExpression all = max_of(max_of(read("s0"), read("s1")), read("s2"));
  EXPECT_EQ(max_of(read("s1"), all), all);
  EXPECT_EQ(max_of(all, max_of(read("s2"), read("s0"))), all);
  EXPECT_NE(max_of(all, read("s3")), all);
  EXPECT_NE(min_of(all, read("s1")), all);
}

TEST(Symbolic, ReadsTheConstructorForm) {
  const std::pair<std::string, int64_t> cases[] = {
      {"$", 7},
      {"Add(Mul(Integer(2), $), Integer(-1))", 13},
      {"Mul(Rational(1, 3), Add($, Integer(2)))", 3},
      {"Pow($, Integer(2))", 49},
      {"Piecewise(ExprCondPair(Integer(1), Equality($, Integer(2))), ExprCondPair(Integer(4), "
       "true))",
       4},
      {"BitwiseFn_bitwise_xor($, Integer(5))", 2},
      {"FloorToInt(OpaqueUnaryFn_log2(ToFloat($)))", 2},
      {"Mul(Integer(14), Pow($, Integer(-1)))", 2},
      {"FloorDiv(Mul(Integer(-1), $), Integer(2))", -4},
      {"CeilDiv($, Integer(2))", 4},
      {"PythonMod($, Integer(-4))", -1},
      {"Max(Integer(1), Min($, Integer(5), Integer(6)))", 5},
      {"ceiling(Mul(Rational(1, 2), Identity($)))", 4},
      {"TruncToInt(Mul(Float('-1.5', precision=53), ToFloat($)))", -10},
      {"FloorToInt(Mul(Float('2.5e+1', precision=53), $))", 175},
      {"RoundToInt(IntTrueDiv($, Integer(14)))", 0},
      {"And(LessThan($, Integer(7)), StrictGreaterThan($, Integer(6)))", 1},
  };
  for (const auto& [pattern, expected] : cases) {
    const std::string symbol = "Symbol('s0', positive=True, integer=True)";
    EXPECT_EQ(size_at_seven(join(split(pattern, '$'), symbol)), expected) << pattern;
  }
}

TEST(Symbolic, ReadsTheInfixFormWithPythonsPrecedence) {
  EXPECT_EQ(size_at_seven("2*s0 - 3 - 1"), 10);
  EXPECT_EQ(size_at_seven("((s0 - 1)//2) + 1"), 4);
  EXPECT_EQ(size_at_seven("-s0**2 + 50"), 1);
  EXPECT_EQ(size_at_seven("s0/2 + 1/2"), 4);
  EXPECT_EQ(size_at_seven("Mod(s0, 4)*floor(s0/3)"), 6);
  EXPECT_EQ(size_at_seven("Where(s0 >= 7, 1, 2)"), 1);
  EXPECT_EQ(size_at_seven("1 << s0 - 4 | s0 >> 1 & 6"), 10);
  EXPECT_EQ(size_at_seven("Piecewise((1, s0 < 3), (2, Eq(s0, 7)), (3, True))"), 2);
}

TEST(Symbolic, ReadsTheGuardsOfAnExport) {
  EXPECT_EQ(size_at_seven("L['x'].size()[0] % 2 == 1 and not (L['y'][0].a.size()[1] != 7)"), 1);
  EXPECT_EQ(size_at_seven("max(1, math.floor(0.5*float(s0))) < 3 or s0 == 6"), 0);
  EXPECT_EQ(size_at_seven("(2 if s0 > 7 else 3) * 2"), 6);
}

TEST(Symbolic, EqualPolynomialsAreEqual) {
  EXPECT_EQ(read("(s0 + 1)*(s1 - 1)"), read("s1*s0 - 1 + s1 - s0"));
  EXPECT_EQ(read("(6*s0*s1 + 3*s1)//(3*s1)"), read("2*s0 + 1"));
  EXPECT_EQ(read("Max(Min(s0, 20), -1) + 4*s0 % 2").text(), "s0");
  EXPECT_NE(read("s0//2*2"), read("s0"));
}

TEST(Symbolic, BoundsAreReachedAnywhereInTheRanges) {
  EXPECT_EQ(bound_of("20 - s0"), 20);
  EXPECT_EQ(bound_of("s0 - s1"), 15);
  EXPECT_EQ(bound_of("s0 - s0 % 4 + 8"), 20);
  EXPECT_EQ(bound_of("s0*(15 - s0)"), 56);
  EXPECT_EQ(bound_of("Min(s0 + s1, 16) - s1"), 15);
  EXPECT_EQ(bound_of("floor(Rational(1, 49)*(s0 + 34))"), 1);
  EXPECT_EQ(bound_of("TruncToInt(1.05*ToFloat(s0))"), 15);
  EXPECT_EQ(bound_of("Min(u0, 9)"), 9);
  EXPECT_EQ(bound_of("s0 & 6"), 6);
  EXPECT_EQ(bound_of("floor(4*cos(s0))"), 4);
  EXPECT_EQ(bound_of("s0 + u0"), INFINITY);
}

TEST(Symbolic, RefusesWhatItCannotCompute) {
  const std::pair<std::string, const char*> cases[] = {
      {"7**30", "does not fit"},
      {"99999999999999999999", "does not fit"},
      {"floor(1e30)", "does not fit"},
      {"s0//0", "divides by zero"},
      {"Gamma(s0)", "unknown function Gamma"},
      {"FloorDiv(s0)", "takes 2 arguments"},
      {"(s0", "lacks a closing )"},
      {"s0 s0", "where it should end"},
      {"", "a number or a name"},
      {std::string(100'000, '('), "nests more than"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT(error_from([&] { size_at_seven(each.first); }), HasSubstr(each.second));
  }
}

}  // namespace
}  // namespace etlens
