// Changes that leave an input whole enough to get past its reader's first checks.
#pragma once

#include <random>
#include <span>
#include <string>

namespace etlens::fuzz {

using Random = std::minstd_rand;

/// Overwrites a few bytes, or an aligned number, in place.
void mutate_in_place(std::span<char> input, Random& random);

/// Replaces a string, a number or an item of a list. What was JSON stays JSON.
void mutate_words(std::string& text, Random& random);

}  // namespace etlens::fuzz
