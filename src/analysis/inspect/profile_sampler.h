// Sorts an inspection's costs into the rows of profiles, with a sample for each call.
#pragma once

#include <vector>

#include <etlens/analysis/inspect/costs.h>

namespace etlens {

class ProfileSampler {
 public:
  /// `inspection` must outlive it.
  ProfileSampler(const Inspection& inspection, const ProfileOptions& options);

  /// Only the samples and the counts, with rows in the order in which they first ran.
  std::vector<Profile>& profiles() { return profiles_; }

  /// Takes the samples anew, after the inspection's times have changed. False if they now cut a
  /// delegate call in another way, which takes a new sampler.
  bool resample();

 private:
  class RowMaker;

  struct CostRow {
    const InspectedEvent* event = nullptr;
    bool is_rest_of_call = false;
    std::optional<size_t> row;  // Absent for a cost outside the module.
  };

  struct SampledBlock {
    const InspectedBlock* block = nullptr;
    const InspectedEvent* execute = nullptr;
    size_t profile = 0;
    size_t first_call = 0;
    std::vector<CostRow> costs;
    std::vector<CostRow> reported;
  };

  void add_samples(const SampledBlock& sampled, const std::vector<Cost>& costs);

  std::vector<SampledBlock> blocks_;
  std::vector<Profile> profiles_;
};

}  // namespace etlens
