// Walks an exported graph, lowers each node, and holds the results to the types that it declares.
#include <set>

#include <etlens/compiler/decompose/control_flow.h>
#include <etlens/compiler/passes/passes.h>
#include <etlens/graph/symbolic.h>

namespace etlens::compiler {
namespace {

// Whether a value may start in the middle of its storage, as a slice does, or a view of one.
bool may_start_inside_storage(std::string_view name, const Graph& graph) {
  static const std::set<std::string_view> kParts = {
      "as_strided", "chunk", "diagonal",         "narrow",       "select",
      "slice",      "split", "split_with_sizes", "tensor_split", "unbind"};
  static const std::set<std::string_view> kWholeViews = {
      "alias",   "contiguous", "detach", "expand", "flatten",   "permute",
      "reshape", "squeeze",    "t",      "to",     "transpose", "unflatten",
      "unfold",  "unsqueeze",  "view",   "view_as"};
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const std::vector<std::string_view> results = value_names(node->outputs);
    if (std::find(results.begin(), results.end(), name) == results.end()) continue;
    const std::string_view op = base_name_of_op(node->op);
    const auto* source =
        node->inputs.empty() ? nullptr : node->inputs[0].argument.get_if<ValueName>();
    if (source == nullptr || !kWholeViews.contains(op)) return kParts.contains(op);
    name = source->name;
  }
  return false;
}

// as_strided addresses its source's storage, and we store every tensor in row-major order.
void require_row_major_source(const Node& node, const Graph& graph) {
  if (!base_name_of_op(node.op).starts_with("as_strided") || node.inputs.empty()) return;
  const auto* source = node.inputs[0].argument.get_if<ValueName>();
  const TensorType* type = source != nullptr ? graph.type_of(source->name) : nullptr;
  if (type == nullptr || type->strides.size() != type->sizes.size()) return;
  for (const Node::Input& input : node.inputs) {
    require(input.name != "storage_offset" || input.argument.get_if<None>() != nullptr ||
                !may_start_inside_storage(source->name, graph),
            "its offset counts from the start of a tensor of which its source is only a part");
  }
  uint64_t stride = 1;
  for (size_t dim = type->sizes.size(); dim-- > 0;) {
    const auto size = static_cast<uint64_t>(type->sizes[dim].value.value_or(1));
    const auto found = static_cast<uint64_t>(type->strides[dim].value.value_or(stride));
    require(size <= 1 || found == stride, "its source is not contiguous");
    stride *= size;
  }
}

class Decomposer {
 public:
  Decomposer(const ExportedGraph& source, Model& model)
      : source_(source),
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
    std::unordered_map<std::string, Term> values;
  };

  struct Failure {
    std::string reason;
    std::string place;  // Of the first.
    size_t count = 0;
  };

  // Sample 0 has every symbol at its maximum. Sizes of 0 and 1 are special, so the other avoids
  // them.
  std::optional<int64_t> sample_of(const SymbolicSize& size, size_t sample) const {
    if (size.is_static()) return size.value;
    return evaluate_size(size.expression, [&](std::string_view symbol) -> std::optional<int64_t> {
      const auto range = source_.symbol_ranges.find(std::string(symbol));
      // Export writes "no limit" as a number near the end of the integers.
      if (range == source_.symbol_ranges.end() ||
          range->second.max.value_or(INT64_MAX) > INT32_MAX) {
        return std::nullopt;
      }
      const int64_t most = *range->second.max;
      return sample == 0 ? most
                         : std::min(most, std::max<int64_t>(range->second.min.value_or(2), 2));
    });
  }

  ValueFacts declared_facts(const TensorType& type) const {
    ValueFacts facts;
    for (const size_t sample : {0, 1}) {
      Dims sizes;
      for (const SymbolicSize& size : type.sizes) {
        const std::optional<int64_t> value = sample_of(size, sample);
        facts.is_unbounded |= !value;
        sizes.push_back(std::max<int64_t>(value.value_or(size.value.value_or(2)), 0));
      }
      facts.samples[sample] = Tensor::without_data(type.dtype, sizes);
    }
    for (const SymbolicSize& size : type.sizes) facts.expressions.push_back(size.expression);
    return facts;
  }

  ValueFacts declared_facts(const ScalarType& type) const {
    ValueFacts facts{.expressions = {"?"}};
    for (const size_t sample : {0, 1}) {
      const std::optional<int64_t> value =
          type.kind == ScalarType::Kind::Int ? sample_of(type.size, sample) : std::nullopt;
      facts.is_unbounded |= !value;
      facts.samples[sample] = type.kind == ScalarType::Kind::Int    ? Value(value.value_or(2))
                              : type.kind == ScalarType::Kind::Bool ? Value(true)
                                                                    : Value(1.0);
    }
    return facts;
  }

