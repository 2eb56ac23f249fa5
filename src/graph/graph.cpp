#include <etlens/core/text.h>
#include <etlens/graph/graph.h>

namespace etlens {

bool TensorType::admits(const Dims& actual_sizes) const {
  return std::equal(sizes.begin(), sizes.end(), actual_sizes.begin(), actual_sizes.end(),
                    [](const SymbolicSize& size, int64_t actual) {
                      return !size.is_static() || size.value == actual;
                    });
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
      const auto inner = value_names(*list);
      names.insert(names.end(), inner.begin(), inner.end());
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

std::string_view base_name_of_op(std::string_view op) {
  op.remove_prefix(op.find('.') + 1);  // Nothing, when there is no namespace.
  return op.substr(0, op.find('.'));
}

const TensorType* Graph::type_of(std::string_view name) const {
  const auto found = tensor_types.find(std::string(name));
  return found == tensor_types.end() ? nullptr : &found->second;
}

}  // namespace etlens
