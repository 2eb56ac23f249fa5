#include <etlens/core/overloaded.h>
#include <etlens/core/text.h>
#include <etlens/graph/argument_text.h>

namespace etlens {

std::string to_string(const Argument& argument,
                      const std::function<std::string(const std::string& name)>& spell) {
  return match(
      argument.content,
      [&](const ValueName& value) { return spell ? spell(value.name) : value.name; },
      [](DType dtype) { return std::string(name_of(dtype)); },
      [&](const Argument::List& items) {
        return format("[{}]", join(items, ", ",
                                   [&](const Argument& item) { return to_string(item, spell); }));
      },
      [](const Argument::Body&) { return std::string("{...}"); },
      [](const auto& scalar) { return describe(scalar); });
}

}  // namespace etlens
