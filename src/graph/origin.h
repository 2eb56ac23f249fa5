// Where in the user's model an operator came from.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace etlens {

struct ModuleFrame {
  std::string key;   // The exporter's own name for this call of the module.
  std::string path;  // "encoder.layer.0"; empty for the model itself.
  std::string type;  // "torch.nn.modules.linear.Linear".
};

struct SourceLine {
  std::string file;  // Empty when the line is unknown.
  int64_t line = 0;
  std::string text;

  /// "model.py:12", or nothing when unknown.
  std::string location() const;
};

struct Origin {
  int64_t debug_handle = 0;          // Zero when unset. Several nodes may share one.
  std::vector<ModuleFrame> modules;  // Outermost first.
  std::string stack_trace;           // Python's traceback text.
  /// In a graph that we lowered, the name of the exported node of which this one is a step.
  std::string source_node;
  /// In a graph that we lowered for a delegate, why the node runs as a portable kernel instead.
  std::string undelegated_reason;
  /// A factor or an addend was moved across the node, so the model has no value like its result.
  bool is_rescaled = false;
  /// In a graph that was imported from a delegate's payload, the index of the node's layer.
  std::optional<size_t> layer;

  /// The innermost module's path.
  std::string_view module() const;

  /// The innermost frame of the user's own code. A model that lives wholly in installed packages
  /// gives its innermost frame outside torch, or else in torch, relative to site-packages.
  SourceLine source() const;
};

/// Whether `path` is the module `ancestor` or lies inside it. "layer1" does not hold "layer10".
bool is_within_module(std::string_view path, std::string_view ancestor);

/// The innermost module that holds both.
std::string_view common_module(std::string_view a, std::string_view b);

}  // namespace etlens
