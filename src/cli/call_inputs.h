// A method's inputs, as a command line gives them.
#pragma once

#include <string>
#include <vector>

#include <etlens/api/input_files.h>

namespace etlens::cli {

/// The one that is named, or else `forward`, or else the only one that does any work.
const Method& choose_method(const Program& program, const std::string& name);

struct FolderCall {
  const Method* method = nullptr;
  std::string folder;  // Empty for a method that takes no inputs.
};

/// From either `folders`, for the method that `choose_method` gives, or `calls`, each METHOD=DIR.
std::vector<FolderCall> folder_calls(const Program& program, const std::string& method,
                                     const std::vector<std::string>& folders,
                                     const std::vector<std::string>& calls);

/// Adds the files that the calls read.
void protect_inputs_of(const std::vector<FolderCall>& calls, InputFiles& files);

/// Each argument is a .npy file, or a literal such as 3, true or [[1, 2], [3, 4]].
std::vector<Value> inputs_from_arguments(const Method& method,
                                         const std::vector<std::string>& arguments);

/// From input_0.npy, input_1.npy and so on.
std::vector<Value> inputs_from_folder(const Method& method, const std::string& folder);

}  // namespace etlens::cli
