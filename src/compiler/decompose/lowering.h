// Builds a lowered graph, and works out the type of each new value.
#pragma once

#include <functional>

#include <etlens/compiler/decompose/symbols.h>
#include <etlens/compiler/decompose/term.h>
#include <etlens/compiler/lowered.h>
#include <etlens/core/name_map.h>

namespace etlens::compiler {

struct CallExample;
struct Rule;

class Lowering {
 public:
  using OperatorFinder = const Operator* (*)(std::string_view node_op);

  /// Nodes go into `model`'s graph, which has none yet. They are of the operators that `find` has.
  explicit Lowering(Model& model, OperatorFinder find = operator_for)
      : model_(model), graph_(&model.exported.graph), find_operator_(find) {}

  /// The exported node for which nodes are added from now on.
  void set_source(const Node& node) { source_ = &node; }

  /// Sends new nodes to `graph`, and returns where they went before.
  Graph* redirect(Graph* graph) { return std::exchange(graph_, graph); }

  /// A new value, called `stem` or, if that is taken, something like it.
  Term define(const std::string& stem, ValueFacts facts);
  Term constant(const Tensor& tensor);
  ValueFacts& facts(const Term& term);
  Symbols& symbols() { return symbols_; }

  /// An argument of the source graph, in which `value_of` gives each named value.
  Term term_for(const Argument& argument, const std::function<Term(const std::string&)>& value_of);

  /// The facts of a value, or those that a literal number would have.
  ValueFacts facts_or_literal(const Term& term);

  /// Through the operator's rule, if it has one. `names` is empty for positional arguments.
  Term call(const std::string& op, const Term::List& arguments,
            const std::vector<std::string_view>& names = {},
            const std::vector<const TensorType*>& declared = {});

  /// Calls a node's operator on a term for each of its inputs. `graph` holds the node.
  Term call_node(const Node& node, const Graph& graph, const Term::List& arguments);

  /// See Site::emit.
  Term emit(const std::string& op, const Term::List& arguments,
            const std::vector<DType>& dtypes = {});

  void add_node(const std::string& op, std::vector<Node::Input> inputs, const Term::List& results);

  /// Throws if a tensor that was defined since the last call has a size without an upper bound.
  void require_bounds();

  /// Writes the type of every value into the top graph.
  void finish();

 private:
  Term conformed(const Term& term, const Signature& signature, size_t index, const Term::List& all);
  Term apply(const Rule& rule, Term::List arguments,
             const std::vector<const TensorType*>& declared);
  std::optional<Term> emit_widened(const Operator& op, const CallExample& example,
                                   Term::List arguments);

  Model& model_;
  Graph* graph_;
  OperatorFinder find_operator_;
  const Node* source_ = nullptr;
  NameMap<ValueFacts> facts_;
  NameMap<size_t> next_number_;
  Symbols symbols_;
  std::vector<SizeExpression> unchecked_sizes_;
  int depth_ = 0;
};

/// Appends the terms that are no lists, in order.
void flatten_terms(const Term& term, Term::List& leaves);

}  // namespace etlens::compiler
