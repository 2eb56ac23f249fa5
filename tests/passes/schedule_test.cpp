#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

class Schedule : public testing::Test {
 protected:
  Term large(const std::string& name) { return b.call(name, "expand_copy", {x, ints({100})}); }
  Term small(const std::string& name, const Term& of) { return b.call(name, "max", {of}); }

  std::string order() {
    b.after(schedule);
    std::vector<std::string> names;
    walk(b.function.body(), [&](const Op& op) {
      if (!op.results.empty()) names.push_back(b.function[op.result()].name);
    });
    return join(names, " ");
  }

  IrBuilder b;
  Term x = b.input("x", {1});
};

TEST_F(Schedule, FinishesWithOneLargeValueBeforeMakingTheNext) {
  const Terms made = {large("a"), large("b")};
  b.returns(
      {small("c", b.call("view", "view_copy", {made[0], ints({10, 10})})), small("d", made[1])});
  EXPECT_EQ(order(), "a view c b d");
}

TEST_F(Schedule, KeepsAnOrderThatIsAsGood) {
  const Terms made = {large("a"), large("b")};
  const Term c = small("c", made[0]);
  b.returns({b.call("e", "add.Tensor", {made[1], large("d")}), c});
  EXPECT_EQ(order(), "a b c d e");
}

TEST_F(Schedule, OrdersRegionsAndRunsThemAfterWhatTheyRead) {
  const Term outer = small("outer", x);
  b.returns(b.cond(
      b.input("p", {}, DType::Bool),
      [&] {
        const Terms made = {large("a"), large("b")};
        return Terms{small("c", made[0]), small("d", made[1])};
      },
      [&] {
        return Terms{outer, outer};
      }));
  EXPECT_EQ(order(), "outer chosen a c b d");
}

TEST_F(Schedule, DrawsRandomNumbersInTheSameOrder) {
  const Term a = b.call("a", "rand", {ints({100})}, {DType::Float32});
  const Term c = small("c", b.call("b", "rand", {ints({1000})}, {DType::Float32}));
  b.returns({b.call("d", "add.Tensor", {c, a})});
  EXPECT_EQ(order(), "a b c d");
}

}  // namespace
}  // namespace etlens::ir
