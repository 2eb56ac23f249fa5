// A layer's time is taken as the product of its own cost and its group's slowness. Medians give
// both, as in Tukey's median polish, so that an outlier does not hide by shifting them.
#include <cmath>

#include <etlens/analysis/inspect/outliers.h>

namespace etlens {
namespace {

constexpr double kLeastOutlierFactor = 1.5;
constexpr double kLeastOutlierShare = 0.01;  // Of the median call, for the excess alone.

struct LayerTime {
  size_t member;  // An index into the method's profiles.
  const ProfileRow* row;
  double log_time;
};

using TimesByGroup = std::vector<LayerTime>;

// The layers that at least two groups have timed often enough.
std::vector<TimesByGroup> shared_layers(const GroupedMethod& method) {
  std::vector<TimesByGroup> layers(method.layers);
  for (size_t member = 0; member < method.profiles.size(); ++member) {
    const Profile& profile = method.profiles[member].profile;
    if (profile.calls < kFewestCallsForOutliers) continue;
    for (const ProfileRow& row : profile.rows) {
      if (row.time.p50 > 0) layers[row.layer].push_back({member, &row, std::log(row.time.p50)});
    }
  }
  std::erase_if(layers, [](const TimesByGroup& times) { return times.size() < 2; });
  return layers;
}

// For each member, the logarithm of its slowness, if it shares enough layers.
std::vector<std::optional<double>> log_slowness_of(const std::vector<TimesByGroup>& layers,
                                                   size_t members) {
  std::vector<std::vector<double>> residuals(members);
  for (const TimesByGroup& times : layers) {
    std::vector<double> logs;
    logs.reserve(times.size());
    for (const LayerTime& time : times) logs.push_back(time.log_time);
    const double typical = distribution_of(std::move(logs)).p50;
    for (const LayerTime& time : times) residuals[time.member].push_back(time.log_time - typical);
  }
  std::vector<std::optional<double>> slowness(members);
  for (size_t member = 0; member < members; ++member) {
    if (residuals[member].size() >= kFewestLayersForOutliers)
      slowness[member] = distribution_of(std::move(residuals[member])).p50;
  }
  return slowness;
}

}  // namespace

void find_outliers(GroupedMethod& method) {
  std::vector<TimesByGroup> layers = shared_layers(method);
  const auto slowness = log_slowness_of(layers, method.profiles.size());
  method.judged_groups = slowness.size() - std::ranges::count(slowness, std::optional<double>());
  std::vector<std::pair<double, Outlier>> by_share;
  for (TimesByGroup& times : layers) {
    std::erase_if(times, [&](const LayerTime& time) { return !slowness[time.member]; });
    for (LayerTime& time : times) time.log_time -= *slowness[time.member];
    std::ranges::sort(times, {}, &LayerTime::log_time);
    // For each group above it, this is the upper median of the others.
    const size_t usual = times.empty() ? 0 : (times.size() - 1) / 2;
    for (size_t i = usual + 1; i < times.size(); ++i) {
      const GroupProfile& member = method.profiles[times[i].member];
      const Distribution& time = times[i].row->time;
      const double expected = std::exp(times[usual].log_time + *slowness[times[i].member]);
      const double share = (time.p50 - expected) / member.profile.total.p50;
      if (time.p50 >= kLeastOutlierFactor * expected && time.p10 > expected &&
          share >= kLeastOutlierShare) {
        by_share.push_back({share, {member.group, *times[i].row, expected}});
      }
    }
  }
  std::ranges::stable_sort(by_share, std::greater(), &std::pair<double, Outlier>::first);
  for (auto& entry : by_share) method.outliers.push_back(std::move(entry.second));
}

}  // namespace etlens
