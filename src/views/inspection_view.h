// What `inspect` prints: the profile, and the events that it sums.
#pragma once

#include <etlens/analysis/inspect/profile.h>
#include <etlens/core/json_writer.h>
#include <etlens/views/table.h>

namespace etlens {

struct ProfileView {
  ProfileOptions options;
  size_t top = 0;  // How many rows to show before one that sums the rest. Zero shows all.

  size_t rows_shown(const Profile& profile) const;
  std::string row_title() const;  // "operator", or what else a row is.
  Column::Kind row_kind() const;
};

std::string profile_text(const Inspection& inspection, const ProfileView& view,
                         const Terminal& terminal);
Table profile_table(const Inspection& inspection, const ProfileView& view);

/// The parts of that table, and a profile as in the JSON.
std::vector<Column> profile_columns();
std::vector<Row> profile_rows(const Profile& profile, TimeUnit unit, const ProfileView& view);
void write_profile_fields(JsonWriter& json, const Profile& profile, const ProfileView& view);

/// Which runtime and device made a trace, or that it does not say.
std::string maker_text(const Labels& labels, const Terminal& terminal);
void write_maker_fields(JsonWriter& json, const Labels& labels);

/// All blocks and events, and the profile that `view` selects.
std::string inspection_json(const Inspection& inspection, const ProfileView& view);

/// Every event in order, with its values.
std::string events_text(const Inspection& inspection, const Terminal& terminal);

/// The columns that upstream's Inspector saves, and then ours.
Table events_table(const Inspection& inspection);

/// The outputs of each block, and their error against the record's reference outputs.
std::string outputs_text(const Inspection& inspection, const Terminal& terminal);

}  // namespace etlens
