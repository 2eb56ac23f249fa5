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

std::vector<const ValueName*> result_names(const Node& node) {
  std::vector<const ValueName*> names;
  const std::function<void(const Argument&)> add = [&](const Argument& output) {
    const auto* items = output.get_if<Argument::List>();
    if (items == nullptr) return names.push_back(output.get_if<ValueName>());
    std::ranges::for_each(*items, add);
  };
  std::ranges::for_each(node.outputs, add);
  return names;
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

std::string wrapped_operator(const Argument& argument) {
  const auto* op = argument.get_if<std::string>();
  require(op != nullptr, "it does not name the operator that it wraps");
  constexpr std::string_view kPrefix = "ops.";
  const size_t prefix = op->rfind(kPrefix);
  return prefix == std::string::npos ? *op : op->substr(prefix + kPrefix.size());
}

Node unwrapped_call(const Node& node) {
  Node call{.op = wrapped_operator(node.inputs.empty() ? Argument() : node.inputs[0].argument)};
  const Argument* bases = node.find_input("_all_bases");
  const auto* base_list = bases != nullptr ? bases->get_if<Argument::List>() : nullptr;
  constexpr std::string_view kSuffix = "_base_index";
  for (const Node::Input& input : std::span(node.inputs).subspan(1)) {
    const auto* base = input.argument.get_if<int64_t>();
    if (!input.name.starts_with('_')) {
      call.inputs.push_back(input);
    } else if (input.name.ends_with(kSuffix) && base != nullptr && base_list != nullptr) {
      require(*base >= 0 && *base < std::ssize(*base_list), "it has no base {}", *base);
      call.inputs.push_back(
          {input.name.substr(1, input.name.size() - 1 - kSuffix.size()), (*base_list)[*base]});
    } else {
      require(&input.argument == bases, "it changes only a part of a tensor");
    }
  }
  return call;
}

bool is_guard(const Node& node) {
  return OpName(node.op).base == "sym_ite" && !node.inputs.empty() &&
         node.inputs.back().argument.get_if<std::string>() != nullptr;
}

}  // namespace etlens::compiler
