// A model as PyTorch exports it: operators in execution order, joined by named values.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include <etlens/core/name_map.h>
#include <etlens/core/op_name.h>
#include <etlens/core/tree_spec.h>
#include <etlens/core/value.h>
#include <etlens/graph/origin.h>

namespace etlens {

struct Graph;

/// A size that is either known or an expression over symbols such as "s0".
struct SymbolicSize {
  std::optional<int64_t> value;  // For an expression, its value on the example inputs, if any.
  std::string expression;        // Empty when the size is static.

  bool is_static() const { return expression.empty(); }
};

struct TensorType {
  DType dtype = DType::Float32;
  std::vector<SymbolicSize> sizes;
  std::vector<SymbolicSize> strides;

  /// Whether a tensor of these sizes could be of this type.
  bool admits(const Dims& actual_sizes) const;
};

TensorType static_type(DType dtype, const Dims& sizes);
bool is_static(const TensorType& type);

/// In a lowered graph, the upper bounds. Before that, the sizes on the example inputs.
Dims largest_sizes(const TensorType& type);

/// "f32[s0, 3]".
std::string to_string(const TensorType& type);

/// A use or the definition of a named value: a tensor, or a number known only at run time.
struct ValueName {
  std::string name;
};

/// Layouts and memory formats are integers, as in a program. Devices and operators are strings.
struct Argument {
  using List = std::vector<Argument>;
  using Body = std::shared_ptr<const Graph>;

  std::variant<None, bool, int64_t, double, std::string, DType, ValueName, List, Body> content;

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&content);
  }
};

/// The names in `arguments`, in order, with lists flattened.
std::vector<std::string_view> value_names(std::span<const Argument> arguments);

struct Node {
  struct Input {
    std::string name;  // From the operator's schema; empty for cond, map and the like.
    Argument argument;
  };

  std::string name;
  std::string op;             // "aten.add.Tensor", "higher_order.cond", "_operator.add".
  std::string op_type;        // As upstream's Inspector has it: only edge ops keep a namespace.
  std::vector<Input> inputs;  // Those left at their defaults are absent.
  std::vector<Argument> outputs;
  Origin origin;

  /// The subgraphs of a cond, map, scan or loop, in argument order.
  std::vector<const Graph*> bodies() const;

  /// Null if that argument is absent.
  const Argument* find_input(std::string_view input_name) const;
};

struct PlacedNode {
  const Node* node = nullptr;
  const Graph* graph = nullptr;  // The one that holds it, and knows the types of its values.
};

/// The names in a node's inputs, in order, with lists flattened.
std::vector<std::string_view> operand_names(const Node& node);

/// Those, and the names that its bodies take from around them.
std::vector<std::string_view> names_read_by(const Node& node);

/// A number that is known only at run time.
struct ScalarType {
  enum class Kind { Int, Bool, Float };

  Kind kind = Kind::Int;
  SymbolicSize size;  // For an integer.
};

struct Graph {
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<Node> nodes;
  NameMap<TensorType> tensor_types;
  NameMap<ScalarType> scalar_types;

  /// Null when `name` is not a tensor.
  const TensorType* type_of(std::string_view name) const;

  /// Calls `visit(node, graph)` for each node, and then for those in its bodies.
  template <class Visit>
  void for_each_node(const Visit& visit) const {
    for (const Node& node : nodes) {
      visit(node, *this);
      for (const Graph* body : node.bodies()) body->for_each_node(visit);
    }
  }
};

/// What an input or an output of the top graph is for.
struct PortRole {
  enum class Kind {
    User,  // A training graph's loss is among these.
    Parameter,
    Buffer,
    Constant,
    BufferMutation,
    InputMutation,
    Gradient,          // Of the parameter `target`.
    TrainedParameter,  // Returned in place, for an optimizer to change.
    Other
  };

  Kind kind = Kind::User;
  std::string target;  // The name of the weight, buffer or input that it holds or updates.

  /// For an output: whether a call of the program returns it.
  bool is_returned() const {
    return kind == Kind::User || kind == Kind::Gradient || kind == Kind::TrainedParameter;
  }
};

/// The quantizer, the exporter and our compiler make up targets such as "_frozen_param3", which say
/// nothing of where the weight belongs.
bool is_made_up_target(std::string_view target);

struct SymbolRange {
  std::optional<int64_t> min;
  std::optional<int64_t> max;
};

/// One exported method. Weights are inputs of its graph; their data is kept apart.
struct ExportedGraph {
  Graph graph;
  std::vector<PortRole> input_roles;   // One per graph input.
  std::vector<PortRole> output_roles;  // One per graph output.
  std::optional<TreeSpec> input_tree;
  std::optional<TreeSpec> output_tree;
  std::map<std::string, SymbolRange> symbol_ranges;
  std::string schema_version;
  /// What the export assumed of its inputs, in Python: "L['x'].size()[0] % 2 == 0".
  std::vector<std::string> guards;

  /// The graph's inputs that a caller gives.
  std::vector<const Argument*> user_inputs() const;

  /// The model's state: the buffers that it changes, and the parameters that it trains.
  std::set<std::string_view> changed_buffers() const;
};

}  // namespace etlens
