#include <map>

#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/analysis/inspect/merged_profile.h>
#include <etlens/analysis/inspect/modules.h>
#include <etlens/analysis/inspect/outliers.h>
#include <etlens/analysis/inspect/profile_sampler.h>
#include <etlens/analysis/inspect/trace_groups.h>
#include <etlens/core/progress.h>
#include <etlens/trace/labels.h>

namespace etlens {
namespace {

// Numbers the layers anew, by their largest share of any group's median call. In a lab, a few calls
// are held up for long, so the means only break ties.
void order_layers(GroupedMethod& method) {
  using Shares = std::pair<double, double>;
  std::map<size_t, Shares> shares;
  for (const GroupProfile& member : method.profiles) {
    const double call = member.profile.total.p50;
    for (const ProfileRow& row : member.profile.rows) {
      const Shares own{call > 0 ? row.time.p50 / call : 0, row.share};
      shares[row.layer] = std::max(shares[row.layer], own);
    }
  }
  std::vector<std::pair<size_t, Shares>> ranked(shares.begin(), shares.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<size_t, Shares>::second);
  std::map<size_t, size_t> ranks;
  for (const auto& entry : ranked) ranks[entry.first] = method.layers++;
  for (GroupProfile& member : method.profiles) {
    for (ProfileRow& row : member.profile.rows) row.layer = ranks[row.layer];
  }
}

class Grouper {
 public:
  Grouper(const std::vector<std::string>& keys, const ProfileOptions& options)
      : keys_(keys), options_(options) {}

  void add(const InspectedTrace& inspected) {
    const Labels& labels = inspected.trace.labels;
    for (const auto& entry : labels) known_keys_.insert(entry.first);
    Values values;
    for (const std::string& key : keys_) values.emplace_back(label_of(labels, key));
    if (groups_.empty() || inspected.trace.file.name < name_of_source(result_.first.source))
      result_.first = *inspected.found;
    TraceGroup& group = groups_[values];
    ++group.traces;
    group.runtimes.emplace(label_of(labels, kRuntimeLabel));
    group.devices.emplace(label_of(labels, kDeviceLabel));

    std::map<std::pair<std::string, std::string>, size_t> namesakes;
    const bool has_same_rows = inspected.is_retimed && sampler_ && sampler_->resample();
    if (!has_same_rows) sampler_ = std::make_unique<ProfileSampler>(inspected.inspection, options_);
    for (Profile& profile : sampler_->profiles()) {
      std::string name = profile.name + (profile.is_unfinished ? " (unfinished)" : "");
      // Without a record, upstream's traces call all their methods "Execute".
      if (const size_t number = ++namesakes[{name, profile.shapes}]; number > 1)
        name += format(" ({})", number);
      MethodCalls& method = methods_[{name, inspected.inspection.unit}];
      if (!has_same_rows) method.numbers.number(profile);
      method.on(profile.shapes)[values].add(profile);
      has_rows_ |= !profile.rows.empty();
    }
    if (options_.module && !has_rows_ && !module_warning_)
      module_warning_ = unknown_path_warning(inspected.inspection, *options_.module);
  }

  TraceGroups finish(TraceRemarks remarks) && {
    for (const std::string& key : keys_)
      require_label(key, {known_keys_.begin(), known_keys_.end()});
    result_.keys = keys_;
    result_.remarks = std::move(remarks);
    if (!has_rows_ && module_warning_) result_.remarks.warnings.push_back(*module_warning_);
    for (auto& [values, group] : groups_) {
      group.values = values;
      result_.groups.push_back(std::move(group));
    }
    for (auto& [key, method] : methods_) {
      method.drop_lone_shapes();
      for (const auto& [shapes, by_group] : method.by_shapes)
        add_method({key.first, shapes, key.second}, by_group);
    }
    return std::move(result_);
  }

 private:
  using Values = std::vector<std::string>;
  using ByGroup = std::map<Values, MergedProfile>;

  struct MethodCalls {
    LayerNumbers numbers;
    std::map<std::string, ByGroup> by_shapes;

