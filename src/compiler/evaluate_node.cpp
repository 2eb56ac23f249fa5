#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/evaluate_node.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/ops/views.h>

namespace etlens::compiler {
namespace {

class NodeEvaluation {
 public:
  NodeEvaluation(const Node& node, std::span<const Value> operands, const OperatorTable& operators,
                 Kernels kernels, Workspace& workspace)
      : lowering_(function_, operators), kernels_(kernels), workspace_(workspace) {
    const std::vector<std::string_view> names = operand_names(node);
    require(names.size() == operands.size(), "it takes {} values", names.size());
    for (size_t i = 0; i < names.size(); ++i) terms_.emplace(names[i], term_of(operands[i]));
  }

  // Returns a term for each result that has a name.
  Term::List lower(const Node& node, const Graph& graph) {
    Term::List arguments;
    for (const Node::Input& input : node.inputs) {
      arguments.push_back(lowering_.term_for(
          input.argument, [&](const std::string& name) { return terms_.at(name); }));
    }
    Term::List results;
    flatten_terms(lowering_.call_node(node, graph, arguments), results);
    const std::vector<const ValueName*> names = result_names(node);
    Term::List named;
    for (size_t i = 0; i < names.size() && i < results.size(); ++i) {
      if (names[i] == nullptr) continue;
      const TensorType* type = graph.type_of(names[i]->name);
      named.push_back(type != nullptr && results[i].is_tensor() ? results[i].to(type->dtype)
                                                                : results[i]);
    }
    return named;
  }

  // Returns all that the last kernel gave, which includes the arguments that it updated.
  std::vector<Value> run() { return run(function_.body(), {}); }

  Value value_of(const Term& term) const { return ir::to_value(term.argument(), lookup_); }

 private:
  using Values = std::vector<Value>;

  Values values_of(const ir::Argument::List& arguments) const {
    Values values;
    for (const ir::Argument& argument : arguments)
      values.push_back(ir::to_value(argument, lookup_));
    return values;
  }
  Values list_at(const ir::Op& op, size_t index) const {
    return values_of(std::get<ir::Argument::List>(op.arguments[index].content));
  }

  // The loops are those that rules make.
  Values run(const ir::Region& region, const Values& parameters) {
    for (size_t i = 0; i < parameters.size(); ++i) values_[region.parameters[i]] = parameters[i];
    Values results;
    for (const ir::Op& op : region.ops) {
      using enum ir::Op::Kind;
      results = op.kind == Call    ? run_call(op)
                : op.kind == While ? run_while(op)
                : op.kind == Scan  ? run_scan(op)
                                   : values_of(op.arguments);
      for (size_t i = 0; i < op.results.size(); ++i) values_[op.results[i]] = results.at(i);
    }
    return results;
  }

  Values run_call(const ir::Op& op) {
    Evaluation how{.kernels = kernels_, .workspace = &workspace_};
    for (const ir::Id id : op.results) how.results.push_back({function_.type(id).dtype});
    Values results = evaluate(*op.op, op.operands(lookup_), how);
    workspace_.release();
    return results;
  }

  Values run_while(const ir::Op& op) {
    Values carried = list_at(op, 0);
    while (!is_all_zeros(as_tensor(run(op.regions[0], carried).at(0)).value())) {
      carried = run(op.regions[1], carried);
    }
    return carried;
  }

  Values run_scan(const ir::Op& op) {
    Values carried = list_at(op, 0);
    const Values stacks = list_at(op, 1);
    std::vector<std::vector<std::optional<Tensor>>> slices(op.results.size() - carried.size());
    for (int64_t turn = 0; turn < std::get<Tensor>(stacks[0]).sizes[0]; ++turn) {
      for (const Value& stack : stacks)
        carried.emplace_back(selected(std::get<Tensor>(stack), 0, turn));
      carried = run(op.regions[0], carried);
      for (size_t i = slices.size(); i-- > 0; carried.pop_back())
        slices[i].push_back(as_tensor(carried.back()));
    }
    for (const auto& pieces : slices)
      carried.emplace_back(function_.evaluate("aten::stack.out", {pieces, int64_t{0}}));
    return carried;
  }

  Term term_of(const Value& value) {
    return match(
        value, [&](const Tensor& tensor) { return lowering_.constant(tensor); },
        [&](const auto& literal) { return Term(&lowering_, literal); });
  }

  ir::Function function_;
  Lowering lowering_;
  Kernels kernels_;
  Workspace& workspace_;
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
  NodeEvaluation evaluation(node, operands, operators, kernels, workspace);
  const size_t count = value_names(node.outputs).size();
  if (wraps_custom_update(node)) {
    evaluation.lower(unwrapped_call(node), graph);
    const std::vector<Value> results = evaluation.run();
    require(results.size() >= count, "it gives too few results");
    return {results.end() - static_cast<ptrdiff_t>(count), results.end()};
  }
  const Term::List terms = evaluation.lower(node, graph);
  evaluation.run();
  std::vector<Value> results;
  for (const Term& term : terms) results.push_back(evaluation.value_of(term));
  results.resize(count);
  return results;
}

}  // namespace etlens::compiler
