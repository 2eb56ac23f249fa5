// Each command declares its options, parses them, calls its function in commands/, and prints.
#pragma once

#include <etlens/cli/command_line.h>

namespace etlens::cli {

// programs.cpp
CommandFunction compile, run, generate, bundle, show, operators;
// inspect.cpp
CommandFunction inspect;
// analyses.cpp
CommandFunction compare, verify, plan, size, diff;
// overviews.cpp
CommandFunction doctor, report, view, export_files;

}  // namespace etlens::cli
