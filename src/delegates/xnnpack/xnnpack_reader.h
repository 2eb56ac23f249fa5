#pragma once

#include <optional>

#include <etlens/delegates/xnnpack/blob.h>

namespace etlens {

constexpr std::string_view kXnnpackBackend = "XnnpackBackend";

/// Throws for a blob that is damaged, or has a kind of node that we do not know.
xnnpack::Blob read_xnnpack(const Bytes& blob);

/// How many of a call's arguments are outputs. Nothing for another backend, or a damaged blob.
std::optional<size_t> xnnpack_output_count(const Delegate& delegate);

/// A blob's header and graph, without the constants that follow them.
Bytes xnnpack_graph_region(const Bytes& blob);

}  // namespace etlens
