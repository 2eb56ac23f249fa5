#pragma once

#include <etlens/analysis/overview/overview.h>
#include <etlens/api/compare_files.h>

namespace etlens {

/// With all that `overview_of` leaves out: the title, the files, the sizes and the diagnosis.
Overview overview_of_files(const CompareFiles& files, const OverviewOptions& options = {});

}  // namespace etlens
