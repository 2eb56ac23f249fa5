#include <filesystem>

#include "support/testing.h"

namespace etlens {
namespace {

TEST(OutputFile, ReplacesTheOldFileOnlyOnCommit) {
  const std::filesystem::path folder = ::testing::TempDir() + format("etlens-{}", getpid());
  std::filesystem::create_directories(folder);
  const std::string path = folder / "out";
  write_file(path, "old");
  {
    OutputFile abandoned(path);
    abandoned.write("half");
  }
  EXPECT_EQ(open_file(path).bytes.text(), "old");
  write_file(path, "new");
  EXPECT_EQ(open_file(path).bytes.text(), "new");
  EXPECT_EQ(std::filesystem::remove_all(folder), 2U);
}

TEST(OpenFile, NamesTheFileTheCauseAndTheRemedy) {
  EXPECT_EQ(error_from([] { open_file("nowhere.pte"); }),
            "nowhere.pte: cannot read it: No such file or directory. "
            "Check the path and its permissions.");
}

}  // namespace
}  // namespace etlens
