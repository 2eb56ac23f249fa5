// A method that is loaded and ready to run.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <etlens/runtime/run_options.h>
#include <etlens/runtime/value_table.h>
#include <etlens/trace/trace.h>

namespace etlens {

namespace compiler {
struct TunedMethod;
}

/// A failure during a call, and the instruction at which it happened.
class InstructionError : public Error {
 public:
  InstructionError(Error error, int32_t instruction)
      : Error(std::move(error)), instruction_(instruction) {}

  int32_t instruction() const { return instruction_; }

 private:
  int32_t instruction_;
};

/// State persists from call to call. One thread at a time may use it.
class Executable {
 public:
  /// `method`, `named_data` and `options` must outlive it.
  Executable(const Method& method, const NamedData& named_data, const RunOptions& options,
             const SharedArenas& shared = {});
  ~Executable();

  /// Calls the method, and returns copies of the outputs that its user sees.
  std::vector<Value> run(std::span<const Value> inputs);
  std::vector<Value> run(std::initializer_list<Value> inputs) { return run(std::span(inputs)); }

  /// The same in parts. Once every operator has run at its largest size, these never allocate.
  void start(std::span<const Value> inputs);
  void finish();

  /// Runs the next instruction of a call that was started. False if the call is over.
  bool step();
  int32_t next_instruction() const { return next_; }

  /// Copies of the outputs of the last call.
  std::vector<Value> outputs() const;

  /// Copies of the inputs that the last call changed. On a device they are its first outputs.
  std::vector<Value> mutated_inputs() const;

  /// Views that hold until the next call starts.
  Value output(size_t index) const;
  size_t output_count() const { return source_.user_outputs().size(); }

  /// Any of the method's values, as it is now. Only the faithful mode computes them all.
  Value value(ValueId id) const;

  /// For a method without state or loops, which may borrow memory between its calls: `arena_bytes`
  /// for all of its tensors, and then perhaps other memory for an input or an output. Null takes
  /// that back.
  uint64_t arena_bytes() const;
  void borrow_arena(std::shared_ptr<std::byte> memory);
  void borrow_for(ValueId id, std::byte* memory);

  /// The mode in effect, which may be more cautious than the one asked for.
  Mode mode() const { return tuned_ ? Mode::Tuned : Mode::Faithful; }
  /// Why the method runs faithfully although the tuned mode was asked for, or nothing.
  const std::string& why_not_tuned() const { return why_not_tuned_; }
  size_t threads() const { return workspace_.threads().size(); }
  const Method& method() const { return source_; }

  /// The first thing that is wrong with the file's memory plan, or nothing.
  const std::string& plan_fault() const { return plan_fault_; }

  const std::map<int32_t, Fate>& fates() const;

 private:
  struct Step;

  void load(const NamedData& named_data, const SharedArenas& shared);
  void tune(const NamedData& named_data, const SharedArenas& shared);
  Step bind_step(const Instruction& instruction);
  void run_instruction();
  void run_step(const Step& step);
  void run_kernel(const Step& step);
  void log_results(int32_t index);
  void end_call();
  std::vector<Value> copies_of(std::span<const ValueId> ids) const;
  [[noreturn]] void fail_at(int32_t index, const Step* step, const Error& error);
  const Method& running() const;

  const Method& source_;
  const RunOptions& options_;
  tracer::Tracer* tracer_;
  std::optional<Workspace> own_workspace_;
  Workspace& workspace_;
  std::string plan_fault_;
  std::string why_not_tuned_;
  std::unique_ptr<compiler::TunedMethod> tuned_;
  std::optional<ValueTable> values_;
  std::vector<std::unique_ptr<LoadedDelegate>> delegates_;
  std::vector<Step> steps_;
  std::vector<size_t> first_step_;          // For each of the source's instructions, and the end.
  std::vector<std::string> kernel_events_;  // For each of its operators; empty for a prim op.
  tracer::Span call_span_;
  int32_t next_ = -1;  // Negative between calls.
  uint64_t steps_taken_ = 0;
};

}  // namespace etlens
