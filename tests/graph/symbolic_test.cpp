#include <etlens/graph/symbolic.h>

#include "support/testing.h"

namespace etlens {
namespace {

std::optional<int64_t> size_at_seven(std::string_view expression) {
  return evaluate_size(expression, [](std::string_view symbol) {
    return symbol == "s0" ? std::optional<int64_t>(7) : std::nullopt;
  });
}

TEST(Symbolic, ReadsTheConstructorForm) {
  const std::pair<std::string, int64_t> cases[] = {
      {"$", 7},
      {"Add(Mul(Integer(2), $), Integer(-1))", 13},
      {"Mul(Rational(1, 3), Add($, Integer(2)))", 3},
      {"Pow($, Integer(2))", 49},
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
}

TEST(Symbolic, ASymbolWithoutAValueGivesNothing) {
  EXPECT_EQ(size_at_seven("s0 + 8//u1"), std::nullopt);
  EXPECT_EQ(size_at_seven("Max(Integer(1), Symbol('u1', integer=True))"), std::nullopt);
}

TEST(Symbolic, RefusesWhatItCannotCompute) {
  const std::pair<std::string, const char*> cases[] = {
      {"s0**30", "does not fit"},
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
