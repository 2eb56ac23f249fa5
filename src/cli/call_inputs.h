// A method's inputs, as a command line gives them.
#pragma once

#include <string>
#include <vector>

#include <etlens/program/program.h>

namespace etlens::cli {

/// The one that is named, or else `forward`, or else the only one that does any work.
const Method& choose_method(const Program& program, const std::string& name);

/// Each argument is a .npy file, or a literal such as 3, true or [[1, 2], [3, 4]].
std::vector<Value> inputs_from_arguments(const Method& method,
                                         const std::vector<std::string>& arguments);

/// From input_0.npy, input_1.npy and so on.
std::vector<Value> inputs_from_folder(const Method& method, const std::string& folder);

}  // namespace etlens::cli
