#pragma once

#include <etlens/delegates/xnnpack/blob.h>

namespace etlens::xnnpack {

/// Throws for a blob that is damaged, or has a kind of node that we do not know.
Blob read_xnnpack(const Bytes& blob);

/// A blob's header and graph, without the constants that follow them.
Bytes graph_region(const Bytes& blob);

/// Nothing for a damaged blob, which reading it reports.
std::optional<size_t> count_outputs(const Bytes& blob);

}  // namespace etlens::xnnpack