    ByGroup& on(const std::string& shapes) {
      constexpr size_t kMostShapes = 16;
      const bool has_room = by_shapes.size() < kMostShapes || by_shapes.contains(shapes);
      return by_shapes[has_room ? shapes : std::string(kOtherShapes)];
    }

    // Shapes that never vary tell nothing apart, and so go with the traces that record none.
    void drop_lone_shapes() {
      if (by_shapes.size() - by_shapes.count("") != 1) return;
      const auto lone = by_shapes.extract(std::prev(by_shapes.end()));
      for (const auto& [values, profile] : lone.mapped()) by_shapes[""][values].merge(profile);
    }
  };

  void add_method(GroupedMethod method, const ByGroup& by_group) {
    std::vector<std::string> mixed;
    for (const auto& [values, merged] : by_group) {
      const auto group = std::ranges::lower_bound(result_.groups, values, {}, &TraceGroup::values);
      Profile profile = merged.summary();
      profile.name = method.name;
      profile.shapes = method.shapes;
      method.profiles.push_back({static_cast<size_t>(group - result_.groups.begin()),
                                 merged.traces(), std::move(profile)});
      if (merged.mixes_layers()) mixed.push_back(group->name());
    }
    if (!mixed.empty()) {
      result_.remarks.warnings.push_back(
          format("The traces of {} ran different layers in {}. A layer counts as zero where it is "
                 "missing. "
                 "Keep builds and runtimes apart with --group-by.",
                 with_shapes(method.name, method.shapes),
                 keys_.empty() ? "this one group" : "the group " + mixed.front()));
    }
    order_layers(method);
    find_outliers(method);
    if (const size_t groups = method.profiles.size(); groups > 1 && method.judged_groups < groups) {
      result_.remarks.notes.push_back(
          format("In {}, {} of {} groups were not searched for outliers. That takes {} calls, and "
                 "{} layers "
                 "that another such group has too.",
                 with_shapes(method.name, method.shapes), groups - method.judged_groups, groups,
                 kFewestCallsForOutliers, kFewestLayersForOutliers));
    }
    result_.methods.push_back(std::move(method));
  }

  const std::vector<std::string>& keys_;
  const ProfileOptions& options_;
  std::unique_ptr<ProfileSampler> sampler_;  // Of the last trace.
  std::set<std::string> known_keys_;
  std::map<Values, TraceGroup> groups_;
  std::map<std::pair<std::string, TimeUnit>, MethodCalls> methods_;
  bool has_rows_ = false;
  std::optional<std::string> module_warning_;
  TraceGroups result_;
};

}  // namespace

std::string TraceGroup::name() const {
  const auto shown = [](const std::string& value) { return value.empty() ? "(none)" : value; };
  return values.empty() ? "all" : join(values, " / ", shown);
}

std::vector<std::vector<const ProfileRow*>> GroupedMethod::rows_by_layer() const {
  std::vector rows(layers, std::vector<const ProfileRow*>(profiles.size()));
  for (size_t member = 0; member < profiles.size(); ++member) {
    for (const ProfileRow& row : profiles[member].profile.rows) rows[row.layer][member] = &row;
  }
  return rows;
}

const Outlier* GroupedMethod::find_outlier(size_t group, const ProfileRow& row) const {
  const auto found = std::ranges::find_if(outliers, [&](const Outlier& outlier) {
    return outlier.group == group && outlier.row.layer == row.layer;
  });
  return found != outliers.end() ? &*found : nullptr;
}

size_t TraceGroups::count_traces() const {
  size_t count = 0;
  for (const TraceGroup& group : groups) count += group.traces;
  return count;
}

TraceGroups group_traces(TraceWalk& walk, const std::vector<std::string>& keys,
                         const ProfileOptions& options) {
  Phase phase("merging traces", walk.set().traces.size());
  Grouper grouper(keys, options);
  while (const InspectedTrace* inspected = walk.next()) {
    grouper.add(*inspected);
    phase.advance();
  }
  return std::move(grouper).finish(walk.remarks());
}

}  // namespace etlens
