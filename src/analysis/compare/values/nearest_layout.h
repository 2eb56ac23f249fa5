// A delegate may keep a value with its dimensions in any order, and with more or fewer of size one.
// Where sizes are equal, only the elements can tell that order.
#pragma once

#include <optional>

#include <etlens/core/tensor.h>

namespace etlens::comparing {

Dims without_ones(const Dims& sizes);

/// The permutations of `sizes` that give `wanted`, which has no ones. Ones stay in their places.
std::vector<Dims> orders_giving(const Dims& sizes, const Dims& wanted);

/// The permutation of `stored` that comes nearest to `wanted`, among those that give its sizes but
/// for ones. Nothing if there is none. The plain order wins a tie.
std::optional<Dims> nearest_order(const Tensor& stored, const Tensor& wanted);

}  // namespace etlens::comparing
