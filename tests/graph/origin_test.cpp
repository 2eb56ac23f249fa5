#include <etlens/graph/origin.h>

#include "support/testing.h"

namespace etlens {
namespace {

SourceLine source_among(const std::vector<std::string>& files) {
  Origin origin;
  for (size_t i = 0; i < files.size(); ++i) {
    origin.stack_trace +=
        format("  File \"{}\", line {}, in forward\n    code {}\n", files[i], i, i);
  }
  return origin.source();
}

TEST(Origin, TheSourceIsTheUsersInnermostFrame) {
  const SourceLine source = source_among(
      {"train.py", "net.py", "/env/lib/site-packages/torch/nn/linear.py", "<eval_with_key>.3"});
  EXPECT_EQ(source.location(), "net.py:1");
  EXPECT_EQ(source.text, "code 1");
  EXPECT_EQ(source_among({"a.py", R"(C:\env\site-packages\torch\x.py)"}).location(), "a.py:0");
  EXPECT_EQ(source_among({"a.py", "my-site-packages.py"}).location(), "my-site-packages.py:1");
}

TEST(Origin, AnInstalledModelGivesItsOwnPackageBeforeTorch) {
  EXPECT_EQ(source_among({"/usr/dist-packages/timm/resnet.py", "/usr/dist-packages/torch/conv.py"})
                .location(),
            "timm/resnet.py:0");
  EXPECT_EQ(source_among({}).location(), "");
}

TEST(Origin, ModulesMatchByWholeComponents) {
  EXPECT_TRUE(is_within_module("layer1.conv", "layer1"));
  EXPECT_FALSE(is_within_module("layer10", "layer1"));
  EXPECT_EQ(common_module("a.layer1.x", "a.layer10.x"), "a");
  EXPECT_EQ(common_module("a", "b"), "");
}

}  // namespace
}  // namespace etlens
