// Checks a call's outputs against those that were expected.
#pragma once

#include <span>
#include <string>

#include <etlens/core/value.h>

namespace etlens {

/// An element passes if |expected - actual| <= absolute + relative * |actual|.
struct Tolerance {
  double relative = 1e-4;
  double absolute = 1e-5;
};

struct OutputCheck {
  bool passed = true;
  double max_abs_error = 0;
  std::string problem;  // The first output that fails, and its worst element.
};

/// The lists are matched from their ends. What `expected` has before the outputs is held against
/// `mutated_inputs`. A NaN matches only a NaN, an infinity only the same one, and an integer only
/// exactly.
OutputCheck check_outputs(std::span<const Value> expected, std::span<const Value> actual,
                          const Tolerance& tolerance, std::span<const Value> mutated_inputs = {});

}  // namespace etlens
