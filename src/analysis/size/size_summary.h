// The parts of some files, added up in the way that a user asks for.
#pragma once

#include <etlens/analysis/size/sizes.h>

namespace etlens {

struct SizeOptions {
  std::string by = "kind";  // Or "module", "tensor" or "method".
  size_t top = 0;           // If not zero, the smaller rows become one.
  std::string method;       // If given, what belongs to other methods alone becomes one row.
};

struct SizeRow {
  std::string name;  // In parentheses if it is no module, tensor or method.
  uint64_t bytes = 0;
};

struct SizeSummary {
  Sizes sizes;
  std::string by;
  bool has_record = false;
  std::vector<SizeRow> rows;  // The largest first. They too add up to the size of the files.
};

/// Of a program or a bundle, any .ptd files, or both. A record among them gives names.
SizeSummary summarize_sizes(const std::vector<FileSource>& sources, const SizeOptions& options);

}  // namespace etlens
