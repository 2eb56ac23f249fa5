// The calls in which one unit in the last place matters.
#pragma once

#include <unordered_set>

#include <etlens/ir/function.h>

namespace etlens::ir {

/// Whether it is too small for a float16 or a float32 to hold with all its digits, but not zero.
bool is_subnormal(double number, DType dtype);

/// What products give, and all that is computed from that. Its last places vary with the kernel.
std::unordered_set<Id> values_after_products(const Function& function);

/// The calls that are given a number which is subnormal in `dtype`, such as a tiny epsilon, and
/// those that read their results. A kernel that flushes it to zero could make infinities of these.
std::unordered_set<const Op*> calls_on_subnormals(const Function& function, DType dtype);

/// The calls that compute an index, a condition or a whole number from the inputs alone, which a
/// kernel that approximates could change. Also the calls on float32's subnormals.
std::unordered_set<const Op*> calls_that_must_be_exact(const Function& function);

/// The stock `div` multiplies by the reciprocal of a lone divisor, so that 49 / 49 is below 1.
/// Where that matters, this calls the form with a rounding mode, which divides.
void divide_exactly(Function& function);

}  // namespace etlens::ir
