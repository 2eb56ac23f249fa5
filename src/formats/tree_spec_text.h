#pragma once

#include <optional>
#include <string_view>

#include <etlens/core/tree_spec.h>

namespace etlens {

/// Reads either encoding of a container spec: PyTorch's JSON, or ExecuTorch's compact
/// "T2#1#1($,$)". A program runs without one, so text that is empty or unreadable gives nothing.
std::optional<TreeSpec> parse_tree_spec(std::string_view text);

/// PyTorch's encoding.
std::string tree_spec_json(const TreeSpec& spec);

}  // namespace etlens
