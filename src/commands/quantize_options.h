// What a request to compile asks of the quantizer.
#pragma once

#include <optional>

#include <etlens/commands/commands.h>

namespace etlens::commands {

/// All but the samples. Nothing if the request does not quantize. Throws for an option that makes
/// no sense, or that would have no effect.
std::optional<quantizer::Options> quantize_options_of(const CompileRequest& request);

}  // namespace etlens::commands
