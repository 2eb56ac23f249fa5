// The header before a graph and its constants, which XNNPACK's and Vulkan's blobs share.
#pragma once

#include <etlens/core/bytes.h>

namespace etlens {

constexpr size_t kBlobAlignment = 16;

struct BlobParts {
  Bytes graph;  // Aligned for FlatBuffers.
  Bytes constants;
  Bytes header_and_graph;
};

/// `magic` is such as "XH00". An old blob has no header, and is all graph.
BlobParts parts_of_blob(const Bytes& blob, std::string_view magic);
Bytes blob_of_parts(std::string_view magic, std::string_view graph, std::string_view constants);

/// Itself, or a copy if FlatBuffers could not read it where it lies.
Bytes aligned_for_tables(const Bytes& bytes);

}  // namespace etlens
