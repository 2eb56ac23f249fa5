#include <utility>

#include <etlens/compiler/functionalize/graph_writer.h>
#include <etlens/core/error.h>

namespace etlens::compiler::functional {

const TensorType& GraphWriter::type_of(const std::string& name) const {
  const TensorType* type = graph_.type_of(name);
  require(type != nullptr, "its graph uses '{}' as a tensor, but gives it no type", name);
  return *type;
}

std::string GraphWriter::claim(std::string_view name) {
  std::string candidate(name);
  while (!taken_.insert(candidate)) candidate = format("{}_{}", name, ++suffix_);
  return candidate;
}

std::vector<Node> GraphWriter::take_nodes() {
  for (const std::string_view name : value_names(graph_.inputs)) claim(name);
  for (const Node& node : graph_.nodes) {
    for (const std::string_view name : value_names(node.outputs)) claim(name);
  }
  return std::exchange(graph_.nodes, {});
}

std::string GraphWriter::append(std::string_view op, std::vector<Node::Input> inputs,
                                const Origin& origin) {
  std::string name = claim(OpName(op).base);
  graph_.nodes.push_back({.name = name,
                          .op = std::string(op),
                          .op_type = std::string(op.substr(op.find('.') + 1)),
                          .inputs = std::move(inputs),
                          .outputs = {use_of(name)},
                          .origin = origin});
  return name;
}

std::string GraphWriter::add(std::string_view op, std::vector<Node::Input> inputs,
                             const TensorType& type, const Origin& origin) {
  std::string name = append(op, std::move(inputs), origin);
  graph_.tensor_types[name] = type;
  return name;
}

std::string GraphWriter::cast(const std::string& tensor, DType dtype, const Origin& origin) {
  TensorType type = type_of(tensor);
  if (type.dtype == dtype) return tensor;
  type.dtype = dtype;
  return add("aten.to.dtype", {{"self", use_of(tensor)}, {"dtype", {dtype}}}, type, origin);
}

Argument GraphWriter::size_of(const std::string& tensor, size_t dim, const Origin& origin) {
  const TensorType& type = type_of(tensor);
  require(dim < type.sizes.size(), "'{}' has no dimension {}", tensor, dim);
  const SymbolicSize& size = type.sizes[dim];
  if (size.is_static()) return {size.value.value_or(0)};
  const std::string name =
      append("aten.sym_size.int", {{"self", use_of(tensor)}, {"dim", {static_cast<int64_t>(dim)}}},
             origin);
  graph_.scalar_types[name] = {.size = size};
  return use_of(name);
}

Argument GraphWriter::sum(const Argument& a, const Argument& b, const Origin& origin) {
  const auto* known_a = a.get_if<int64_t>();
  const auto* known_b = b.get_if<int64_t>();
  if (known_a != nullptr && *known_a == 0) return b;
  if (known_a != nullptr && known_b != nullptr) {
    int64_t total = 0;
    require(!__builtin_add_overflow(*known_a, *known_b, &total), "a view's offset is out of range");
    return {total};
  }
  const auto size_from = [&](const Argument& term) {
    const auto* value = term.get_if<ValueName>();
    const auto* known = term.get_if<int64_t>();
    require(value != nullptr || known != nullptr, "a view's offset is not an integer");
    return known != nullptr ? SymbolicSize{*known} : graph_.scalar_types[value->name].size;
  };
  const SymbolicSize total{.expression = format("Add({}, {})", expression_of(size_from(a)),
                                                expression_of(size_from(b)))};
  const std::string name = append("_operator.add", {{"a", a}, {"b", b}}, origin);
  graph_.scalar_types[name] = {.size = total};
  return use_of(name);
}

std::string expression_of(const SymbolicSize& size) {
  return size.is_static() ? format("Integer({})", size.value.value_or(0)) : size.expression;
}

bool is_in_place(std::string_view op) {
  return op.starts_with("aten.") && OpName(op).is_in_place();
}

std::string describe_call(const Node& node) {
  const std::string location = node.origin.source().location();
  return location.empty() ? node.op : format("{} at {}", node.op, location);
}

}  // namespace etlens::compiler::functional
