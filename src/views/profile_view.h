// A profile as a person reads it, and as rows for a spreadsheet.
#pragma once

#include <etlens/analysis/inspect/profile.h>
#include <etlens/views/table.h>

namespace etlens {

struct ProfileView {
  ProfileOptions options;
  size_t top = 0;  // How many rows to show before one that sums the rest. Zero shows all.

  size_t rows_shown(const Profile& profile) const;
};

std::string profile_text(const Inspection& inspection, const ProfileView& view,
                         const Terminal& terminal);
Table profile_table(const Inspection& inspection, const ProfileView& view);

}  // namespace etlens
