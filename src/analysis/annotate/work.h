#pragma once

#include <span>
#include <string_view>

#include <etlens/core/dims.h>

namespace etlens {

/// Whether the operator, such as "addmm", is a convolution or a matrix product.
bool is_product(std::string_view base_name);

/// Two for each term of a product, and one for each element of anything else. `operands` has the
/// sizes of its tensors.
double flops_of(std::string_view base_name, std::span<const Dims> operands, const Dims& result);

}  // namespace etlens
