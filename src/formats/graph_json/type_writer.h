#pragma once

#include <map>
#include <string>

#include <etlens/core/json_writer.h>
#include <etlens/graph/graph.h>

namespace etlens {

/// Writes the types of a lowered graph's values as ExecuTorch's JSON.
///
/// Such a graph knows of most dynamic sizes only their upper bound, but the JSON wants an
/// expression. So each one that is not a plain symbol gets a symbol of its own.
class TypeWriter {
 public:
  TypeWriter(JsonWriter& json, const std::map<std::string, SymbolRange>& ranges)
      : json_(json), given_ranges_(ranges) {}

  void tensor(const TensorType& type);
  void size(const SymbolicSize& size);

  /// The schema has no symbolic floats, so one passes for the integer "ToFloat(symbol)".
  SymbolicSize size_for(const ScalarType& type);

  /// Those of the symbols written so far.
  void ranges() const;

 private:
  SymbolicSize as_symbol(const SymbolicSize& size, int64_t least);
  // PyTorch wants a range and a hint for each "s0", and neither for a "u0".
  std::string new_symbol(bool has_bound);

  JsonWriter& json_;
  const std::map<std::string, SymbolRange>& given_ranges_;
  std::map<std::string, std::pair<int64_t, int64_t>> ranges_;
  std::map<std::string, std::string> symbols_by_expression_;
  int64_t next_symbol_ = 0;
};

}  // namespace etlens
