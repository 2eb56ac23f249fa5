#include <set>
#include <utility>

#include <etlens/compiler/passes/rewriter.h>
#include <etlens/core/name_map.h>
#include <etlens/core/text.h>

namespace etlens::compiler {
namespace {

template <class T>
T entry_for(const NameMap<T>& entries, const Argument& value) {
  const auto* named = value.get_if<ValueName>();
  const auto found = named != nullptr ? entries.find(named->name) : entries.end();
  return found != entries.end() ? found->second : T{};
}

void count_reads(const Graph& graph, NameMap<size_t>& counts) {
  const auto count = [&](const std::string& name) { ++counts[name]; };
  for (const Node& node : graph.nodes) {
    for_each_operand(node, count);
    for (const Graph* body : node.bodies()) count_reads(*body, counts);
  }
  for (const Argument& output : graph.outputs) for_each_name(output, count);
}

std::string folded_target(const Model& model, std::string_view weight_path) {
  std::string target = format("{}_folded", weight_path);
  for (size_t number = model.exported.input_roles.size(); model.weights.contains(target);) {
    target = format("{}_folded_{}", weight_path, ++number);
  }
  return target;
}

}  // namespace

Rewriter::Rewriter(Model& model) : model_(model) {
  const ExportedGraph& exported = model.exported;
  const std::set<std::string_view> changed = exported.changed_buffers();
  for (size_t i = 0; i < exported.input_roles.size(); ++i) {
    const PortRole& role = exported.input_roles[i];
    if (role.kind == PortRole::Kind::User || changed.contains(role.target)) continue;
    const auto weight = model.weights.find(role.target);
    if (weight == model.weights.end() || !weight->second.has_data()) continue;
    const std::string& name = name_in(exported.graph.inputs[i]);
    constants_[name] = &weight->second;
    if (!is_made_up_target(role.target)) weight_paths_[name] = role.target;
  }
  count_reads(exported.graph, use_counts_);
}

void Rewriter::run(const std::function<Verdict(Node&)>& visit) {
  rewrite(model_.exported.graph, visit);
}

void Rewriter::rewrite(Graph& graph, const std::function<Verdict(Node&)>& visit) {
  std::deque<Node> kept;
  std::deque<Node>* const outer = std::exchange(kept_, &kept);
  for (Node& node : graph.nodes) {
    for (Node::Input& input : node.inputs) apply_replacements(input.argument);
    edit_bodies(node, [&](Graph& body) { rewrite(body, visit); });
    if (!node.bodies().empty() || visit(node) == Verdict::Keep) append(std::move(node));
  }
  for (Argument& output : graph.outputs) apply_replacements(output);

  graph.nodes.clear();
  for (Node& node : kept) {
    for (const Argument& output : node.outputs) producers_.erase(name_in(output));
    graph.nodes.push_back(std::move(node));
  }
  kept_ = outer;
}

void Rewriter::apply_replacements(Argument& argument) const {
  if (replacements_.empty()) return;
  edit_names(argument, [&](std::string& name) {
    if (const auto found = replacements_.find(name); found != replacements_.end()) {
      name = found->second;
    }
  });
}

void Rewriter::append(Node node) {
  Node& kept = kept_->emplace_back(std::move(node));
  for (const Argument& output : kept.outputs) producers_[name_in(output)] = &kept;
}

void Rewriter::replace(const Argument& value, const Argument& replacement) {
  replacements_[name_in(value)] = name_in(replacement);
  use_counts_[name_in(replacement)] += use_count(value);
}

Argument Rewriter::insert_before(const Node& node, std::string_view op,
                                 std::vector<Argument> arguments, TensorType type) {
  Graph& top = model_.exported.graph;
  std::string name = format("{}_{}", name_in(node.outputs.at(0)), OpName(op).base);
  while (top.tensor_types.contains(name) || top.scalar_types.contains(name)) name += '_';
  top.tensor_types[name] = std::move(type);

  Node added{.name = name, .outputs = {{ValueName{name}}}, .origin = node.origin};
  set_call(added, op, std::move(arguments));
  append(std::move(added));
  return {ValueName{name}};
}

Argument Rewriter::new_constant(std::string_view stem, const Tensor& tensor,
                                std::string_view weight_path) {
  const std::string target = weight_path.empty() ? "" : folded_target(model_, weight_path);
  const std::string name = add_constant(model_, stem, tensor, target);
  constants_[name] = &model_.weights.at(target.empty() ? name : target);
  weight_paths_[name] = weight_path;
  return {ValueName{name}};
}

std::string Rewriter::weight_path(const Argument& value) const {
  return entry_for(weight_paths_, value);
}

Node* Rewriter::producer(const Argument& value) const { return entry_for(producers_, value); }

const Tensor* Rewriter::constant(const Argument& value) const {
  return entry_for(constants_, value);
}

const TensorType* Rewriter::type(const Argument& value) const {
  const auto* named = value.get_if<ValueName>();
  return named != nullptr ? model_.exported.graph.type_of(named->name) : nullptr;
}

std::optional<Dims> Rewriter::static_sizes(const Argument& value) const {
  const TensorType* found = type(value);
  if (found == nullptr || !is_static(*found)) return std::nullopt;
  return largest_sizes(*found);
}

size_t Rewriter::use_count(const Argument& value) const { return entry_for(use_counts_, value); }

}  // namespace etlens::compiler
