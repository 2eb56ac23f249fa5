#include <gtest/gtest.h>

#include <etlens/core/op_name.h>
#include <etlens/core/text.h>

namespace etlens {
namespace {

std::string parts_of_name(std::string_view text) {
  const OpName name(text);
  return format("{}|{}|{}", name.space, name.base, name.overload);
}

TEST(OpName, ParsesEverySpelling) {
  EXPECT_EQ(parts_of_name("aten::add.out"), "aten|add|out");
  EXPECT_EQ(parts_of_name("aten::copy_"), "aten|copy_|");
  EXPECT_EQ(parts_of_name("aten.add.Tensor"), "aten|add|Tensor");
  EXPECT_EQ(parts_of_name("higher_order.cond"), "higher_order|cond|");
  EXPECT_EQ(parts_of_name("add.out"), "|add|out");
  EXPECT_EQ(parts_of_name("math"), "|math|");
  EXPECT_EQ(parts_of_name(""), "||");
  EXPECT_EQ(OpName("aten::add.out").in_trace, "add.out");
}

TEST(OpName, FillsInAGraphsDefaults) {
  EXPECT_EQ(OpName("sin").in_graph(), "aten.sin.default");
  EXPECT_EQ(OpName("add.Tensor").in_graph(), "aten.add.Tensor");
  EXPECT_EQ(OpName("math.ceil").in_graph(), "math.ceil");
  EXPECT_EQ(OpName("mine.twice.default").in_graph(), "mine.twice.default");
}

TEST(OpName, HasOneStemBeforeAndAfterLowering) {
  EXPECT_EQ(OpName("aten.view_copy.default").stem(), "view");
  EXPECT_EQ(OpName("executorch_prim::et_view.default").stem(), "view");
  EXPECT_EQ(OpName("_to_dim_order_copy.out").stem(), "to");
  EXPECT_EQ(OpName("aten::native_layer_norm.out").stem(), "layer_norm");
  EXPECT_EQ(OpName("aten::copy_").stem(), "copy");
}

TEST(OpName, TellsWhatWorksInPlace) {
  for (const char* name : {"aten.add_.Tensor", "aten::copy_", "aten.__iand__.Tensor"}) {
    EXPECT_TRUE(OpName(name).is_in_place()) << name;
  }
  for (const char* name : {"aten.__and__.Tensor", "aten.__invert__.default", "_operator.and_"}) {
    EXPECT_FALSE(OpName(name).is_in_place()) << name;
  }
}

}  // namespace
}  // namespace etlens
