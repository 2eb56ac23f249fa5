#include <map>
#include <set>

#include <etlens/analysis/inspect/profile_sampler.h>

namespace etlens {

// Collects the blocks of one method, and makes the rows of its profile.
class ProfileSampler::RowMaker {
 public:
  RowMaker(const InspectedBlock& first, const ProfileOptions& options)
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

  void add(SampledBlock& sampled, const std::vector<Cost>& costs) {
    const InspectedBlock& block = *sampled.block;
    sampled.first_call = std::exchange(profile_.calls, profile_.calls + block.runs.size());
    profile_.has_jumps |= event_named(block, event_names::kJump) != nullptr;
    for (const Cost& cost : costs)
      sampled.costs.push_back(place(cost, options_->by, profile_.rows));
    for (const InspectedEvent& event : block.events) {
      if (!event.merged.is_reported()) continue;
      sampled.reported.push_back(
          place({&event, &event.attribution}, GroupBy::Event, profile_.reported));
    }
  }

  Profile finish() && {
    profile_.name = first_->method.empty() ? first_->name : first_->method;
    if (first_->is_truncated) profile_.name += " (events lost)";
    profile_.shapes = first_->shapes;
    profile_.is_unfinished = first_->is_unfinished;
    if (is_timed(*first_) && !options_->module)
      profile_.unexplained = {.name = std::string(kUnexplained), .events = 0};
    profile_.samples.resize(profile_.calls);
    for_each_row(profile_, [&](ProfileRow& row) {
      row.count /= static_cast<double>(profile_.calls);
      row.samples.resize(profile_.calls);
    });
    return std::move(profile_);
  }

 private:
  using EventKey = std::pair<int32_t, std::string>;

  struct KnownRow {
    size_t position = 0;
    std::set<EventKey> members;
  };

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

  CostRow place(const Cost& cost, GroupBy by, std::vector<ProfileRow>& rows) {
    const std::optional<std::string>& module = cost.place->module;
    if (options_->module && !(module && is_within_module(*module, *options_->module)))
      return {cost.event, cost.is_rest_of_call};
    const MergedEvent& event = cost.event->merged;
    const bool is_single = by == GroupBy::Event;
    const std::string label = group_label(cost, by);
    const EventKey member{event.site.instruction, event.name};
    const auto [entry, is_new] = known_.try_emplace(
        {event.is_reported(), is_single ? member : EventKey{0, label}}, KnownRow{rows.size()});
    if (is_new) rows.push_back({.name = label, .own_unit = event.own_unit, .kind = label});
    ProfileRow& row = rows[entry->second.position];
    if (is_new && is_single) {
      if (event.site.in_instruction()) row.instruction = event.site.instruction;
      // A reported figure is told by its name, and the rest of a stage is not the stage.
      if (!event.is_reported() && !cost.is_rest_of_call) row.kind = group_label(cost, GroupBy::Op);
      row.module = module;
      row.source = cost.place->source.location();
    }
    entry->second.members.insert(member);
    row.events = entry->second.members.size();
    row.count += static_cast<double>(event.durations.size());
    return {cost.event, cost.is_rest_of_call, entry->second.position};
  }

  const InspectedBlock* first_;
  const ProfileOptions* options_;
  std::map<int32_t, std::string_view> first_names_;
  std::map<std::pair<bool, EventKey>, KnownRow> known_;  // Those that are reported come last.
  Profile profile_;
};

ProfileSampler::ProfileSampler(const Inspection& inspection, const ProfileOptions& options) {
  std::vector<RowMaker> makers;
  std::vector<std::vector<Cost>> costs_by_block;
  for (const InspectedBlock& block : inspection.blocks) {
    std::vector<Cost> costs = costs_of(block);
    const InspectedEvent* execute = event_named(block, event_names::kExecute);
    if (costs.empty() && execute == nullptr) continue;
    const size_t profile =
        std::ranges::find_if(makers, [&](const RowMaker& maker) { return maker.takes(block); }) -
        makers.begin();
    if (profile == makers.size()) makers.emplace_back(block, options);
    makers[profile].add(blocks_.emplace_back(SampledBlock{&block, execute, profile}), costs);
    costs_by_block.push_back(std::move(costs));
  }
  for (RowMaker& maker : makers) profiles_.push_back(std::move(maker).finish());
  for (size_t i = 0; i < blocks_.size(); ++i) add_samples(blocks_[i], costs_by_block[i]);
}

bool ProfileSampler::resample() {
  for (Profile& profile : profiles_)
    for_each_row(profile, [](ProfileRow& row) { std::ranges::fill(row.samples, 0); });
  const auto is_same = [](const Cost& cost, const CostRow& known) {
    return cost.event == known.event && cost.is_rest_of_call == known.is_rest_of_call;
  };
  for (const SampledBlock& sampled : blocks_) {
    const std::vector<Cost> costs = costs_of(*sampled.block);
    if (!std::ranges::equal(costs, sampled.costs, is_same)) return false;
    add_samples(sampled, costs);
  }
  return true;
}

void ProfileSampler::add_samples(const SampledBlock& sampled, const std::vector<Cost>& costs) {
  Profile& profile = profiles_[sampled.profile];
  const size_t first = sampled.first_call;
  Times explained(sampled.block->runs.size());
  for (size_t i = 0; i < costs.size(); ++i) {
    add_times(explained, 0, costs[i].times);
    if (const auto& row = sampled.costs[i].row)
      add_times(profile.rows[*row].samples, first, costs[i].times);
  }
  for (const CostRow& each : sampled.reported) {
    if (each.row)
      add_times(profile.reported[*each.row].samples, first, each.event->merged.run_totals);
  }
  const Times& totals = sampled.execute != nullptr ? sampled.execute->merged.run_totals : explained;
  for (size_t call = 0; call < totals.size(); ++call) {
    profile.samples[first + call] = totals[call];
    if (profile.unexplained)
      profile.unexplained->samples[first + call] = totals[call] - explained[call];
  }
  profile.first_call = profile.samples.front();
}

}  // namespace etlens
