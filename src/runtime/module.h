#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <etlens/runtime/executable.h>

namespace etlens {

/// A program whose methods are loaded when they are first asked for. They share the state
/// that `shared_state_of` finds. Threads may use different methods at once, unless those share
/// state, or the options lend a tracer or a workspace.
class Module {
 public:
  /// `weights` holds the contents of .ptd files. Throws if the program is not well formed.
  explicit Module(Program program, RunOptions options = {},
                  const std::vector<NamedData>& weights = {});

  Executable& method(std::string_view name);

  const Program& program() const { return shared_->program; }

  /// The mode, the threads, and what the tuned mode did to each loaded method, as JSON for the
  /// tracer's `set_extra_json`.
  std::string fates_json() const;

 private:
  struct Shared {
    Program program;
    RunOptions options;
    std::optional<SharedArenas> arenas;  // Made when the first method is loaded.
    std::mutex loading;
  };

  std::unique_ptr<Shared> shared_;  // Methods point into it, so it stays put when a Module moves.
  std::map<std::string, std::unique_ptr<Executable>, std::less<>> methods_;
};

}  // namespace etlens
