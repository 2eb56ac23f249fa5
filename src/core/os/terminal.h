// The standard streams, and the terminal that they may lead to.
#pragma once

#include <cstdio>
#include <optional>

namespace etlens::os {

/// For a program's start. After this the streams pass bytes unchanged, and a terminal reads them as
/// UTF-8 with ANSI escapes.
void prepare_standard_streams();

bool is_terminal(std::FILE* stream);

/// In columns.
std::optional<size_t> terminal_width(std::FILE* stream);

/// Whether the terminal now belongs to another job.
bool is_in_background(std::FILE* stream);

}  // namespace etlens::os
