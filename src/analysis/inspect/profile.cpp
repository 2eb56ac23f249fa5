#include <etlens/analysis/inspect/costs.h>
#include <etlens/analysis/inspect/profile.h>
#include <etlens/analysis/inspect/profile_sampler.h>

namespace etlens {

void rank_rows(Profile& profile) {
  for_each_row(profile, [&](ProfileRow& row) {
    row.share = profile.total.avg > 0 ? row.time.avg / profile.total.avg : 0;
  });
  std::ranges::stable_sort(profile.reported, [](const ProfileRow& a, const ProfileRow& b) {
    return std::tie(a.own_unit, b.time.avg) < std::tie(b.own_unit, a.time.avg);
  });
  std::ranges::stable_sort(profile.rows, std::greater(),
                           [](const ProfileRow& row) { return row.time.avg; });
}

std::vector<Profile> profiles_of(const Inspection& inspection, const ProfileOptions& options) {
  std::vector<Profile> profiles = std::move(ProfileSampler(inspection, options).profiles());
  for (Profile& profile : profiles) {
    profile.total = distribution_of(std::move(profile.samples));
    for_each_row(profile,
                 [](ProfileRow& row) { row.time = distribution_of(std::move(row.samples)); });
    rank_rows(profile);
  }
  return profiles;
}

std::optional<double> load_time_of(const Inspection& inspection) {
  Times times;
  for (const InspectedBlock& block : inspection.blocks) {
    if (const InspectedEvent* load = event_named(block, event_names::kLoadMethod)) {
      times.insert(times.end(), load->merged.durations.begin(), load->merged.durations.end());
    }
  }
  return times.empty() ? std::nullopt : std::optional(distribution_of(times).avg);
}

}  // namespace etlens
