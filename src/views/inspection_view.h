// What `inspect` prints: the profile, and the events that it sums.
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

/// All blocks and events, and the profile that `view` selects.
std::string inspection_json(const Inspection& inspection, const ProfileView& view);

/// Every event in order, with its values.
std::string events_text(const Inspection& inspection, const Terminal& terminal);

/// The columns that upstream's Inspector saves, and then ours.
Table events_table(const Inspection& inspection);

/// The outputs of each block, and their error against the record's reference outputs.
std::string outputs_text(const Inspection& inspection, const Terminal& terminal);

}  // namespace etlens
