// Builds lowered graphs, for the tests of the optimizing passes.
#pragma once

#include <etlens/compiler/passes/passes.h>
#include <etlens/compiler/passes/rewriter.h>

#include "support/graph_builder.h"
#include "support/testing.h"

namespace etlens {

class LoweredBuilder : public GraphBuilder {
 public:
  /// `op` lacks its "aten.", and `arguments` are all those of its signature.
  Node& call(const Results& results, const std::string& op, const std::vector<Arg>& arguments) {
    Node& added = node(results, "", {});
    const bool has_namespace = op.find('.') != op.rfind('.');
    compiler::set_call(added, has_namespace ? op : "aten." + op,
                       {arguments.begin(), arguments.end()});
    return added;
  }

  Node& call(const std::string& name, const TensorType& type, const std::string& op,
             const std::vector<Arg>& arguments) {
    return call({{name, type}}, op, arguments);
  }

  /// Moves the last `count` nodes into a body. Their types stay in the top graph.
  Arg take_body(ptrdiff_t count, const std::vector<Arg>& outputs) {
    std::vector<Node>& nodes = graph().nodes;
    Graph body{.outputs = {outputs.begin(), outputs.end()},
               .nodes = {nodes.end() - count, nodes.end()}};
    nodes.erase(nodes.end() - count, nodes.end());
    return std::make_shared<const Graph>(std::move(body));
  }

  void cond(const Results& results, const Arg& test, const Arg& if_true, const Arg& if_false) {
    node(results, "higher_order.cond",
         {{"", test}, {"", if_true}, {"", if_false}, {"", list_of({})}});
  }
};

inline Model after_pass(void (*pass)(Model&), Model model) {
  pass(model);
  return model;
}

/// Throws unless `value` is a constant of the model.
inline Tensor constant_in(Model& model, const Argument& value) {
  const Tensor* tensor = compiler::Rewriter(model).constant(value);
  if (tensor == nullptr) fail("{} is no constant", text_of(value));
  return *tensor;
}

/// "mm add", for the nodes of the top graph.
inline std::string ops_of(const Model& model) {
  return join(model.exported.graph.nodes, " ",
              [](const Node& node) { return std::string(OpName(node.op).base); });
}

}  // namespace etlens
