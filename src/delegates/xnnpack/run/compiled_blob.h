// A blob, compiled for inputs of one shape and loaded on our own executor.
#pragma once

#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/runtime/executable.h>

namespace etlens::xnnpack {

/// A call's argument as the blob takes it: with its dimensions in the order in which they lie.
Tensor as_blob_input(const Tensor& argument, const Dims& dim_order, const BlobValue& value);

/// The reverse, for an argument that is declared with these sizes.
Tensor as_call_output(const Tensor& output, const Dims& dim_order, const Dims& declared_sizes);

class CompiledBlob {
 public:
  /// `inputs` are those that the blob uses. In the faithful mode every layer's value can be had.
  /// `blob` must outlive it.
  CompiledBlob(const Blob& blob, const NamedData& named_data, std::span<const Value> inputs,
               const RunOptions& options);

  bool takes(std::span<const Value> inputs) const;

  void start(std::span<const Value> inputs);

  struct Progress {
    std::optional<size_t> layer;  // That the instruction was a part of.
    bool ends_layer = false;
  };

  /// Runs one instruction. Nothing once the call is over.
  std::optional<Progress> step();

  /// The result of the layer that the last step ended. It lasts until the next step.
  Tensor layer_result() const;

  /// It lasts until the next call.
  Tensor output(size_t index) const { return std::get<Tensor>(executable_->output(index)); }

 private:
  std::vector<Dims> input_sizes_;
  RunOptions options_;
  Program program_;
  std::vector<Progress> progress_;  // By instruction.
  std::optional<Executable> executable_;
  int32_t last_ = 0;
};

}  // namespace etlens::xnnpack
