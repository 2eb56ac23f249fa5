// The calls in which one unit in the last place matters.
#pragma once

#include <unordered_set>

#include <etlens/ir/function.h>

namespace etlens::ir {

/// The calls that compute an index, a condition or a whole number from the inputs alone. A kernel
/// that approximates could change such a result.
std::unordered_set<const Op*> calls_that_must_be_exact(const Function& function);

/// The stock `div` multiplies by the reciprocal of a lone divisor, so that 49 / 49 is below 1.
/// Where that matters, this calls the form with a rounding mode, which divides.
void divide_exactly(Function& function);

}  // namespace etlens::ir
