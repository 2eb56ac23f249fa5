// The families of rules for torch.nn, and what they share.
#pragma once

#include <etlens/compiler/decompose/rules.h>
#include <etlens/core/error.h>

namespace etlens::compiler::nn {

using List = Term::List;

void add_activation_rules(Rules& rules);
void add_attention_rules(Rules& rules);
void add_convolution_rules(Rules& rules);
void add_grid_rules(Rules& rules);
void add_linear_rules(Rules& rules);
void add_loss_rules(Rules& rules);
void add_norm_rules(Rules& rules);
void add_padding_rules(Rules& rules);
void add_pooling_rules(Rules& rules);
void add_quantization_rules(Rules& rules);
void add_recurrent_rules(Rules& rules);
void add_resampling_rules(Rules& rules);

/// The sizes before `dim`, and those from it on.
List sizes_before(const Term& x, int64_t dim);
List sizes_from(const Term& x, int64_t dim);

/// `x` with the dimensions before `dim`, or those from it on, reshaped to `sizes`.
Term reshape_before(const Term& x, int64_t dim, const List& sizes);
Term reshape_from(const Term& x, int64_t dim, const List& sizes);

/// `x` with one dimension reshaped to `sizes`.
Term unflatten(const Term& x, int64_t dim, const List& sizes);

/// A layer's setting, such as a stride, which may be given once for all `count` dimensions.
List per_dimension(const Term& setting, int64_t count);

/// The last `count` dimensions of `x`, as a list.
Term last_dims(const Term& x, int64_t count);

/// A vector with one number for each channel, shaped so that it broadcasts over `x`.
Term per_channel(const Term& vector, const Term& x);

/// Either of `weight` and `bias` may be None.
Term scale_and_shift(const Term& x, const Term& weight, const Term& bias);

/// Either of `a` and `b` may be a number, but not both.
Term choose(const Site& at, const Term& condition, const Term& a, const Term& b);

/// float32 for the narrower floating types, as PyTorch computes in.
Term widened(const Term& x);

/// Takes the elements at `positions`, whose dimensions replace `dim`.
Term pick(const Term& x, int64_t dim, const Term& positions);

/// Replaces `dim` with two: the place within a sliding window, and the window.
Term sliding_windows(const Site& at, const Term& x, int64_t dim, const Term& kernel,
                     const Term& stride, const Term& dilation);

/// Adds zeros to one dimension, or crops it where an amount is negative.
Term pad_dimension(const Term& x, int64_t dim, const Term& before, const Term& after);

}  // namespace etlens::compiler::nn
