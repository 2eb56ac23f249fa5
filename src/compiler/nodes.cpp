#include <etlens/compiler/nodes.h>
#include <etlens/core/error.h>
#include <etlens/core/op_name.h>

namespace etlens::compiler {

void edit_names(Argument& argument, const std::function<void(std::string&)>& edit) {
  if (auto* value = std::get_if<ValueName>(&argument.content)) {
    edit(value->name);
  } else if (auto* list = std::get_if<Argument::List>(&argument.content)) {
    for (Argument& item : *list) edit_names(item, edit);
  }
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

bool is_guard(const Node& node) {
  return OpName(node.op).base == "sym_ite" && !node.inputs.empty() &&
         node.inputs.back().argument.get_if<std::string>() != nullptr;
}

}  // namespace etlens::compiler
