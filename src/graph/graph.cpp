#include <algorithm>
#include <unordered_set>

#include <etlens/core/text.h>
#include <etlens/graph/graph.h>

namespace etlens {

bool TensorType::admits(const Dims& actual_sizes) const {
  return std::ranges::equal(sizes, actual_sizes, [](const SymbolicSize& size, int64_t actual) {
    return !size.is_static() || size.value == actual;
  });
}

TensorType static_type(DType dtype, const Dims& sizes) {
  TensorType type{dtype};
  for (const int64_t size : sizes) type.sizes.push_back({size});
  for (const int64_t stride : contiguous_strides(sizes)) type.strides.push_back({stride});
  return type;
}

Dims largest_sizes(const TensorType& type) {
  Dims sizes;
  for (const SymbolicSize& size : type.sizes) sizes.push_back(size.value.value_or(0));
  return sizes;
}

bool is_static(const TensorType& type) {
  return std::ranges::all_of(type.sizes, &SymbolicSize::is_static);
}

std::string to_string(const TensorType& type) {
  return format(
      "{}[{}]", short_name_of(type.dtype), join(type.sizes, ", ", [](const SymbolicSize& size) {
        return size.is_static() ? std::to_string(size.value.value_or(0)) : size.expression;
      }));
}

std::vector<std::string_view> value_names(std::span<const Argument> arguments) {
  std::vector<std::string_view> names;
  for (const Argument& argument : arguments) {
    if (const auto* value = argument.get_if<ValueName>()) {
      names.emplace_back(value->name);
    } else if (const auto* list = argument.get_if<Argument::List>()) {
      std::ranges::copy(value_names(*list), std::back_inserter(names));
    }
  }
  return names;
}

std::vector<const Graph*> Node::bodies() const {
  std::vector<const Graph*> graphs;
  for (const Input& input : inputs) {
    if (const auto* body = input.argument.get_if<Argument::Body>()) graphs.push_back(body->get());
  }
  return graphs;
}

const Argument* Node::find_input(std::string_view input_name) const {
  for (const Input& input : inputs) {
    if (input.name == input_name) return &input.argument;
  }
  return nullptr;
}

std::vector<std::string_view> operand_names(const Node& node) {
  std::vector<std::string_view> names;
  for (const Node::Input& input : node.inputs) {
    std::ranges::copy(value_names({&input.argument, 1}), std::back_inserter(names));
  }
  return names;
}

std::vector<std::string_view> names_read_by(const Node& node) {
  std::vector<std::string_view> names = operand_names(node);
  for (const Graph* body : node.bodies()) {
    const auto inputs = value_names(body->inputs);
    std::unordered_set<std::string_view> own(inputs.begin(), inputs.end());
    const auto read = [&](const std::vector<std::string_view>& used) {
      std::copy_if(used.begin(), used.end(), std::back_inserter(names),
                   [&](std::string_view name) { return !own.contains(name); });
    };
    for (const Node& inner : body->nodes) {
      read(names_read_by(inner));
      for (const std::string_view name : value_names(inner.outputs)) own.insert(name);
    }
    read(value_names(body->outputs));
  }
  return names;
}

const TensorType* Graph::type_of(std::string_view name) const {
  const auto found = tensor_types.find(name);
  return found == tensor_types.end() ? nullptr : &found->second;
}

bool is_made_up_target(std::string_view target) {
  return target.find('.') == std::string_view::npos &&
         (target.starts_with('_') || target.starts_with("lifted_tensor") ||
          target.find("_constant_") != std::string_view::npos);
}

std::vector<const Argument*> ExportedGraph::user_inputs() const {
  std::vector<const Argument*> inputs;
  for (size_t i = 0; i < input_roles.size(); ++i) {
    if (input_roles[i].kind == PortRole::Kind::User) inputs.push_back(&graph.inputs.at(i));
  }
  return inputs;
}

std::set<std::string_view> ExportedGraph::changed_buffers() const {
  std::set<std::string_view> targets;
  for (const PortRole& role : output_roles) {
    using enum PortRole::Kind;
    if (role.kind == BufferMutation || role.kind == TrainedParameter) targets.insert(role.target);
  }
  return targets;
}

}  // namespace etlens
