// Which calls run in int8 beside the static layers, and in which ranges.
#pragma once

#include <functional>

#include <etlens/quantizer/histogram.h>
#include <etlens/quantizer/layer.h>

namespace etlens::quantizer {

struct IntegerCall {
  Place call;
  IntegerForm form;

  Place value(ir::Id id) const { return {call.method, id}; }
};

/// The layers whose scheme is `Int8`, and each call that lies between such layers and has an int8
/// kernel, in order. `has_range` says whether a value can be rounded.
std::vector<IntegerCall> find_integer_calls(const ir::Module& module,
                                            const QuantizationRules& rules,
                                            std::span<const Layer> layers, const Plan& plan,
                                            const std::function<bool(Place)>& has_range);

using Histograms = std::map<Place, Histogram>;
using Ranges = std::map<Place, Range>;

/// For each input and each result of the calls.
Ranges choose_ranges(std::span<const IntegerCall> calls, const Histograms& histograms);

}  // namespace etlens::quantizer
