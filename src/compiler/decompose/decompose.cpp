// Walks an exported graph, lowers each node, and holds the results to the types that it declares.
#include <etlens/compiler/decompose/control_flow.h>
#include <etlens/compiler/decompose/declared_types.h>
#include <etlens/compiler/decompose/decompose.h>
#include <etlens/compiler/decompose/guards.h>
#include <etlens/compiler/decompose/left_out.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/name_map.h>

namespace etlens::compiler {
namespace {

// Whether a value may start in the middle of its storage, as a slice does, or a view of one.
bool may_start_inside_storage(std::string_view name, const Graph& graph) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const std::vector<std::string_view> results = value_names(node->outputs);
    if (std::find(results.begin(), results.end(), name) == results.end()) continue;
    const Traits& traits = traits_of(node->op);
    const auto* source =
        node->inputs.empty() ? nullptr : node->inputs[0].argument.get_if<ValueName>();
    if (source == nullptr || traits.aliasing == Aliasing::Never) return false;
    if (traits.is(Family::Slice, Family::Split) || traits.reads_memory_order) return true;
    name = source->name;
  }
  return false;
}

// as_strided addresses its source's storage, and we store every tensor in row-major order. Throws
// for a call that would then read other elements than in PyTorch. Any other node passes.
void require_row_major_source(const Node& node, const Graph& graph) {
  if (!OpName(node.op).base.starts_with("as_strided") || node.inputs.empty()) return;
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
  Decomposer(const Model& model, const CompileOptions& options, ir::Module& module)
      : source_(model.exported),
        model_(model),
        function_(module.methods.emplace_back()),
        lowering_(function_, *options.operators, options.target),
        declared_(source_, lowering_.symbols()) {
    lowering_.repeats_shared_heads = options.llm.has_value();
    lowering_.node_rules = options.rules;
    lowering_.allows_training =
        std::ranges::count(source_.output_roles, PortRole::Kind::Gradient, &PortRole::kind) > 0;
    if (options.keeps_guards) guards_.emplace(lowering_, declared_);
    for (const ir::StateBuffer& buffer : module.state) {
      if (std::ranges::binary_search(buffer.methods, module.methods.size() - 1)) {
        state_[buffer.name] = &buffer;
      }
    }
  }

  void run() {
    Scope top{&source_.graph};
    for (size_t i = 0; i < source_.graph.inputs.size(); ++i) add_input(i, top);
    if (guards_) check_inputs(*guards_, top);
    const Term::List outputs = lower_nodes(top);
    report_failures();
    lowering_.add(ir::Op::Kind::Yield, outputs);
    function_.name = model_.name;
    function_.output_roles = source_.output_roles;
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
    const auto* named = input.get_if<ValueName>();
    if (named == nullptr) return function_.inputs.push_back(resolve(input, top).argument());
    require(role.kind != PortRole::Kind::Other, "its input {} is a token or a custom object",
            named->name);

    const Term term = lowering_.define(named->name, declared_.type_of(source_.graph, named->name));
    top.values[named->name] = term;
    function_.inputs.push_back(term.argument());
    ir::ValueInfo& value = function_[id_of(term)];
    value.role = role;
    require_bounded_input(named->name, value.type.sizes);
    if (role.kind == PortRole::Kind::User) return;
    const Tensor& weight = model_.weights.at(role.target);
    require(value.type.is_tensor() && shape_of(weight.sizes) == value.type.sizes &&
                weight.dtype == value.type.dtype,
            "the weight {} is not of the type that the graph declares", role.target);
    if (const auto buffer = state_.find(role.target); buffer != state_.end()) {
      value.state = buffer->second;
    } else {
      value.constant = weight;
      if (!is_made_up_target(role.target)) value.weight_path = role.target;
    }
  }

  void require_bounded_input(const std::string& input, const Shape& sizes) {
    const auto unbounded = std::ranges::find_if(
        sizes, [&](const auto& size) { return !lowering_.symbols().upper_bound(size); });
    if (unbounded == sizes.end()) return;
    throw Error(
        format("dimension {} of the input {} is dynamic, and has no upper bound to plan memory for",
               unbounded - sizes.begin(), input),
        format(
            "Compile it with a maximum, as in --max-dim {}:{}=1024, or export it with one, as in "
            "torch.export.Dim(\"n\", max=1024)",
            input, unbounded - sizes.begin()));
  }

  void check_inputs(Guards& guards, const Scope& top) {
    // Every instruction has a source line, so these borrow the model's first.
    const auto first = std::ranges::find_if(source_.graph.nodes, [&](const Node& node) {
      const std::vector<std::string_view> results = value_names(node.outputs);
      return !results.empty() && source_.graph.type_of(results[0]) != nullptr;
    });
    if (first != source_.graph.nodes.end()) lowering_.set_source(*first);
    for (const Argument* input : source_.user_inputs()) {
      const auto* value = input->get_if<ValueName>();
      guards.check_input(value != nullptr ? value->name : "", resolve(*input, top));
    }
    // With static sizes alone, what the export assumed holds for every call.
    if (source_.symbol_ranges.empty()) return;
    for (const std::string& code : source_.guards) guards.check_guard(code);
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
        lowering_.require_bounds();
      } catch (const Error& error) {
        // A payload declares no types, so all that follows would fail too.
        if (node.origin.layer)
          fail("its node {}, {}: {}", *node.origin.layer, node.op, error.cause());
        // Stand-ins for its results let the walk go on, so that every failure is found at once.
        Failure& failure = failures_[node.op];
        const std::string reason =
            find_left_out(node.op) != nullptr ? why_unsupported(node.op) : error.cause();
        if (failure.count++ == 0) failure = {reason, node.origin.source().location(), 1};
        for (const std::string_view name : value_names(node.outputs)) {
          scope.values[std::string(name)] = stand_in_for(*scope.graph, std::string(name));
        }
      }
    }
    Term::List outputs;
    for (const Argument& output : scope.graph->outputs) outputs.push_back(resolve(output, scope));
    return outputs;
  }

  Term stand_in_for(const Graph& graph, const std::string& name) {
    const TensorType* type = graph.type_of(name);
    ir::Type stated;
    try {
      stated = declared_.type_of(graph, name);
    } catch (const Error&) {  // Its type may be just what could not be read.
      stated = type != nullptr ? ir::Type{type->dtype, shape_of(largest_sizes(*type))}
                               : lowering_.symbols().unknown_number(DType::Int64);
    }
    for (SizeExpression& size : stated.sizes) {
      if (!lowering_.symbols().upper_bound(size)) size = lowering_.symbols().unknown({0, 2});
    }
    return lowering_.define("failed", std::move(stated));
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
    const std::string_view name = OpName(node.op).base;
    if (name == "_assert_scalar" || name == "_assert_async" || is_guard(node)) {
      const std::string message =
          arguments.size() > 1 ? arguments.back().text() : "an assertion fails";
      if (guards_) guards_->check_assertion(item_of(arguments, 0), message);
      return {};
    }
    if (guards_ && (name == "squeeze" || name == "squeeze_copy")) {
      guards_->check_squeeze(node, *scope.graph, item_of(arguments, 0));
    }
    if (!node.bodies().empty()) {
      return lower_control_flow(lowering_, node, arguments,
                                [&](const Graph& body, const Term::List& inputs) {
                                  return lower_body(body, inputs, scope);
                                });
    }
    Term result = lowering_.call_node(node, *scope.graph, arguments);
    if (node.op == "aten.masked_select.default")
      correct_selected_count(node, *scope.graph, arguments[0], result);
    // torchvision states that at least 2 boxes are kept, though an image may have none.
    if (node.op == "torchvision.nms.default") overrule_count(node, *scope.graph, result, ">=");
    return result;
  }

  // Export bounds the count by the size of `self`, even where that is broadcast to a larger mask.
  void correct_selected_count(const Node& node, const Graph& graph, const Term& self,
                              const Term& result) {
    double stated = 1;
    for (int64_t dim = 0; dim < self.rank(); ++dim)
      stated *= static_cast<double>(self.largest_size(dim));
    if (static_cast<double>(result.largest_size(0)) <= stated) return;
    overrule_count(node, graph, result, "<=");
  }

  // Makes the length of the node's result what its rule found, whatever limit export states.
  void overrule_count(const Node& node, const Graph& graph, const Term& result,
                      std::string_view relation) {
    const TensorType* type = graph.type_of(item_of(value_names(node.outputs), 0));
    if (type == nullptr) return;
    const std::string symbol =
        declared_.overrule(item_of(type->sizes, 0), lowering_.type(result).sizes[0]);
    if (guards_) guards_->ignore(format("{} {} ", symbol, relation));
  }

  void bind_results(const Node& node, const Term& lowered, Scope& scope) {
    const std::vector<const ValueName*> outputs = result_names(node);
    Term::List results;
    flatten_terms(lowered, results);
    for (size_t i = 0; i < outputs.size() && i < results.size(); ++i) {
      const auto* value = outputs[i];
      if (value == nullptr) continue;
      Term result = results[i];
      const TensorType* type = scope.graph->type_of(value->name);
      if (type != nullptr && result.is_tensor()) {
        result = result.to(type->dtype);
        declared_.reconcile(lowering_.type(result), *type,
                            value->name.find("_unused_") != std::string::npos);
      } else if (result.is_value() && scope.graph->scalar_types.contains(value->name)) {
        declared_.reconcile(lowering_.type(result), scope.graph->scalar_types.at(value->name));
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
                "Change those lines, and export again", {}, Error::Kind::Unsupported);
  }

  const ExportedGraph& source_;
  const Model& model_;
  ir::Function& function_;
  std::map<std::string_view, const ir::StateBuffer*> state_;  // By name.
  Lowering lowering_;
  DeclaredTypes declared_;
  std::optional<Guards> guards_;
  std::map<std::string, Failure> failures_;  // By operator.
};

}  // namespace

ir::Function& decompose(const Model& model, const CompileOptions& options, ir::Module& module) {
  Decomposer(model, options, module).run();
  return module.methods.back();
}

}  // namespace etlens::compiler
