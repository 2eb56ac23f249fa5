// Writes a plan into the IR, with the calls by which PT2E and torchao say the same.
#pragma once

#include <etlens/quantizer/calibrated_model.h>

namespace etlens::quantizer {

/// A quantized clone of the model's draft.
compiler::Draft apply_plan(CalibratedModel& model, const Plan& plan, const Target& target);

}  // namespace etlens::quantizer
