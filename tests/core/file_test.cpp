#include <etlens/core/os/files.h>
#include <etlens/core/protected_inputs.h>

#include "support/writing_test.h"

namespace etlens {
namespace {

using Files = WritingTest;

TEST_F(Files, AnOutputReplacesTheOldFileOnlyOnCommit) {
  write_file(path("out"), "old");
  {
    OutputFile abandoned(path("out"));
    abandoned.write("half");
  }
  EXPECT_EQ(open_file(path("out")).bytes.text(), "old");
  write_file(path("out"), "new");
  EXPECT_EQ(open_file(path("out")).bytes.text(), "new");
  EXPECT_TRUE(os::remove_file(path("out")));
  EXPECT_TRUE(has_no_files());
}

TEST_F(Files, AnOutputReplacesAFileThatIsMapped) {
  write_file(path("out"), "old");
  {
    const File old = open_file(path("out"));
    write_file(path("out"), "new");
    EXPECT_EQ(old.bytes.text(), "old");
    EXPECT_EQ(open_file(path("out")).bytes.text(), "new");
  }
  EXPECT_TRUE(os::remove_file(path("out")));
  EXPECT_TRUE(has_no_files());
}

TEST_F(Files, NamesAreUtf8AndBytesPassUnchanged) {
  const std::string content("a\r\n\x1A\n\0b", 7);
  write_file(path("模型 é.bin"), content);
  EXPECT_TRUE(std::filesystem::exists(std::filesystem::path(path("")) / u8"模型 é.bin"));
  EXPECT_EQ(open_file(path("模型 é.bin")).bytes.text(), content);
}

TEST_F(Files, AnInputIsKnownUnderAnotherName) {
  for (const char* name : {"a", "b"}) write_file(path(name), "same");
  std::filesystem::create_hard_link(path("a"), path("link"));
  ProtectedInputs inputs;
  inputs.add(path("a"));
  EXPECT_TRUE(inputs.contains(path("link")));
  EXPECT_FALSE(inputs.contains(path("b")));
}

TEST(ScratchFile, StaysReadableAfterItsPagesAreHandedBack) {
  const std::string content(1 << 18, 'x');
  const Bytes bytes = map_scratch_file([&](OutputFile& file) { file.write(content); });
  release_pages(bytes);
  EXPECT_EQ(bytes.text(), content);
}

TEST(OpenFile, NamesTheFileTheCauseAndTheRemedy) {
  EXPECT_EQ(error_from([] { open_file("nowhere.pte"); }),
            "nowhere.pte: cannot read it: No such file or directory. "
            "Check the path and its permissions.");
  EXPECT_THAT(error_from([] { open_file("tests"); }), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace etlens
