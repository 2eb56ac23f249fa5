#include <etlens/core/overloaded.h>
#include <etlens/ir/print.h>

namespace etlens::ir {
namespace {

std::string name_of(const Function& function, Id id) {
  return function[id].name.empty() ? format("%{}", static_cast<int32_t>(id)) : function[id].name;
}

std::string definitions(const Function& function, const std::vector<Id>& ids) {
  return join(ids, ", ", [&](Id id) {
    return format("{}: {}", name_of(function, id), to_string(function.type(id)));
  });
}

std::string arguments_text(const Function& function, const Argument::List& arguments) {
  return join(arguments, ", ", [&](const Argument& argument) {
    return match(
        argument.content, [&](Id id) { return name_of(function, id); },
        [&](const Argument::List& items) { return "[" + arguments_text(function, items) + "]"; },
        [](DType dtype) { return std::string(short_name_of(dtype)); },
        [](const auto& literal) { return describe(Value(literal)); });
  });
}

std::string region_text(const Function& function, const Region& region, const std::string& indent) {
  std::string text;
  for (const Op& op : region.ops) {
    if (op.is_removed) continue;
    text += format("{}{}\n", indent, to_string(function, op));
    for (const Region& inner : op.regions) {
      text += format("{}region({})\n{}", indent, definitions(function, inner.parameters),
                     region_text(function, inner, indent + "  "));
    }
  }
  return text;
}

}  // namespace

std::string to_string(const Function& function) {
  return region_text(function, function.body(), "");
}

std::string to_string(const Function& function, const Op& op) {
  constexpr std::string_view kKinds[] = {"", "cond", "while", "scan", "map", "yield", "opaque"};
  return format("{}{}{}{}({})", definitions(function, op.results), op.results.empty() ? "" : " = ",
                op.is_delegated() ? format("#{} ", op.partition)
                : op.is_view      ? "view "
                                  : "",
                op.op != nullptr ? op.op->name : kKinds[static_cast<size_t>(op.kind)],
                arguments_text(function, op.arguments));
}

}  // namespace etlens::ir
