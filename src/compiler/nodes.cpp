#include <etlens/compiler/lowered.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/error.h>

namespace etlens::compiler {

void for_each_name(const Argument& argument, const std::function<void(const std::string&)>& visit) {
  if (const auto* named = argument.get_if<ValueName>()) visit(named->name);
  if (const auto* items = argument.get_if<Argument::List>()) {
    for (const Argument& item : *items) for_each_name(item, visit);
  }
}

void edit_names(Argument& argument, const std::function<void(std::string&)>& edit) {
  if (auto* value = std::get_if<ValueName>(&argument.content)) {
    edit(value->name);
  } else if (auto* list = std::get_if<Argument::List>(&argument.content)) {
    for (Argument& item : *list) edit_names(item, edit);
  }
}

void for_each_operand(const Node& node, const std::function<void(const std::string&)>& visit) {
  for (const Node::Input& input : node.inputs) for_each_name(input.argument, visit);
}

void edit_bodies(Node& node, const std::function<void(Graph&)>& edit) {
  for (Node::Input& input : node.inputs) {
    if (auto* body = std::get_if<Argument::Body>(&input.argument.content)) {
      auto copy = std::make_shared<Graph>(**body);
      edit(*copy);
      *body = std::move(copy);
    }
  }
}

const std::string& name_in(const Argument& value) {
  const auto* named = value.get_if<ValueName>();
  if (named == nullptr) fail("found a literal where a named value was expected");
  return named->name;
}

std::optional<double> literal_number(const Argument& argument) {
  if (const auto* real = argument.get_if<double>()) return *real;
  if (const auto* integer = argument.get_if<int64_t>()) return static_cast<double>(*integer);
  if (const auto* flag = argument.get_if<bool>()) return *flag ? 1 : 0;
  return std::nullopt;
}

std::optional<Dims> literal_integers(const Argument& argument) {
  const auto* items = argument.get_if<Argument::List>();
  if (items == nullptr) return std::nullopt;
  Dims integers;
  for (const Argument& item : *items) {
    const auto* integer = item.get_if<int64_t>();
    if (integer == nullptr) return std::nullopt;
    integers.push_back(*integer);
  }
  return integers;
}

void set_call(Node& node, std::string_view op, std::vector<Argument> arguments) {
  const Operator* entry = operator_for(op);
  if (entry == nullptr) fail("the stock runtime has no {}", op);
  const Signature signature(entry->signature);
  require(arguments.size() == signature.parameters.size(), "{} takes {} arguments, not {}", op,
          signature.parameters.size(), arguments.size());
  node.op = op;
  node.op_type = op;
  node.inputs.clear();
  for (size_t i = 0; i < arguments.size(); ++i) {
    node.inputs.push_back({std::string(signature.parameters[i].name), std::move(arguments[i])});
  }
}

}  // namespace etlens::compiler
