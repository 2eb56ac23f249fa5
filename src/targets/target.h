#pragma once

#include <span>

#include <etlens/passes/passes.h>
#include <etlens/targets/targets.h>

namespace etlens {

struct Target {
  /// The operators, by their names in a program, that decomposition leaves whole although it could
  /// take them apart.
  std::vector<std::string_view> kept;

  /// The optimizations, in order.
  std::vector<ir::Pass> passes;

  /// Throws for a function that the target's runtime would reject or get wrong. Null if there are
  /// none such.
  void (*check)(const ir::Function&) = nullptr;
};

/// What our executor does to any method when it loads it in the tuned mode. These passes choose
/// views and layouts that a file cannot hold, so they are not among the target's own.
std::span<const ir::Pass> host_load_passes();

}  // namespace etlens
