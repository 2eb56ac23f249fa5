// Evens out the channels of the layers' inputs, so that a few large ones do not set the range for
// all. The weights take up the difference, and the model computes what it did.
#pragma once

#include <etlens/quantizer/float_model.h>

namespace etlens::quantizer {

/// `plan` has the schemes to prepare for. Afterwards `layers` is out of date.
void equalize(compiler::Draft& draft, std::span<const Layer> layers, const Plan& plan,
              std::span<const SampleCall> samples, Evaluator& evaluator);

}  // namespace etlens::quantizer
