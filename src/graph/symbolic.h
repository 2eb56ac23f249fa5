// The expressions in which a graph gives its dynamic sizes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace etlens {

/// Takes sympy's constructor form, "Mul(Integer(2), Symbol('s0', integer=True))", and the infix
/// one, "2*s0". Nothing if `value_of` has no value for one of its symbols. Throws if it is
/// unreadable.
std::optional<int64_t> evaluate_size(
    std::string_view expression,
    const std::function<std::optional<int64_t>(std::string_view symbol)>& value_of);

}  // namespace etlens
