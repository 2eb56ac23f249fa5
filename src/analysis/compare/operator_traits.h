// What `compare` works out from an operator's traits.
#pragma once

#include <etlens/analysis/compare/values/tracked_value.h>

namespace etlens::comparing {

/// How many terms an accumulating operator adds up for each element of `result`.
int64_t reduction_length(const Derivation& step, std::span<const Value> operands,
                         const Tensor& result);


/// Whether two results of topk, argmax or the like differ only in which of equal elements of
/// `source` they point at.
bool pick_equal_elements(const Step& step, const Tensor& source, const Tensor& a, const Tensor& b);

}  // namespace etlens::comparing
