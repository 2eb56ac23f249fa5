// From what the user asked for to the schemes that each layer may get.
#pragma once

#include <etlens/quantizer/layer.h>
#include <etlens/quantizer/quantize.h>

namespace etlens::quantizer {

/// Each layer's scheme if `scheme` is asked for all. For `auto`, the one that it is likeliest to
/// get.
Plan default_plan(const ir::Module& module, std::span<const Layer> layers,
                  std::optional<Scheme> scheme);

/// For each layer, from the cheapest to the most exact. It has several only under `auto`. Throws if
/// a name fits no layer, or the recipe gives a layer a scheme that it cannot take.
std::vector<std::vector<Scheme>> allowed_schemes(const ir::Module& module,
                                                 std::span<const Layer> layers,
                                                 const Options& options);

}  // namespace etlens::quantizer
