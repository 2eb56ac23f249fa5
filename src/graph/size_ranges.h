#pragma once

#include <etlens/graph/size_expression.h>

namespace etlens {

/// The values that an atom other than a symbol can take, given those of its arguments.
Interval range_of_call(const SizeExpression::Atom& call,
                       const std::function<Interval(const SizeExpression&)>& range_of);

}  // namespace etlens
