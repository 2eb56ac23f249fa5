#pragma once

#include <cstdint>

namespace etlens {

/// Restarts the numbers that rand, randn and dropout draw on this thread. Each thread starts from
/// the seed 0, so a run repeats exactly. The numbers are not those that PyTorch draws.
void seed_random_operators(uint64_t seed);

}  // namespace etlens
