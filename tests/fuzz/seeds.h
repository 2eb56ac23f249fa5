// Inputs from which fuzzing starts, cut from the fixtures. The working folder is the project's
// root.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace etlens::fuzz {

using Seeds = std::vector<std::string>;

/// Parts the files of one input.
constexpr std::string_view kNextFile = "\n=== the next file ===\n";

Seeds files_ending_in(std::string_view suffix);

Seeds zip_seeds();
Seeds pickle_seeds();
Seeds graph_seeds();
Seeds expression_seeds();
Seeds blob_seeds(std::string_view backend);
Seeds closed_blob_seeds();
Seeds table_seeds();

/// A program, its record, its trace and the trace's values.
Seeds build_seeds();

}  // namespace etlens::fuzz
