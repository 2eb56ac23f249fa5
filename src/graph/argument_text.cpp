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

std::string complex_text(std::complex<double> number) {
  return format("complex({}, {})", number.real(), number.imag());
}

std::optional<std::complex<double>> read_complex(const std::string& text) {
  constexpr std::string_view kStart = "complex(";
  if (!text.starts_with(kStart)) return std::nullopt;
  std::string_view rest = std::string_view(text).substr(kStart.size());
  const std::optional<double> real = take_real(rest);
  if (!real || !rest.starts_with(',')) return std::nullopt;
  rest = trimmed(rest.substr(1));
  const std::optional<double> imaginary = take_real(rest);
  return imaginary ? std::optional(std::complex(*real, *imaginary)) : std::nullopt;
}

}  // namespace etlens
