// A model's overview, with the files that it is of and the doctor's findings. The report and every
// export draw it.
#pragma once

#include <etlens/analysis/annotate/model_overview.h>
#include <etlens/analysis/doctor/doctor.h>
#include <etlens/analysis/inspect/trace_groups.h>
#include <etlens/api/compare_files.h>

namespace etlens {

struct OverviewFile {
  std::string name;  // Without its folder.
  std::string kind;  // "a program (.pte)".
  uint64_t bytes = 0;
};

struct Overview : ModelOverview {
  std::string title;
  std::vector<OverviewFile> files;
  Diagnosis diagnosis;
  std::optional<TraceGroups> groups;  // Of many traces. All the rest is then of their first.
};

/// With all that `overview_of` leaves out: the title, the files, the sizes and the diagnosis.
Overview overview_of_files(const CompareFiles& files, const OverviewOptions& options = {});

}  // namespace etlens
