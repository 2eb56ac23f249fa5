// What is fuzzed: each reader, together with the code that trusts what it read.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <etlens/core/file.h>
#include <etlens/graph/model.h>

namespace etlens::fuzz {

/// How an input is best changed.
enum class Shape {
  Stream,   // Bytes may come and go.
  Offsets,  // Its parts point at each other, so it keeps its size.
  Words,    // JSON, whose words and numbers are swapped whole.
};

struct Target {
  std::string_view name;
  Shape shape;
  void (*read)(const File& file);
  std::vector<std::string> (*seeds)();  // From tests/fixtures.

  /// False if the input is refused with an Error. Any other exception is a fault, and escapes.
  bool accepts(std::string_view input) const;
};

std::span<const Target> targets();

/// What the `graph` target does with a model, once it is read.
void compile_and_run(Model model);

}  // namespace etlens::fuzz
