// Reshapes that a pass puts around a call, for static and dynamic sizes alike.
#pragma once

#include <etlens/ir/function.h>

namespace etlens::ir {

/// The order of dimensions, each from 0, for any call that permutes them.
std::optional<Dims> permutation_of(const Function& function, const Op& op);

/// The type of a reshape, with these sizes and their bounds.
Type reshaped_type(const Type& type, Shape sizes, const Dims& bounds);

/// Whether a reshape can name the sizes `to`. Each must be static or one of the sizes `from`,
/// unless all others are static and not zero, so that it follows from the number of elements.
bool can_reshape(const Shape& from, const Shape& to);

/// Makes `result` a reshape of `source`. Its dynamic sizes are read from `like`, and `other` stands
/// for the one that `like` may lack.
void insert_reshape(Function& function, Op& before, Id source, Id result, Id like,
                    const Argument& other = -1);

/// The value as a tensor of that type. It looks through earlier reshapes, and so may add nothing.
Id reshape(Function& function, Op& before, Id id, Type type, const Argument& other = -1);

}  // namespace etlens::ir
