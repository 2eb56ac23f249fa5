#include <map>
#include <set>

#include <etlens/analysis/inspect/costs.h>
#include <etlens/analysis/inspect/profile.h>

namespace etlens {
namespace {

const InspectedEvent* event_named(const InspectedBlock& block, std::string_view name) {
  for (const InspectedEvent& event : block.events) {
    if (event.merged.name == name && !event.merged.durations.empty()) return &event;
  }
  return nullptr;
}

template <class Visit>
void for_each_row(Profile& profile, Visit visit) {
  std::ranges::for_each(profile.rows, visit);
  std::ranges::for_each(profile.reported, visit);
  if (profile.unexplained) visit(*profile.unexplained);
}

// Collects the blocks of one method.
class ProfileBuilder {
 public:
  ProfileBuilder(const InspectedBlock& first, const ProfileOptions& options)
      : first_(&first), options_(&options), first_names_(instruction_names(first)) {}

  // With no method known, blocks belong together if they differ only in the branches taken.
  bool takes(const InspectedBlock& block) const {
    if (block.name != first_->name || block.method != first_->method ||
        block.shapes != first_->shapes || block.is_truncated != first_->is_truncated ||
        is_timed(block) != is_timed(*first_)) {
      return false;
    }
    if (!block.method.empty()) return true;
    const auto names = instruction_names(block);
    if (event_named(block, event_names::kJump) == nullptr) return names == first_names_;
    return event_named(*first_, event_names::kJump) != nullptr &&
           std::ranges::all_of(names, [&](const auto& entry) {
             const auto other = first_names_.find(entry.first);
             return other == first_names_.end() || other->second == entry.second;
           });
  }

  void add(const InspectedBlock& block, const std::vector<Cost>& costs) {
    const size_t first_call = totals_.size();
    totals_.resize(first_call + block.runs.size());
    explained_.resize(totals_.size());
    has_jumps_ |= event_named(block, event_names::kJump) != nullptr;
    for (const Cost& cost : costs) {
      add_times(explained_, first_call, cost.times);
      if (is_wanted(*cost.place)) add_cost(cost, options_->by, first_call);
    }
    for (const InspectedEvent& event : block.events) {
      if (event.merged.is_reported() && is_wanted(event.attribution)) {
        add_cost({&event, &event.attribution, event.merged.run_totals}, GroupBy::Event, first_call);
      }
    }
    if (const InspectedEvent* execute = event_named(block, event_names::kExecute)) {
      add_times(totals_, first_call, execute->merged.run_totals);
    } else {
      totals_ = explained_;
    }
  }

  Profile finish() {
    Profile profile{.name = first_->method.empty() ? first_->name : first_->method,
                    .shapes = first_->shapes,
                    .calls = totals_.size(),
                    .first_call = totals_.front(),
                    .samples = totals_,
                    .is_unfinished = first_->is_unfinished,
                    .has_jumps = has_jumps_};
    if (first_->is_truncated) profile.name += " (events lost)";
    for (Group& group : groups_) {
      group.row.events = group.members.size();
      group.row.count /= static_cast<double>(profile.calls);
      group.row.samples.resize(profile.calls);
      (group.is_reported ? profile.reported : profile.rows).push_back(std::move(group.row));
    }
    if (is_timed(*first_) && !options_->module) {
      for (size_t call = 0; call < totals_.size(); ++call) totals_[call] -= explained_[call];
      profile.unexplained = {
          .name = std::string(kUnexplained), .events = 0, .samples = std::move(totals_)};
    }
    return profile;
  }

 private:
  using EventKey = std::pair<int32_t, std::string>;

  struct Group {
    ProfileRow row;
    std::set<EventKey> members;
    bool is_reported = false;
  };

  bool is_wanted(const Attribution& place) const {
    return !options_->module ||
           (place.module && is_within_module(*place.module, *options_->module));
  }

  static bool is_timed(const InspectedBlock& block) {
    return event_named(block, event_names::kExecute) != nullptr;
  }

  static std::map<int32_t, std::string_view> instruction_names(const InspectedBlock& block) {
    std::map<int32_t, std::string_view> names;
    for (const InspectedEvent& event : block.events) {
      const Site& site = event.merged.site;
      if (site.in_instruction()) names.emplace(site.instruction, event.merged.name);
    }
    return names;
  }

  void add_cost(const Cost& cost, GroupBy by, size_t first_call) {
    const MergedEvent& event = cost.event->merged;
    const bool is_single = by == GroupBy::Event;
    const std::string label = group_label(cost, by);
    const EventKey member{event.site.instruction, event.name};
    const auto [entry, is_new] =
        positions_.try_emplace(is_single ? member : EventKey{0, label}, groups_.size());
    if (is_new) {
      ProfileRow& row = groups_.emplace_back().row;
      groups_.back().is_reported = event.is_reported();
      row.name = label;
      row.own_unit = event.own_unit;
      if (is_single) {
        if (event.site.in_instruction()) row.instruction = event.site.instruction;
        row.module = cost.place->module;
        row.source = cost.place->source.location();
      }
    }
    Group& group = groups_[entry->second];
    group.members.insert(member);
    group.row.count += static_cast<double>(event.durations.size());
    add_times(group.row.samples, first_call, cost.times);
  }

  const InspectedBlock* first_;
  const ProfileOptions* options_;
  std::map<int32_t, std::string_view> first_names_;
  std::vector<Group> groups_;
  std::map<EventKey, size_t> positions_;
  Times totals_;
  Times explained_;
  bool has_jumps_ = false;
};

}  // namespace

std::vector<Profile> sample_profiles(const Inspection& inspection, const ProfileOptions& options) {
  std::vector<ProfileBuilder> builders;
  for (const InspectedBlock& block : inspection.blocks) {
    const std::vector<Cost> costs = costs_of(block);
    if (costs.empty() && event_named(block, event_names::kExecute) == nullptr) continue;
    auto builder = std::ranges::find_if(
        builders, [&](const ProfileBuilder& other) { return other.takes(block); });
    if (builder == builders.end()) builder = builders.emplace(builders.end(), block, options);
    builder->add(block, costs);
  }
  std::vector<Profile> profiles;
  profiles.reserve(builders.size());
  for (ProfileBuilder& builder : builders) profiles.push_back(builder.finish());
  return profiles;
}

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
  std::vector<Profile> profiles = sample_profiles(inspection, options);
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
