#include <algorithm>

#include <etlens/core/op_name.h>
#include <etlens/core/text.h>

namespace etlens {
namespace {

// These have functions without overloads, so "math.ceil" is no trace's "base.overload".
bool is_python_module(std::string_view word) {
  constexpr std::string_view kModules[] = {"_operator", "builtins", "higher_order",
                                           "math",      "memory",   "torch"};
  return std::ranges::count(kModules, word) > 0;
}

}  // namespace

OpName::OpName(std::string_view text) {
  const size_t dot = text.find('.');
  if (const size_t colons = text.find("::"); colons < dot) {
    space = text.substr(0, colons);
    text.remove_prefix(colons + 2);
  } else if (dot != text.rfind('.') ||
             (dot != text.npos && is_python_module(text.substr(0, dot)))) {
    space = text.substr(0, dot);
    text.remove_prefix(dot + 1);
  }
  in_trace = text;
  base = text.substr(0, text.find('.'));
  overload = text.substr(std::min(base.size() + 1, text.size()));
}

std::string_view OpName::stem() const {
  std::string_view name = base;
  for (const std::string_view prefix : {"_", "native_", "et_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  for (const std::string_view suffix : {"_", "_copy", "_dim_order", "_with_indices"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return name;
}

bool OpName::is_in_place() const {
  if (base.ends_with("__")) return base.starts_with("__i") && base != "__invert__";
  return base.ends_with('_') && !is_python_module(space);
}

std::string OpName::in_graph() const {
  if (overload.empty() && is_python_module(space)) return format("{}.{}", space, base);
  return format("{}.{}.{}", space.empty() ? "aten" : space, base,
                overload.empty() ? "default" : overload);
}

}  // namespace etlens
