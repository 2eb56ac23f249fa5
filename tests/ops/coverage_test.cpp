#include "ops/cases.h"

namespace etlens {
namespace {

// PyTorch has no results to record for our own fused operators or for the prim ops.
TEST(OperatorTable, HasCasesForEveryOperator) {
  std::vector<std::string> untested;
  for (const auto& entry : OperatorTable::built_in().entries()) {
    const std::string& name = entry.first;
    if (name.starts_with("etlens::") || name.starts_with("executorch_prim::")) continue;
    if (!recorded_operators().contains(name)) untested.push_back(name);
  }
  EXPECT_EQ(join(untested), "");
}

TEST(OperatorTable, CoversUpstreamsRuntime) {
  const File list = fixture("operators/upstream_operators.txt");
  const std::vector<std::string_view> names = split(list.bytes.text(), '\n');
  ASSERT_GT(names.size(), 200);
  std::vector<std::string_view> missing;
  for (const std::string_view name : names) {
    if (!name.empty() && OperatorTable::built_in().find(name) == nullptr) missing.push_back(name);
  }
  EXPECT_EQ(join(missing), "");
}

}  // namespace
}  // namespace etlens
