// The rewrites of the tuned mode, in the order in which they run.
#pragma once

#include <etlens/runtime/tuning/draft.h>

namespace etlens::tuning {

/// Computes, once, what depends only on constants. A view of a weight stays a view of the file.
void hoist_constants(Draft& draft);

/// Drops copies that change nothing, joins reshapes in a row, and turns splits into slices.
void simplify_copies(Draft& draft);

/// Replaces the dozen operators of a decomposed attention with one.
void fuse_attention(Draft& draft);

/// Packs the weights of matrix products and convolutions, and folds the batch norm, bias, residual
/// and activation that follow into them.
void fuse_layers(Draft& draft);

/// Keeps the results of convolutions channels-last, and makes views of the copies that can be.
void choose_layouts(Draft& draft);

/// Writes the draft out as a method with a new memory plan. Shared state stays where it is.
TunedMethod finish(Draft& draft, const SharedArenas& shared);

}  // namespace etlens::tuning
