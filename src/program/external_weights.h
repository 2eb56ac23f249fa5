// Whether a .ptd belongs to a program. Only its keys and the layouts of its tensors can tell.
#pragma once

#include <etlens/program/program.h>

namespace etlens {

constexpr const char* kPassTheWeights = "Pass the .ptd that was exported with it";

/// Throws unless `entry` has the tensor's type, shape and dim order. `holder` names its file.
void require_fitting_entry(const TensorSpec& tensor, const NamedData::Entry& entry,
                           std::string_view holder = "the .ptd");

/// That for every method's external tensors, of which `weights` may lack some. Also throws if the
/// program has one of the keys already, as either entry could be the one that is meant.
void require_fitting_weights(const Program& program, const NamedData& weights,
                             std::string_view holder = "the .ptd");

}  // namespace etlens
