#include <algorithm>

#include <etlens/compiler/decompose/binding.h>
#include <etlens/core/error.h>

namespace etlens::compiler {
namespace {

Term default_term(std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return text == "True";
  if (text.starts_with('\'')) return std::string(text.substr(1, text.size() - 2)).c_str();
  if (text.starts_with('[')) {
    Term::List items;
    for (const std::string_view item : split(text.substr(1, text.size() - 2), ',')) {
      if (!item.empty()) items.push_back(default_term(item));
    }
    return items;
  }
  if (const auto integer = parse_integer(text)) return *integer;
  return std::stod(std::string(text));
}

template <class Parameters>
Term::List bound_to(const Parameters& parameters, const Term::List& arguments,
                    const std::vector<std::string_view>& names) {
  Term::List bound;
  for (const auto& parameter : parameters) {
    size_t index = std::find(names.begin(), names.end(), parameter.name) - names.begin();
    // Overloads that share a rule disagree on what to call their first argument.
    if (index == names.size()) {
      const bool is_positional = names.empty() || bound.empty() ||
                                 (bound.size() < names.size() && names[bound.size()].empty());
      index = is_positional && (names.empty() || parameter.default_text.empty()) ? bound.size()
                                                                                 : arguments.size();
    }
    require(index < arguments.size() || !parameter.default_text.empty(),
            "its argument {} is missing", parameter.name);
    bound.push_back(index < arguments.size() ? arguments[index]
                                             : default_term(parameter.default_text));
  }
  return bound;
}

}  // namespace

Term::List bound_arguments(const Rule& rule, const Term::List& arguments,
                           const std::vector<std::string_view>& names) {
  return bound_to(rule.parsed_parameters(), arguments, names);
}

Term::List bound_arguments(const Signature& signature, const Term::List& arguments,
                           const std::vector<std::string_view>& names) {
  return bound_to(signature.parameters, arguments, names);
}

}  // namespace etlens::compiler
