// A payload, compiled once and loaded on our own executor.
#pragma once

#include <etlens/delegates/delegate_format.h>
#include <etlens/runtime/executable.h>

namespace etlens {

/// A call's argument as the payload takes it: with its dimensions in the order in which they lie.
Value as_payload_input(const Value& argument, const Dims& dim_order, const PayloadValue& value);
/// The reverse, for an argument that is declared with this dtype and these sizes.
Tensor as_call_output(const Tensor& given, const Dims& dim_order, DType declared_dtype,
                      const Dims& declared_sizes);

/// The tensors that one input of a payload must take.
struct InputShapes {
  Dims sizes;
  bool is_dynamic = false;        // Then any size may be smaller.
  std::optional<int64_t> number;  // If it is no tensor.

  bool operator==(const InputShapes&) const = default;
};

std::vector<InputShapes> shapes_of(std::span<const Value> inputs);

class CompiledPayload {
 public:
  /// `inputs` has an entry for each that the payload uses. In the faithful mode every layer's value
  /// can be had. `payload` must outlive it.
  CompiledPayload(const Payload& payload, const NamedData& named_data,
                  std::span<const InputShapes> inputs, const RunOptions& options);

  void start(std::span<const Value> inputs);

  /// Starts a call in `arena_bytes` of borrowed memory. Where it can, it reads the inputs where
  /// they lie, and writes straight to `outputs`.
  void start_in(std::shared_ptr<std::byte> arena, std::span<const Value> inputs,
                std::span<Slot* const> outputs);
  uint64_t arena_bytes() const { return executable_->arena_bytes(); }
  void borrow_arena(std::shared_ptr<std::byte> arena) {
    executable_->borrow_arena(std::move(arena));
  }

  struct Progress {
    std::optional<size_t> layer;  // That the instruction was a part of.
    bool ends_layer = false;
  };

  /// Runs one instruction. Nothing once the call is over.
  std::optional<Progress> step();

  /// The result of the layer that the last step ended. It lasts until the next step.
  Tensor layer_result() const;

  /// It lasts until the next call.
  Value output(size_t index) const { return executable_->output(index); }

 private:
  RunOptions options_;
  Program program_;
  std::vector<Progress> progress_;  // By instruction.
  std::optional<Executable> executable_;
  int32_t last_ = 0;
};

}  // namespace etlens
