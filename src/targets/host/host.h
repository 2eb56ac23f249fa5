// The passes that only the host target has.
#pragma once

#include <etlens/ir/function.h>

namespace etlens::ir {

/// Replaces the dozen operators of a decomposed attention with one.
void fuse_attention(Function& function);

/// Packs the weights of matrix products and convolutions, and folds the bias, residual and
/// activation that follow into them.
void fuse_layers(Function& function);

/// Keeps the results of convolutions channels-last, and makes views of the copies that can be.
void choose_layouts(Function& function);

}  // namespace etlens::ir
