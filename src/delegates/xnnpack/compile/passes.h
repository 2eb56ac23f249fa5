// The passes that only the XNNPACK target has, in the order in which they run.
#pragma once

#include <etlens/core/release.h>
#include <etlens/targets/target.h>

namespace etlens::xnnpack {

/// What decomposition keeps whole for this target. It has no passes.
const Target& kept_operators();

/// Makes each product a `linear`, if one side is a weight, or else a `matmul` at the rank that the
/// model had. Operands that were expanded are left to broadcast.
void canonicalize_products(ir::Function& function);

/// Makes one call of an activation that is spelled out.
void fuse_activations(ir::Function& function, Release oldest);

/// Makes a linear layer of a convolution that cuts an image into patches.
void patches_as_rows(ir::Function& function);

/// Brings quantized layers into the forms that XNNPACK has, and spells out the rest in floats.
void prepare_quantized(ir::Function& function);

/// Gives each node its own copy of the calls that it computes along with its own.
void separate_fused_calls(ir::Function& function);

/// Adds the steps by which NaNs, infinities and zeros give PyTorch's results.
void keep_special_values(ir::Function& function);

/// Spells out the calls that have no node with calls that do.
void legalize(ir::Function& function, Release oldest);

/// Makes the poolings that have a node give NaN where PyTorch's do.
void carry_nans_past_pools(ir::Function& function);

/// Splits the float16 layers that would add up too many terms in one running total.
void shorten_float16_sums(ir::Function& function);

/// Decides what is delegated, and gives each other call the reason.
void partition(ir::Function& function, Release oldest);

/// Fails a call, with the reason, before a node gets an empty tensor that it cannot take.
void guard_empty_tensors(ir::Function& function);

}  // namespace etlens::xnnpack
