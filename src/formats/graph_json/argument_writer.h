#pragma once

#include <set>
#include <string>
#include <string_view>

#include <etlens/core/text.h>
#include <etlens/graph/graph.h>

namespace etlens {

/// One member of a union.
std::string choice_json(std::string_view kind, std::string_view content);

template <class Range, class ToJson>
std::string array_json(const Range& items, ToJson to_json) {
  return format("[{}]", join(items, ",", to_json));
}

std::string dtype_json(DType dtype);

/// Writes a lowered graph's literals and named values, and lists of them, as ExecuTorch's JSON.
class ArgumentWriter {
 public:
  /// `top` has the types of all values, those in bodies too, and must outlive this.
  explicit ArgumentWriter(const Graph& top);

  /// These throw for a body.
  std::string argument(const Argument& given) const;
  std::string input(const Node::Input& given) const;

  /// An array of arguments, and one argument that is a list.
  std::string arguments(const Argument::List& items) const;
  std::string list(const Argument::List& items) const;

  /// A value's name, as a string, and as it stands for a tensor and for a number.
  std::string value_name(std::string_view name) const;
  std::string tensor_name(const Argument& tensor) const;
  std::string number_name(const ValueName& number) const;

  /// Null unless the argument names a tensor.
  const TensorType* tensor_type(const Argument& given) const;

  /// Throws unless `name` is that of a number.
  const ScalarType& scalar_type(const std::string& name) const;

 private:
  const Graph& top_;
  std::set<std::string, std::less<>> tuple_stems_;
};

}  // namespace etlens
