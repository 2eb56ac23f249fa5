// A program together with test cases for it.
#pragma once

#include <string>
#include <vector>

#include <etlens/core/file.h>
#include <etlens/core/value.h>

namespace etlens {

struct TestCase {
  std::vector<Value> inputs;
  std::vector<Value> expected_outputs;
};

struct TestSuite {
  std::string method;
  std::vector<TestCase> cases;
};

struct Bundle {
  File program;  // A whole .pte.
  std::vector<TestSuite> suites;
};

}  // namespace etlens
