#include <etlens/analysis/inspect/merged_profile.h>

namespace etlens {

void LayerNumbers::number(Profile& profile) {
  ++profiles_;
  for (std::vector<ProfileRow>* rows : {&profile.rows, &profile.reported}) {
    for (ProfileRow& row : *rows) {
      Namesakes& namesakes = by_module_and_name_[{row.module.value_or(""), row.name}];
      if (std::exchange(namesakes.last_profile, profiles_) != profiles_) namesakes.seen = 0;
      // A trace lacks the branches that it did not take, so there each instruction counts anew.
      const int32_t scope = profile.has_jumps ? row.instruction.value_or(-1) : -1;
      if (std::exchange(namesakes.last_scope, scope) != scope) namesakes.seen = 0;
      const auto [entry, is_new] = namesakes.layers.try_emplace({scope, namesakes.seen++}, layers_);
      layers_ += is_new ? 1 : 0;
      row.layer = entry->second;
    }
  }
}

MergedProfile::Layer& MergedProfile::layer_for(const ProfileRow& row, bool is_reported) {
  const auto [entry, is_new] = layers_.try_emplace(row.layer);
  if (is_new) {
    entry->second = {.row = row, .is_reported = is_reported};
    entry->second.row.samples = std::vector<double>();
    entry->second.row.count = 0;
  }
  return entry->second;
}

void MergedProfile::add(const Profile& sampled) {
  const auto add_samples = [](QuantileSketch& sketch, const std::vector<double>& samples) {
    for (const double sample : samples) sketch.add(sample);
  };
  ++traces_;
  has_jumps_ |= sampled.has_jumps;
  add_samples(total_, sampled.samples);
  if (sampled.unexplained) add_samples(unexplained_, sampled.unexplained->samples);
  for (const std::vector<ProfileRow>* rows : {&sampled.rows, &sampled.reported}) {
    for (const ProfileRow& row : *rows) {
      Layer& layer = layer_for(row, rows == &sampled.reported);
      layer.row.count += row.count * static_cast<double>(sampled.calls);
      add_samples(layer.time, row.samples);
    }
  }
}

void MergedProfile::merge(const MergedProfile& other) {
  traces_ += other.traces_;
  has_jumps_ |= other.has_jumps_;
  total_.merge(other.total_);
  unexplained_.merge(other.unexplained_);
  for (const auto& entry : other.layers_) {
    Layer& layer = layer_for(entry.second.row, entry.second.is_reported);
    layer.row.count += entry.second.row.count;
    layer.time.merge(entry.second.time);
  }
}

bool MergedProfile::mixes_layers() const {
  return !has_jumps_ && std::ranges::any_of(layers_, [&](const auto& entry) {
    return entry.second.time.count() < total_.count();
  });
}

Profile MergedProfile::summary() const {
  Profile profile{.calls = total_.count(), .total = total_.distribution()};
  const auto completed = [&](ProfileRow row, QuantileSketch time) {
    time.add(0, profile.calls - std::min<size_t>(time.count(), profile.calls));
    row.time = time.distribution();
    row.count /= static_cast<double>(profile.calls);
    return row;
  };
  for (const auto& entry : layers_) {
    const Layer& layer = entry.second;
    (layer.is_reported ? profile.reported : profile.rows)
        .push_back(completed(layer.row, layer.time));
  }
  if (unexplained_.count() > 0)
    profile.unexplained = completed({.name = std::string(kUnexplained), .events = 0}, unexplained_);
  rank_rows(profile);
  return profile;
}

}  // namespace etlens
