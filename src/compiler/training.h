// What upstream's TrainingModule expects of a program whose export has a backward pass.
#pragma once

#include <etlens/compiler/compile.h>

namespace etlens::compiler {

/// Adds each parameter that has a gradient to the outputs, which also makes it state.
void return_trained_parameters(Model& model);

/// The methods that tell where the gradients and the parameters start among the outputs, and what
/// they are called. None for a model without gradients.
std::vector<ConstantMethods::value_type> training_metadata(const Model& model);

}  // namespace etlens::compiler
