// The calls of one method in any number of traces, in memory that does not grow with them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <etlens/analysis/inspect/profile.h>
#include <etlens/core/quantile_sketch.h>

namespace etlens {

/// Gives a row the same number in every trace and every build. Instructions and lines move between
/// builds, so a layer is known as the n-th operator of its kind in its module.
class LayerNumbers {
 public:
  /// Sets the `layer` of the rows that a ProfileSampler gave.
  void number(Profile& profile);

 private:
  struct Namesakes {
    std::map<std::pair<int32_t, size_t>, size_t> layers;  // By scope and ordinal.
    size_t last_profile = 0;
    int32_t last_scope = -1;
    size_t seen = 0;  // In those.
  };

  std::map<std::pair<std::string, std::string>, Namesakes> by_module_and_kind_;
  size_t profiles_ = 0;
  size_t layers_ = 0;
};

class MergedProfile {
 public:
  /// Of one trace, with its rows numbered.
  void add(const Profile& sampled);
  void merge(const MergedProfile& other);

  size_t traces() const { return traces_; }

  /// Whether some traces lack layers that others have, though no branch can explain it.
  bool mixes_layers() const;

  /// A layer counts as zero in the calls that lack it, so that shares add up.
  Profile summary() const;

 private:
  struct Layer {
    QuantileSketch time;
    double count = 0;  // In all calls.
    ProfileRow row;    // As first seen.
    bool is_reported = false;
  };

  Layer& layer_for(const ProfileRow& row, bool is_reported);

  size_t traces_ = 0;
  bool has_jumps_ = false;
  QuantileSketch total_;
  QuantileSketch unexplained_;
  std::vector<std::unique_ptr<Layer>> layers_;  // By number. Null for those of other groups.
};

}  // namespace etlens
