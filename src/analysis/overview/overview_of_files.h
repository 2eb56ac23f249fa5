#pragma once

#include <etlens/analysis/compare/compare_files.h>
#include <etlens/analysis/overview/overview.h>

namespace etlens {

/// With its title, its list of files and the program's size.
Overview overview_of_files(const CompareFiles& files, const OverviewOptions& options = {});

}  // namespace etlens
