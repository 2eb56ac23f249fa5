// Results go to standard output, and everything else to standard error.
#pragma once

#include <string_view>

#include <etlens/views/table.h>

namespace etlens::cli {

/// The width and colour of standard output. COLUMNS and NO_COLOR are honoured.
Terminal output_terminal();

/// Throws if it cannot all be written.
void print(std::string_view text);

void print_note(std::string_view message);
void print_warning(std::string_view message);
void print_error(std::string_view message);

}  // namespace etlens::cli
