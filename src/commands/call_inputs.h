// The calls of a request: their methods and their inputs.
#pragma once

#include <string>
#include <vector>

#include <etlens/api/compare_files.h>

namespace etlens::commands {

/// Whichever of a request's `inputs` and `call` is given. Throws if both are.
const std::vector<GivenCall>& given_calls(const std::vector<GivenCall>& inputs,
                                          const std::vector<GivenCall>& call);

/// The one that is named, or else `forward`, or else the only one that does any work.
const Method& choose_method(const Program& program, const std::string& name);

/// The call's own, or else the one that `choose_method` gives for `name`.
const Method& method_of(const GivenCall& call, const Program& program, const std::string& name);

/// From the call's folder, if it has one.
std::vector<Value> inputs_of(const GivenCall& call, const Method& method);

/// A string is the path of a .npy file, or a literal such as 3, true or [[1, 2], [3, 4]].
std::vector<Value> inputs_from_arguments(const Method& method, const std::vector<Value>& arguments);

/// NumPy has no bfloat16, so this narrows each float32 tensor that stands for one.
std::vector<Value> with_bfloat16_inputs(std::vector<Value> inputs, const Method& method);

}  // namespace etlens::commands
