#pragma once

#include <string>
#include <string_view>

namespace etlens {

/// An operator's name in any spelling, parsed into views of that text.
///
///   A program    aten::add.out
///   A graph      aten.add.Tensor, or for a Python function _operator.add
///   A trace      add.out
struct OpName {
  std::string_view space;     // "aten". A trace has none.
  std::string_view base;      // "add".
  std::string_view overload;  // May be empty.
  std::string_view in_trace;  // Those two together: "add.out".

  explicit OpName(std::string_view text);

  /// The base, less the affixes that lowering adds or drops: "view" for view_copy and et_view, and
  /// "add" for add_.
  std::string_view stem() const;

  /// Whether it follows PyTorch's convention for updating the first argument: add_, __iand__.
  bool is_in_place() const;

  /// As a graph spells it. The namespace defaults to "aten", and the overload to "default".
  std::string in_graph() const;
};

}  // namespace etlens
