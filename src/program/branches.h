// The control flow that a method's jumps stand for.
#pragma once

#include <vector>

#include <etlens/program/program.h>

namespace etlens {

/// For each instruction, whether it is a jump whose condition is a false that nothing changes.
std::vector<bool> unconditional_jumps(const Method& method);

/// A cond: instructions from `first` up to `middle` run, or else those from `middle` up to `end`.
struct Conditional {
  int32_t first = 0;
  int32_t middle = 0;
  int32_t end = 0;
};

/// Outer ones come before those inside them. The method must be well formed.
std::vector<Conditional> conditionals_of(const Method& method);

}  // namespace etlens
