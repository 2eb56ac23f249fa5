#pragma once

#include <filesystem>

#include <etlens/core/os/processes.h>

#include "support/testing.h"

namespace etlens {

/// A test that writes files, in a folder that is removed afterwards.
class WritingTest : public ::testing::Test {
 protected:
  WritingTest() { std::filesystem::create_directories(folder_); }
  ~WritingTest() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return (folder_ / name).string(); }
  bool has_no_files() const { return std::filesystem::is_empty(folder_); }

 private:
  const std::filesystem::path folder_ =
      ::testing::TempDir() + format("etlens-out-{}", os::process_id());
};

}  // namespace etlens
