// Walks an exported graph, lowers each node, and holds the results to the types that it declares.
#include <set>

#include <etlens/compiler/decompose/as_strided.h>
#include <etlens/compiler/decompose/control_flow.h>
#include <etlens/compiler/decompose/declared_types.h>
#include <etlens/compiler/passes/passes.h>
#include <etlens/core/name_map.h>

namespace etlens::compiler {
namespace {

class Decomposer {
 public:
  Decomposer(const ExportedGraph& source, Model& model)
      : source_(source),
        declared_(source),
        changed_buffers_(source.changed_buffers()),
        model_(model),
        lowering_(model) {}

  void run() {
    Scope top{&source_.graph};
    for (size_t i = 0; i < source_.graph.inputs.size(); ++i) add_input(i, top);
    const Term::List outputs = lower_nodes(top);
    report_failures();
    for (const Term& output : outputs) model_.exported.graph.outputs.push_back(output.argument());
    lowering_.finish();
  }

 private:
  struct Scope {
    const Graph* graph;
    const Scope* outer = nullptr;
    NameMap<Term> values;
  };

  struct Failure {
    std::string reason;
    std::string place;  // Of the first.
    size_t count = 0;
  };

  void add_input(size_t index, Scope& top) {
    const Argument& input = source_.graph.inputs[index];
    const PortRole& role = source_.input_roles[index];
    model_.exported.graph.inputs.push_back(input);
    const auto* value = input.get_if<ValueName>();
    if (value == nullptr) return;
    require(role.kind != PortRole::Kind::Other, "its input {} is a token or a custom object",
            value->name);

    ValueFacts facts = declared_.facts_of(source_.graph, value->name);
    if (facts.is_tensor() && facts.is_unbounded) refuse_unbounded(value->name);
    if (role.kind != PortRole::Kind::User) {
      const auto weight = model_.weights.find(role.target);
      require(weight != model_.weights.end() && weight->second.has_data(),
              "the weight {} has no data", role.target);
      require(facts.is_tensor() && weight->second.sizes == facts.tensor().sizes &&
                  weight->second.dtype == facts.tensor().dtype,
              "the weight {} is not of the type that the graph declares", role.target);
      if (!changed_buffers_.contains(role.target)) facts.constant = weight->second;
    }
    top.values[value->name] = lowering_.define(value->name, std::move(facts));
  }

  [[noreturn]] void refuse_unbounded(const std::string& input) const {
    const std::vector<SymbolicSize>& sizes = source_.graph.type_of(input)->sizes;
    const auto unbounded = std::find_if(
        sizes.begin(), sizes.end(), [&](const auto& size) { return !declared_.has_bound(size); });
    throw Error(
        format("dimension {} of the input {} is dynamic, and has no upper bound to plan memory for",
               unbounded - sizes.begin(), input),
        "Export it with a maximum, as in torch.export.Dim(\"n\", max=1024)");
  }

  Term resolve(const Argument& argument, const Scope& scope) {
    return lowering_.term_for(argument, [&](const std::string& name) {
      for (const Scope* each = &scope; each != nullptr; each = each->outer) {
        const auto found = each->values.find(name);
        if (found != each->values.end()) return found->second;
      }
      fail("it uses {}, which nothing gives", name);
    });
  }

  Term::List lower_nodes(Scope& scope) {
    for (const Node& node : scope.graph->nodes) {
      try {
        bind_results(node, lower_node(node, scope), scope);
      } catch (const Error& error) {
        // Stand-ins for its results let the walk go on, so that every failure is found at once.
        Failure& failure = failures_[node.op];
        if (failure.count++ == 0) failure = {error.cause(), node.origin.source().location(), 1};
        for (const std::string_view name : value_names(node.outputs)) {
          ValueFacts facts = declared_.facts_of(*scope.graph, std::string(name));
          facts.is_unbounded = false;
          scope.values[std::string(name)] = lowering_.define("failed", std::move(facts));
        }
      }
    }
    Term::List outputs;
    for (const Argument& output : scope.graph->outputs) outputs.push_back(resolve(output, scope));
    return outputs;
  }

  Term::List lower_body(const Graph& body, const Term::List& inputs, const Scope& outer) {
    require(inputs.size() >= body.inputs.size(), "a body has more inputs than it is given");
    Scope inner{&body, &outer};
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      if (const auto* value = body.inputs[i].get_if<ValueName>())
        inner.values[value->name] = inputs[i];
    }
    Term::List outputs;
    flatten_terms(lower_nodes(inner), outputs);
    return outputs;
  }

  Term lower_node(const Node& node, const Scope& scope) {
    require_row_major_source(node, *scope.graph);
    lowering_.set_source(node);
    Term::List arguments;
    for (const Node::Input& input : node.inputs) {
      if (input.argument.get_if<Argument::Body>() != nullptr) continue;
      arguments.push_back(resolve(input.argument, scope));
    }
    if (!node.bodies().empty()) {
      return lower_control_flow(lowering_, node, arguments,
                                [&](const Graph& body, const Term::List& inputs) {
                                  return lower_body(body, inputs, scope);
                                });
    }
    return lowering_.call_node(node, *scope.graph, arguments);
  }

  void bind_results(const Node& node, const Term& lowered, Scope& scope) {
    Term::List outputs;
    Term::List results;
    flatten_terms({nullptr, {node.outputs}}, outputs);
    flatten_terms(lowered, results);
    for (size_t i = 0; i < outputs.size() && i < results.size(); ++i) {
      const auto* value = outputs[i].argument().get_if<ValueName>();
      if (value == nullptr) continue;
      Term result = results[i];
      const TensorType* type = scope.graph->type_of(value->name);
      if (type != nullptr && result.is_tensor()) {
        result = result.to(type->dtype);
        declared_.reconcile(lowering_.facts(result), *type,
                            value->name.find("_unused_") != std::string::npos);
      } else if (result.is_value() && lowering_.facts(result).is_unbounded &&
                 scope.graph->scalar_types.contains(value->name)) {
        const ValueFacts declared = declared_.facts_of(*scope.graph, value->name);
        if (!declared.is_unbounded) lowering_.facts(result) = declared;
      }
      scope.values[value->name] = result;
    }
  }

  void report_failures() const {
    if (failures_.empty()) return;
    const auto line = [](const auto& entry) {
      const Failure& failure = entry.second;
      return format("{}{}{} ({})", entry.first, failure.place.empty() ? "" : " at " + failure.place,
                    failure.count > 1 ? format(" and {} more", failure.count - 1) : "",
                    failure.reason);
    };
    throw Error(format("{} cannot be compiled: {}", counted(failures_.size(), "operator"),
                       join(failures_, "; ", line)),
                "Rewrite those lines, or call run_decompositions() on the exported program before "
                "saving it");
  }

  const ExportedGraph& source_;
  DeclaredTypes declared_;
  std::set<std::string_view> changed_buffers_;
  Model& model_;
  Lowering lowering_;
  std::map<std::string, Failure> failures_;  // By operator.
};

}  // namespace

void decompose(Model& model) {
  const ExportedGraph source = std::move(model.exported);
  model.exported = {{},
                    source.input_roles,
                    source.output_roles,
                    source.input_tree,
                    source.output_tree,
                    source.symbol_ranges,
                    source.schema_version};
  Decomposer(source, model).run();
}

}  // namespace etlens::compiler