  ValueFacts declared_facts(const Graph& graph, const std::string& name) const {
    if (const TensorType* type = graph.type_of(name)) return declared_facts(*type);
    const auto scalar = graph.scalar_types.find(name);
    return declared_facts(scalar != graph.scalar_types.end() ? scalar->second
                                                             : ScalarType{.size = {2}});
  }

  void add_input(size_t index, Scope& top) {
    const Argument& input = source_.graph.inputs[index];
    const PortRole& role = source_.input_roles[index];
    model_.exported.graph.inputs.push_back(input);
    const auto* value = input.get_if<ValueName>();
    if (value == nullptr) return;
    require(role.kind != PortRole::Kind::Other, "its input {} is a token or a custom object",
            value->name);

    ValueFacts facts = declared_facts(source_.graph, value->name);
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
    const auto unbounded = std::find_if(sizes.begin(), sizes.end(),
                                        [&](const auto& size) { return !sample_of(size, 0); });
    throw Error(
        format("dimension {} of the input {} is dynamic, and has no upper bound to plan memory for",
               unbounded - sizes.begin(), input),
        "Export it with a maximum, as in torch.export.Dim(\"n\", max=1024)");
  }

  Term resolve(const Argument& argument, const Scope& scope) {
    if (const auto* items = argument.get_if<Argument::List>()) {
      Term::List terms;
      for (const Argument& item : *items) terms.push_back(resolve(item, scope));
      return terms;
    }
    const auto* value = argument.get_if<ValueName>();
    if (value == nullptr) return {&lowering_, argument};
    for (const Scope* each = &scope; each != nullptr; each = each->outer) {
      if (const auto found = each->values.find(value->name); found != each->values.end())
        return found->second;
    }
    fail("it uses {}, which nothing gives", value->name);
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
          ValueFacts facts = declared_facts(*scope.graph, std::string(name));
          facts.is_unbounded = false;
          scope.values[std::string(name)] = lowering_.define("failed", std::move(facts));
        }
      }
    }
    Term::List outputs;
    for (const Argument& output : scope.graph->outputs) outputs.push_back(resolve(output, scope));
    return outputs;
  }

  Term lower_node(const Node& node, const Scope& scope) {
    require_row_major_source(node, *scope.graph);
    lowering_.set_origin(node.origin);
    Term::List arguments;
    for (const Node::Input& input : node.inputs) {
      if (input.argument.get_if<Argument::Body>() != nullptr) continue;
      arguments.push_back(resolve(input.argument, scope));
    }
    if (!node.bodies().empty()) {
      return lower_control_flow(
          lowering_, node, arguments, [&](const Graph& body, const Term::List& inputs) {
            require(inputs.size() >= body.inputs.size(), "a body has more inputs than it is given");
            Scope inner{&body, &scope};
            for (size_t i = 0; i < body.inputs.size(); ++i) {
              if (const auto* value = body.inputs[i].get_if<ValueName>())
                inner.values[value->name] = inputs[i];
            }
            Term::List outputs;
            flatten_terms(lower_nodes(inner), outputs);
            return outputs;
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
        reconcile(lowering_.facts(result), *type,
                  value->name.find("_unused_") != std::string::npos);
      } else if (result.argument().get_if<ValueName>() != nullptr &&
                 lowering_.facts(result).is_unbounded &&
                 scope.graph->scalar_types.contains(value->name)) {
        const ValueFacts declared = declared_facts(*scope.graph, value->name);
        if (!declared.is_unbounded) lowering_.facts(result) = declared;
      }
      scope.values[value->name] = result;
    }
  }

  // The export knows exactly which sizes are static, and may know bounds that the samples miss.
  void reconcile(ValueFacts& facts, const TensorType& type, bool is_unused) const {
    const ValueFacts declared = declared_facts(type);
    const auto refuse = [&] {
      fail("its result came out as {} instead of {}", type_string(facts.tensor()), to_string(type));
    };
    if (facts.tensor().rank() != type.sizes.size()) return is_unused ? void() : refuse();
    for (size_t dim = 0; dim < type.sizes.size(); ++dim) {
      const bool is_doubtful = !facts.expressions[dim].empty() &&
                               facts.tensor(0).sizes[dim] == facts.tensor(1).sizes[dim];
      if (type.sizes[dim].is_static() && facts.expressions[dim].empty()) {
        if (facts.tensor().sizes[dim] != type.sizes[dim].value && !is_unused) refuse();
        continue;
      }
      if (sample_of(type.sizes[dim], 0) && (is_doubtful || type.sizes[dim].is_static())) {
        for (const size_t sample : {0, 1})
          facts.tensor(sample).sizes[dim] = declared.tensor(sample).sizes[dim];
      } else {
        require(!facts.is_unbounded,
                "dimension {} of its result depends on data and has no upper bound; state one with "
                "torch._check(n <= 1024)",
                dim);
      }
      facts.expressions[dim] = type.sizes[dim].expression;
    }
    facts.is_unbounded = false;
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
