// What the runtime needs of something that executes delegate calls.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include <etlens/ops/slot.h>
#include <etlens/ops/workspace.h>
#include <etlens/program/program.h>
#include <etlens/tracer/tracer.h>

namespace etlens {

struct RunOptions;

/// The remedy for a delegate call that cannot be run.
constexpr std::string_view kPassTheRecord =
    "Give `etlens run` its ETRecord too, to compute such a call from the operators that it "
    "replaced";

class LoadedDelegate {
 public:
  virtual ~LoadedDelegate() = default;

  /// How many of a call's arguments are outputs. Knowing it lets more methods be tuned.
  virtual std::optional<size_t> output_count() const { return std::nullopt; }

  /// Once for each of its calls, when the method is loaded. `options` has the mode in effect, and
  /// the method's workspace. The slots have their largest sizes, and no contents yet.
  virtual void prepare(std::span<Slot* const> /*args*/, const RunOptions& /*options*/) {}

  /// `args` holds the inputs and then the outputs. Call `resize` on an output and check that it
  /// `is_writable` before writing it. `tracer` is null unless the run is traced.
  virtual void call(std::span<Slot* const> args, Workspace& workspace, tracer::Tracer* tracer) = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// Throws for a call that cannot work, before anything is loaded.
  virtual void check(const Method& /*method*/, const DelegateCall& /*call*/) const {}

  /// `named_data` has the program's own entries and those of its .ptd files.
  virtual std::unique_ptr<LoadedDelegate> load(const Delegate& delegate,
                                               const NamedData& named_data) = 0;
};

}  // namespace etlens
