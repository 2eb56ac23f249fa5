// Checks that a method's indices and extents are in range, after which code may index its tables
// freely; and that a .ptd belongs to the program, which only its keys and layouts can tell.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/program/program.h>

namespace etlens {

/// Something wrong with a program.
struct Problem {
  std::string kind;  // One word for scripts, such as "index" or "bounds".
  std::string method;
  std::optional<int32_t> instruction;
  std::string message;
};

std::vector<Problem> structural_problems(const Method& method);

/// Throws for the first structural problem of any method.
void require_well_formed(const Program& program);

constexpr const char* kPassTheWeights = "Pass the .ptd that was exported with it";

/// Throws unless `entry` has the tensor's type, shape and dim order. `holder` names its file.
void require_fitting_entry(const TensorSpec& tensor, const NamedData::Entry& entry,
                           std::string_view holder = "the .ptd");

/// Checks each external tensor of every method in that way, though `weights` may lack some. Also
/// throws if the program has one of the keys already, as either entry could be the one that is
/// meant.
void require_fitting_weights(const Program& program, const NamedData& weights,
                             std::string_view holder = "the .ptd");

}  // namespace etlens
