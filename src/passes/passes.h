// The passes that serve every target. Each rewrites a function in place.
#pragma once

#include <etlens/ir/function.h>

namespace etlens::ir {

struct Pass {
  std::string_view name;
  void (*rewrite)(Function&);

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

/// Folds a batch norm into the weight and the bias of the layer before it.
void fold_batch_norms(Function& function);

/// Gives quantized tensors their scales and zero points, from the calls that convert them.
void infer_quantization(Function& function);

void merge_duplicates(Function& function);
void remove_dead_code(Function& function);

/// Reorders operations so that fewer bytes are alive at once.
void schedule(Function& function);

}  // namespace etlens::ir
