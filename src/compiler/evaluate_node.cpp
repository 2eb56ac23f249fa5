#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/evaluate_node.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>

namespace etlens::compiler {
namespace {

class NodeEvaluation {
 public:
  NodeEvaluation(const Node& node, std::span<const Value> operands, const OperatorTable& operators)
      : lowering_(function_, operators) {
    const std::vector<std::string_view> names = operand_names(node);
    require(names.size() == operands.size(), "it takes {} values", names.size());
    for (size_t i = 0; i < names.size(); ++i) terms_.emplace(names[i], term_of(operands[i]));
  }

  // Returns a term for each result.
  Term::List lower(const Node& node, const Graph& graph) {
    Term::List arguments;
    for (const Node::Input& input : node.inputs) {
      arguments.push_back(lowering_.term_for(
          input.argument, [&](const std::string& name) { return terms_.at(name); }));
    }
    Term::List results;
    flatten_terms(lowering_.call_node(node, graph, arguments), results);
    const std::vector<std::string_view> names = value_names(node.outputs);
    for (size_t i = 0; i < names.size() && i < results.size(); ++i) {
      const TensorType* type = graph.type_of(names[i]);
      if (type != nullptr && results[i].is_tensor()) results[i] = results[i].to(type->dtype);
    }
    return results;
  }

  // Returns all that the last kernel gave, which includes the arguments that it updated.
  std::vector<Value> run(Kernels kernels, Workspace& workspace) {
    std::vector<Value> results;
    for (const ir::Op& op : function_.body().ops) {
      Evaluation how{.kernels = kernels, .workspace = &workspace};
      for (const ir::Id id : op.results) how.results.push_back({function_.type(id).dtype});
      results = evaluate(*op.op, op.operands(lookup_), how);
      workspace.release();
      for (size_t i = 0; i < op.results.size(); ++i) values_[op.results[i]] = results.at(i);
    }
    return results;
  }

  Value value_of(const Term& term) const { return ir::to_value(term.argument(), lookup_); }

 private:
  Term term_of(const Value& value) {
    return match(
        value, [&](const Tensor& tensor) { return lowering_.constant(tensor); },
        [&](const auto& literal) { return Term(&lowering_, literal); });
  }

  ir::Function function_;
  Lowering lowering_;
  std::map<std::string_view, Term> terms_;
  std::map<ir::Id, Value> values_;
  ir::ValueLookup lookup_ = [this](ir::Id id) {
    return function_.is_known(id) ? function_.stand_in(id) : values_.at(id);
  };
};

}  // namespace

std::vector<Value> evaluate_node(const Node& node, const Graph& graph,
                                 std::span<const Value> operands, const OperatorTable& operators,
                                 Kernels kernels, Workspace& workspace) {
  NodeEvaluation evaluation(node, operands, operators);
  const size_t count = value_names(node.outputs).size();
  if (wraps_custom_update(node)) {
    evaluation.lower(unwrapped_call(node), graph);
    const std::vector<Value> results = evaluation.run(kernels, workspace);
    require(results.size() >= count, "it gives too few results");
    return {results.end() - static_cast<ptrdiff_t>(count), results.end()};
  }
  const Term::List terms = evaluation.lower(node, graph);
  evaluation.run(kernels, workspace);
  std::vector<Value> results;
  for (const Term& term : terms) results.push_back(evaluation.value_of(term));
  results.resize(count);
  return results;
}

}  // namespace etlens::compiler
