#include <cmath>

#include <etlens/core/json_writer.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/table.h>

#include "support/testing.h"

namespace etlens {
namespace {

TEST(Table, ANarrowTerminalCutsNamesAtTheEndAndPathsAtTheStart) {
  const Table table{{{"ms", Column::Kind::Number}, {"op"}, {"empty"}, {"path", Column::Kind::Path}},
                    {{{"1.25", "aten.convolution.default", "", "encoder.layers.11.dense"}}}};
  EXPECT_EQ(to_text(table, {.width = 30}),
            "  ms  op           path\n"
            "1.25  aten.convo…  …s.11.dense\n");
}

TEST(Table, ASpreadsheetGetsNoFormulas) {
  const Table table{{{"name"}, {"n", Column::Kind::Number}}, {{{"=cmd(\"a,b\")", "-1"}}}};
  EXPECT_EQ(to_delimited(table, ','), "name,n\n\"'=cmd(\"\"a,b\"\")\",-1\n");
}

TEST(PlainText, ControlsAndBrokenBytesBecomeVisible) {
  EXPECT_EQ(printable("a\x1b[2J\xff größe\xc2\x9b"), "a\\x1b[2J\\xff größe\\xc2\\x9b");
  EXPECT_EQ(display_width("模型x"), 5U);
}

TEST(JsonWriter, WritesAsPythonDoes) {
  const auto write = [](JsonWriter& json) {
    json.object([&] {
      json.field("numbers", std::vector<double>{NAN, -INFINITY, 2, 0.5});
      json.key("text").object("raw", "\"\n\t\xff");
    });
  };
  EXPECT_EQ(json_text(JsonStyle::Python, write),
            R"({"numbers": [NaN, -Infinity, 2.0, 0.5], "text": {"raw": "\"\n\u0009)"
            "\xff\"}}");
  EXPECT_EQ(json_text(JsonStyle::Compact, write),
            R"({"numbers":[NaN,-Infinity,2.0,0.5],"text":{"raw":"\"\n\u0009)"
            "\xff\"}}");
}

TEST(JsonWriter, StaysStrict) {
  const std::string text = json_document([](JsonWriter& json) {
    json.field("numbers", std::vector<double>{NAN, -INFINITY, 0.1});
    json.field("text", "\"\n\xff é");
  });
  EXPECT_EQ(text, R"({
  "numbers": ["NaN", "-Infinity", 0.1],
  "text": "\"\u000a\ufffd é"
}
)");
}

}  // namespace
}  // namespace etlens
