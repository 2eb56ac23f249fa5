// Where the time of a call goes, with no time counted twice.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/inspect/inspection.h>

namespace etlens {

struct ProfileRow {
  std::string name;                    // The operator, or the group.
  std::optional<int32_t> instruction;  // This and the next two only in rows of single events.
  std::optional<std::string> module;
  std::string source;
  size_t events = 1;            // How many the row sums.
  double count = 0;             // How often they happen in a call, on average.
  Distribution time;            // Per call of the method.
  double share = 0;             // Of the call's mean time.
  std::string_view own_unit;    // As MergedEvent's.
  std::vector<double> samples;  // One per call. Only a ProfileSampler gives them.
  std::string kind;  // Its name without what varies between builds, such as an event's number.
  size_t layer = 0;  // Of many traces: the same number in each group's profile.
};

constexpr std::string_view kUnexplained = "(unexplained)";

/// The calls of one method on one set of shapes. Those that took different branches are together.
struct Profile {
  std::string name;
  std::string shapes;  // As InspectedBlock's.
  size_t calls = 0;
  Distribution total;  // Of Method::execute; without that event, of the rows' sum.
  double first_call = 0;
  std::vector<ProfileRow> rows;           // The costliest first.
  std::optional<ProfileRow> unexplained;  // The part of the total that lies in no row.
  std::vector<ProfileRow> reported;  // What backends report in named units. It is part of no sum.
  std::vector<double> samples;       // Of the total, likewise.
  bool is_unfinished = false;        // As InspectedBlock's.
  bool has_jumps = false;            // So other calls may run other instructions.
};

template <class Visit>
void for_each_row(Profile& profile, Visit visit) {
  for (ProfileRow& row : profile.rows) visit(row);
  for (ProfileRow& row : profile.reported) visit(row);
  if (profile.unexplained) visit(*profile.unexplained);
}

enum class GroupBy { Event, Op, Module, Backend, Line };

struct ProfileOptions {
  GroupBy by = GroupBy::Event;
  std::optional<std::string> module;  // Keeps only what lies in this module.
};

std::vector<Profile> profiles_of(const Inspection& inspection, const ProfileOptions& options = {});

/// Gives each row its share of the total, and puts the costliest first.
void rank_rows(Profile& profile);

/// The mean time of loading a method, if the trace has one.
std::optional<double> load_time_of(const Inspection& inspection);

}  // namespace etlens
