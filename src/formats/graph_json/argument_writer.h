#pragma once

#include <set>
#include <string>
#include <string_view>

#include <etlens/core/json_writer.h>
#include <etlens/graph/graph.h>

namespace etlens {

/// Whether the node's results are one list, as opposed to a tuple.
bool returns_a_list(const Node& node);

/// Writes a lowered graph's literals and named values, and lists of them, as ExecuTorch's JSON.
class ArgumentWriter {
 public:
  /// `top` has the types of all values, those in bodies too. It and `json` must outlive this.
  ArgumentWriter(JsonWriter& json, const Graph& top);

  /// These throw for a body.
  void argument(const Argument& given);
  void input(const Node::Input& given);
  void dtype(DType dtype);

  /// An array of arguments, and one argument that is a list.
  void arguments(const Argument::List& items);
  void list(const Argument::List& items);

  /// A value's name, as it stands for a tensor and for a number.
  void tensor_name(const Argument& tensor);
  void number_name(const ValueName& number);

  /// What the file calls a value.
  std::string value_name(std::string_view name) const;

  /// Null unless the argument names a tensor.
  const TensorType* tensor_type(const Argument& given) const;

  /// Throws unless `name` is that of a number.
  const ScalarType& scalar_type(const std::string& name) const;

 private:
  JsonWriter& json_;
  const Graph& top_;
  std::set<std::string, std::less<>> tuple_stems_;
};

}  // namespace etlens
