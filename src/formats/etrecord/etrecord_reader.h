#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <etlens/core/file.h>
#include <etlens/graph/debug_map.h>
#include <etlens/graph/model.h>

namespace etlens {

class ZipReader;
struct SampleInputs;

/// Whether the archive has an ETRecord's marker, of any version.
bool is_etrecord(const ZipReader& archive);

/// An ETRecord: the graphs of an export, and the maps from instructions to their nodes.
///
/// A record is mostly weights, so opening one reads only its directory and its maps. Each of the
/// other accessors, but for `shared_graph`, parses its entry anew.
class Record {
 public:
  struct MethodEntry {
    std::string name;
    std::string graph_name;  // Of its edge graph.
    DebugMap debug_map;
  };

  explicit Record(const File& file);

  const std::string& file_name() const { return file_name_; }
  const std::vector<MethodEntry>& methods() const { return methods_; }

  /// Null if there is none of that name.
  const MethodEntry* find_method(std::string_view name) const;

  /// Every graph: the edge graphs, the ATen one, and any extra ones.
  std::vector<std::string> graph_names() const;
  ExportedGraph graph(std::string_view graph_name) const;

  /// The same, parsed once for all callers and all copies of this record.
  std::shared_ptr<const ExportedGraph> shared_graph(std::string_view graph_name) const;

  /// A graph's parameters, buffers and constants, by the names that its signature uses.
  TensorsByName weights(std::string_view graph_name) const;
  uint64_t weight_bytes(std::string_view graph_name) const;

  /// A method's edge graph, with its weights and the inputs that it was exported on.
  Model model(const MethodEntry& method) const;

  /// The flattened inputs of one call, if the record has them.
  std::optional<std::vector<Value>> representative_inputs() const;

  /// Those inputs, and the ones that the method was exported on, if they suit its `graph`.
  std::optional<std::vector<Value>> representative_inputs(const MethodEntry& method,
                                                          const ExportedGraph& graph) const;
  std::optional<std::vector<Value>> example_inputs(const MethodEntry& method,
                                                   const ExportedGraph& graph) const;

  /// The expected outputs of each test case of a method.
  std::vector<std::vector<Value>> reference_outputs(std::string_view method) const;

 private:
  struct ParsedGraphs {
    std::mutex mutex;
    std::map<std::string, std::shared_ptr<const ExportedGraph>> by_name;
  };

  template <class Work>
  auto reading(std::string_view entry, Work work) const;
  void read_methods();
  SampleInputs inputs_in(std::string_view entry, const ExportedGraph& graph) const;

  std::string file_name_;
  std::shared_ptr<const ZipReader> archive_;
  std::vector<MethodEntry> methods_;
  std::shared_ptr<ParsedGraphs> parsed_ = std::make_shared<ParsedGraphs>();
};

}  // namespace etlens
