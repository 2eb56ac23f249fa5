#pragma once

#include <etlens/api/input_files.h>

namespace etlens::commands {

/// Takes what a command has to say beside its result.
struct Messages {
  Warn note = [](std::string_view) {};
  Warn warn = [](std::string_view) {};
};

}  // namespace etlens::commands
