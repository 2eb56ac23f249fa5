#pragma once

#include <map>
#include <memory>
#include <string>

#include <etlens/ops/operator_table.h>
#include <etlens/runtime/backend.h>

namespace etlens {

enum class Mode {
  /// Rewrites the method first: constants are hoisted, operators fused, layouts chosen and memory
  /// planned anew. A method whose own plan is unsound runs faithfully instead.
  Tuned,
  /// Runs every instruction as written, at the file's offsets, so a bad plan fails as on a device.
  Faithful,
};

struct RunOptions {
  Mode mode = Mode::Tuned;
  Kernels kernels = Kernels::Tuned;  // Plain ones imply the faithful mode.
  size_t threads = 0;                // Zero for one per core.
  uint64_t max_steps = 20'000'000;   // Instructions per call, which ends a runaway loop.

  /// Null for the built-in table. It must outlive what is loaded with it.
  const OperatorTable* operators = nullptr;
  std::map<std::string, std::shared_ptr<Backend>, std::less<>> backends;

  /// Records loading and every call. It logs values if it has a sink, and that makes methods which
  /// are loaded afterwards faithful, since a tuned one skips results.
  tracer::Tracer* tracer = nullptr;

  /// Threads and scratch memory to borrow instead of `threads`. It must outlive what is loaded.
  Workspace* workspace = nullptr;

  const OperatorTable& table() const {
    return operators != nullptr ? *operators : OperatorTable::built_in();
  }
};

}  // namespace etlens
