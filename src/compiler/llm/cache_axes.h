// Where a cache's dimensions lie in a value that only rearranges and repeats it.
#pragma once

#include <etlens/ir/function.h>

namespace etlens::compiler::llm {

struct Axis {
  enum class Kind { Position, Head, Feature, Repeat };

  Kind kind = Kind::Repeat;
  int64_t size = 1;

  bool operator==(const Axis&) const = default;
};

/// Those of one dimension, from the slowest. None has a size of 1.
using Axes = std::vector<Axis>;

struct CacheView {
  ir::Id cache;  // After its update.
  std::vector<Axes> dims;
  double factor = 1;
};

/// Nothing unless the value is made from an updated cache by reshaping, permuting, expanding,
/// casting and scaling.
std::optional<CacheView> cache_view_of(const ir::Function& function, ir::Id id);

/// The positive number by which the call multiplies its first argument, and nothing if it does
/// anything else. A cast between floats gives 1.
std::optional<double> factor_of(const ir::Function& function, const ir::Op& op);

}  // namespace etlens::compiler::llm
