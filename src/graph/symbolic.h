// Reads the expressions in which an export gives its dynamic sizes and its guards.
#pragma once

#include <functional>
#include <string_view>

#include <etlens/graph/size_expression.h>

namespace etlens {

/// Takes sympy's constructor form, "Mul(Integer(2), Symbol('s0', integer=True))", and Python's,
/// "2*s0". `value_of` gives what a name stands for: a symbol such as "s0", or in a guard a part of
/// an input, such as "L['x'].size()[0]". Throws if the expression is unreadable.
SizeExpression read_size_expression(
    std::string_view text, const std::function<SizeExpression(std::string_view name)>& value_of);

/// A function by the name that such an expression has for it, such as "math.sqrt".
SizeExpression call_size_function(std::string_view name,
                                  const std::vector<SizeExpression>& arguments);

}  // namespace etlens
