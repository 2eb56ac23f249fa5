// The passes that serve every target. Each rewrites a function in place.
#pragma once

#include <etlens/core/release.h>
#include <etlens/ir/function.h>

namespace etlens::ir {

struct Pass {
  std::string_view name;
  std::function<void(Function&)> rewrite;
  bool is_required = false;  // It runs even when optimizations are off.

  /// Builds without NDEBUG, such as those with sanitizers, then verify the function.
  void run(Function& function) const;
};

/// Drops copies and casts that change nothing, joins reshapes and permutes in a row, and turns
/// splits into slices.
void simplify(Function& function);

/// Computes now what depends only on constants. A view of a weight stays a view of its file.
void fold_constants(Function& function);

/// As `fold_constants`, but leaves what would make the program's file much larger.
void fold_small_constants(Function& function);

/// Makes a constant of a value that depends only on constants, whatever its size. Returns false if
/// that cannot be done.
bool fold_value(Function& function, Id id);

/// Folds a batch norm into the weight and the bias of the layer before it.
void fold_batch_norms(Function& function);

/// Folds constant factors and addends into the linear layer or the convolution that comes before
/// them, or else into the linear layers that come after.
void fold_scales(Function& function);
void fold_scales_backward(Function& function);

/// If the function multiplies matrices in the 16-bit type `narrow`, it computes in float32 instead.
/// Inputs, outputs, state and lookup tables keep their type.
void widen_to_float32(Function& function, DType narrow);
inline void widen_bfloat16(Function& function) { widen_to_float32(function, DType::BFloat16); }

/// Whether it is an input, or its sizes depend on data. Two such sizes with one expression may
/// still differ, until a guard has compared them.
bool is_source_of_its_sizes(const Function& function, Id tensor);

/// Reads each dynamic size from the first tensor that has it. A later tensor is then free to be
/// fused away.
void read_sizes_at_source(Function& function);

/// Gives quantized tensors their scales and zero points, from the calls that convert them.
void infer_quantization(Function& function);

void merge_duplicates(Function& function);
void remove_dead_code(Function& function);

/// Reorders operations so that fewer bytes are alive at once.
void schedule(Function& function);

/// Replaces the kernels that came after `release` with older ones. Throws if one has no such form.
void spell_for_release(Function& function, Release release);

}  // namespace etlens::ir
