// The names of the entries in an ETRecord's archive.
#pragma once

#include <string_view>

namespace etlens::record_entries {

/// Marks a zip as an ETRecord. The digits at its end are the version.
constexpr std::string_view kMarker = "ETRECORD_V0";

/// The entry of a method's edge graph is this, a slash and the method's name.
constexpr std::string_view kEdgeGraph = "edge_dialect_exported_program";
constexpr std::string_view kTransformedGraph = "edge_after_transform";  // By the user's passes.

/// What belongs to a graph has the graph's name, and then one of these.
constexpr const char* kStateDictSuffix = "_state_dict";
constexpr const char* kConstantsSuffix = "_constants";
constexpr const char* kExampleInputsSuffix = "_example_inputs";

constexpr std::string_view kHandleMap = "debug_handle_map";
constexpr std::string_view kDelegateMap = "delegate_map";
constexpr std::string_view kOutputCountMap = "instruction_id_to_num_outs_map";
constexpr std::string_view kRepresentativeInputs = "representative_inputs";
constexpr std::string_view kReferenceOutputs = "reference_outputs";

}  // namespace etlens::record_entries
