#include <etlens/analysis/inspect/merged_profile.h>

namespace etlens {

void LayerNumbers::number(Profile& profile) {
  ++profiles_;
  for (std::vector<ProfileRow>* rows : {&profile.rows, &profile.reported}) {
    for (ProfileRow& row : *rows) {
      Namesakes& namesakes = by_module_and_kind_[{row.module.value_or(""), row.kind}];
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
  if (row.layer >= layers_.size()) layers_.resize(row.layer + 1);
  std::unique_ptr<Layer>& layer = layers_[row.layer];
  if (!layer) {
    layer = std::make_unique<Layer>(Layer{.row = row, .is_reported = is_reported});
    layer->row.samples = std::vector<double>();
  }
  return *layer;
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
      layer.count += row.count * static_cast<double>(sampled.calls);
      add_samples(layer.time, row.samples);
    }
  }
}

void MergedProfile::merge(const MergedProfile& other) {
  traces_ += other.traces_;
  has_jumps_ |= other.has_jumps_;
  total_.merge(other.total_);
  unexplained_.merge(other.unexplained_);
  for (const auto& theirs : other.layers_) {
    if (!theirs) continue;
    Layer& layer = layer_for(theirs->row, theirs->is_reported);
    layer.count += theirs->count;
    layer.time.merge(theirs->time);
  }
}

bool MergedProfile::mixes_layers() const {
  return !has_jumps_ && std::ranges::any_of(layers_, [&](const auto& layer) {
    return layer && layer->time.count() < total_.count();
  });
}

Profile MergedProfile::summary() const {
  Profile profile{.calls = total_.count(), .total = total_.distribution()};
  for (const auto& layer : layers_) {
    if (!layer) continue;
    QuantileSketch time = layer->time;
    time.add(0, profile.calls - std::min<size_t>(time.count(), profile.calls));
    ProfileRow& row =
        (layer->is_reported ? profile.reported : profile.rows).emplace_back(layer->row);
    row.time = time.distribution();
    row.count = layer->count / static_cast<double>(profile.calls);
  }
  if (unexplained_.count() > 0) {
    profile.unexplained = {
        .name = std::string(kUnexplained), .events = 0, .time = unexplained_.distribution()};
  }
  rank_rows(profile);
  return profile;
}

}  // namespace etlens
