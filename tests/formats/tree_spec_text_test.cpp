#include <etlens/formats/tree_spec_text.h>

#include "support/testing.h"

namespace etlens {
namespace {

TEST(TreeSpecText, ReadsTheCompactEncoding) {
  const auto letter = [](size_t leaf) { return std::string(1, static_cast<char>('a' + leaf)); };
  EXPECT_EQ(call_string(parse_tree_spec("T2#2#1(T2#1#1($,L1#1($)),D1#1('k':$))").value(), letter),
            "(a, [b], k=c)");
  EXPECT_EQ(to_string(parse_tree_spec("D2#1#1(3:$,'x':C(Pair)1#1($))").value(), letter),
            "{3: a, 'x': Pair(b)}");
  EXPECT_FALSE(parse_tree_spec("T2#1#1($,"));
}

TEST(TreeSpecText, KeepsAClassAndItsContext) {
  const std::string text =
      R"([1, {"type": "my.Output", "context": "[\"logits\"]", "children_spec": )"
      R"([{"type": null, "context": null, "children_spec": []}]}])";
  EXPECT_EQ(tree_spec_json(parse_tree_spec(text).value()), text);
}

TEST(TreeSpecText, TurnsTheCompactFormIntoJson) {
  const TreeSpec tree =
      parse_tree_spec(tree_spec_json(parse_tree_spec("T2#1#2(L1#1($),D2#1#1('a':$,3:$))").value()))
          .value();
  EXPECT_EQ(to_string(tree, [](size_t leaf) { return std::to_string(leaf); }),
            "([0], {'a': 1, 3: 2})");
}

}  // namespace
}  // namespace etlens
