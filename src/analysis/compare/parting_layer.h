// Finds the layer in which two graphs of a language model part, at one token.
#pragma once

#include <etlens/analysis/compare/compare.h>

namespace etlens::comparing {

/// The token is the last of `text`. Both models are functionalized. It leaves `parting` as it is if
/// they agree throughout.
void find_parting_layer(Model subject, Model reference, std::span<const int64_t> text,
                        const CompareOptions& options, Parting& parting);

}  // namespace etlens::comparing
