// Every event of an inspection, as opposed to the profile that sums them.
#pragma once

#include <etlens/views/profile_view.h>

namespace etlens {

/// All blocks and events, and the profile that `view` selects.
std::string inspection_json(const Inspection& inspection, const ProfileView& view);

/// Every event in order, with its values.
std::string events_text(const Inspection& inspection, const Terminal& terminal);

/// The columns that upstream's Inspector saves, and then ours.
Table events_table(const Inspection& inspection);

/// The outputs of each block, and their error against the record's reference outputs.
std::string outputs_text(const Inspection& inspection, const Terminal& terminal);

}  // namespace etlens
