#pragma once

#include <exception>

#include <etlens/core/text.h>

namespace etlens::commands {

/// What to tell the user of an InternalError, or of any other exception that is not an Error.
inline std::string bug_message(const std::exception& unexpected) {
  return format("an internal check failed ({}). This is a bug in etlens; please report it.",
                unexpected.what());
}

}  // namespace etlens::commands
