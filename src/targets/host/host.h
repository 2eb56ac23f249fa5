// The passes that only the host target has.
#pragma once

#include <etlens/ir/function.h>

namespace etlens::ir {

/// Folds constants, but leaves the widening of a layer's int8 or half-precision weight to
/// `fuse_layers`, which packs that weight as it is stored.
void fold_all_but_narrow_weights(Function& function);

/// Replaces the dozen operators of a decomposed attention with one.
void fuse_attention(Function& function);

/// Gives `where` one number in place of a tensor that is full of it, as in the guard of a softmax.
void shrink_fills(Function& function);

/// Packs the weights of matrix products and convolutions, and folds the bias, residual and
/// activation that follow into them.
void fuse_layers(Function& function);

/// Keeps the results of convolutions channels-last, and makes views of the copies that can be.
void choose_layouts(Function& function);

}  // namespace etlens::ir
