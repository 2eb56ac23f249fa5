#pragma once

#include <string>

#include <etlens/analysis/overview/overview_of_files.h>

namespace etlens {

/// One page that needs nothing else: the files in page/, with the overview as their data.
std::string report_html(const Overview& overview);

/// That data, as JSON.
std::string report_data(const Overview& overview);

}  // namespace etlens
