#pragma once

#include <optional>
#include <string_view>

#include <etlens/analysis/inspect/inspection.h>

namespace etlens {

/// Adds up, over all blocks, the mean time that a run spends in the modules of that name. A name is
/// any run of whole parts of a path, such as "attention" or "layers.0", or the exporter's key. A
/// delegate call that does not time its parts counts in full for each module that it reaches into.
/// Nothing if no traced operator lies in such a module.
std::optional<double> time_in_module(const Inspection& inspection, std::string_view name);

}  // namespace etlens
