// Which weights have other values in the new build.
#pragma once

#include <etlens/analysis/diff/diff.h>
#include <etlens/analysis/size/stored_data.h>

namespace etlens {

struct BuildWeight {
  WeightName name;
  std::string type;
  Tensor values;            // Just bytes, unless it has numbers.
  bool has_numbers = true;  // A blob has none, and packed integers are not unpacked.
};

/// What a program ships for one method, or for all if `method` is empty.
std::vector<BuildWeight> weights_in(const StoredData& stored, std::string_view method);

/// Those of `record`, likewise, or else those of `exported`. Either may be null.
std::vector<BuildWeight> graph_weights(const Record* record, const Model* exported,
                                       std::string_view method);

/// A weight that was only renamed, as by a new layer before it, has not changed.
std::vector<WeightChange> weight_changes(const std::vector<BuildWeight>& before,
                                         const std::vector<BuildWeight>& after);

}  // namespace etlens
