#pragma once

#include <etlens/delegates/graph_payload.h>

namespace etlens::vulkan {

/// Throws for a blob that is damaged, or of a version that etlens does not know.
std::unique_ptr<const Payload> read_payload(const AtenFormat& vulkan, const Bytes& blob);

/// The base name of an operator as a blob spells it: "add" for "aten.add.Tensor" and for "add".
std::string_view base_name_of(std::string_view op);

}  // namespace etlens::vulkan
