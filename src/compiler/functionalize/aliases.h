#pragma once

#include <deque>
#include <string>

#include <etlens/compiler/functionalize/views.h>
#include <etlens/core/name_map.h>

namespace etlens::compiler::functional {

/// Knows which of a graph's tensors share memory, and which immutable value each now holds.
///
/// The tensors that share one memory form a tree of views. A write changes only the tensor that
/// it names. The change travels up the tree, and down other branches, as far as later reads need.
class Aliases {
 public:
  explicit Aliases(GraphWriter& writer) : writer_(writer) {}

  /// Records that the results of `node`, which has been written, are views of the tensor `base`.
  void add_views(const Node& node, ViewKind kind, const std::string& base);

  /// Makes `name` another name for the tensor `existing`.
  void add_name(const std::string& name, const std::string& existing);

  /// Records that the result of `node` is a copy of `source` that may, at some sizes, be a view.
  void add_conditional_copy(const Node& node, const std::string& source);

  /// The conditional copies that must not be views: one side was read after the other changed.
  const std::vector<const Node*>& decisive_copies() const { return decisive_copies_; }

  /// The value that `name` holds now. It may add nodes.
  std::string read(const std::string& name);

  void write(const std::string& name, std::string value, const Origin& origin);

  /// Whether anything has written to the memory of `name`.
  bool has_changed(const std::string& name) const;

 private:
  struct Alias;
  struct Memory;

  struct ConditionalLink {
    const Node* copy;
    const Memory* other;
    size_t other_version;  // When the copy was made.
  };

  struct Memory {
    size_t version = 0;
    /// The alias nearest the root that has the last write. Those above it lack only its elements.
    Alias* newest = nullptr;
    Origin last_write;
    std::vector<ConditionalLink> conditional_links;
  };

  // One call of a view operator.
  struct View {
    Node node;
    ViewKind kind = ViewKind::Same;
    std::vector<Node> parts;  // For Pieces, once one is needed alone.
  };

  struct Alias {
    std::string value;
    Memory* memory = nullptr;
    size_t version = 0;  // The value is current if this is the memory's.
    Alias* parent = nullptr;
    size_t depth = 0;
    View* view = nullptr;
    size_t piece = 0;
  };

  Alias& alias_of(const std::string& name);
  const Node& node_of(const Alias& alias);
  void refresh(Alias& alias);
  void derive(Alias& alias);
  void write_back(Memory& memory);

  GraphWriter& writer_;
  std::deque<Memory> memories_;
  std::deque<View> views_;
  std::deque<Alias> aliases_;
  NameMap<Alias*> by_name_;
  std::vector<const Node*> decisive_copies_;
};

}  // namespace etlens::compiler::functional
