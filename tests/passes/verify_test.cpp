#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

// What the verifier says of `y = abs(neg(x))` after a faulty pass.
std::string complaint_after(const std::function<void(Function&, Op& neg, Op& abs)>& spoil) {
  IrBuilder b;
  b.returns({b.call("y", "abs", {b.call("a", "neg", {b.input("x", {2})})})});
  spoil(b.function, b.first_op(), *std::next(b.first_op().position));
  try {
    verify(b.function, "spoil");
  } catch (const InternalError& error) {
    return error.what();
  }
  return "nothing";
}

TEST(Verify, NamesThePassAndTheOperation) {
  EXPECT_THAT(complaint_after([](Function& f, Op& neg, Op& abs) {
                f.body().ops.splice(neg.position, f.body().ops, abs.position);
              }),
              testing::AllOf(HasSubstr("after spoil"), HasSubstr("used where it is not defined"),
                             HasSubstr("y: f32[2] = aten::abs.out(a)")));
}

TEST(Verify, FindsEachKindOfFault) {
  EXPECT_EQ(complaint_after([](Function&, Op&, Op&) {}), "nothing");
  EXPECT_THAT(complaint_after([](Function&, Op& neg, Op& abs) { abs.arguments = neg.arguments; }),
              HasSubstr("use list"));
  EXPECT_THAT(complaint_after([](Function&, Op& neg, Op&) { neg.arguments.emplace_back(1); }),
              HasSubstr("an argument for each parameter"));
  EXPECT_THAT(complaint_after([](Function& f, Op& neg, Op& abs) {
                f.insert(abs, "aten::sin.out", neg.arguments, neg.results);
              }),
              HasSubstr("another producer"));
  EXPECT_THAT(complaint_after([](Function& f, Op& neg, Op&) { f[neg.result()].type.bounds = {3}; }),
              HasSubstr("its own bound"));
  EXPECT_THAT(complaint_after([](Function& f, Op&, Op&) { f.body().ops.pop_back(); }),
              HasSubstr("a yield must end"));
}

}  // namespace
}  // namespace etlens::ir
