// A call's values as the files <stem>_0.npy, <stem>_1.npy and so on, in one folder.
#pragma once

#include <string>
#include <vector>

#include <etlens/core/protected_inputs.h>
#include <etlens/core/value.h>

namespace etlens {

/// Up to the highest number that is there. A number that is missing gives None.
std::vector<Value> read_npy_folder(const std::string& folder, std::string_view stem);

/// Every input_<i>.npy and expected_<i>.npy in the folder.
std::vector<std::string> test_case_paths(const std::string& folder);

/// The calls in a folder: itself if it has inputs, and then its folders in the order of their
/// numbers, but for hidden ones. Throws if there is none, or if a call has no inputs.
std::vector<std::string> call_folders(const std::string& folder);

/// Makes the folder if need be, and returns the files' paths. A scalar has no dimensions, and a
/// None no file.
std::vector<std::string> write_npy_folder(const std::string& folder, std::string_view stem,
                                          const std::vector<Value>& values);

/// Removes each <root>/<number>/<stem>_<i>.npy that is not among `kept`, and then the folders that
/// this has emptied. It follows no link to a folder.
void remove_other_npy_files(const std::string& root, std::string_view stem,
                            const ProtectedInputs& kept);

}  // namespace etlens
