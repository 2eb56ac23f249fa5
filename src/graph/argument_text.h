#pragma once

#include <functional>
#include <string>

#include <etlens/graph/graph.h>

namespace etlens {

/// As in Python: "[x, 1]". `spell` may give a value other text than its name.
std::string to_string(const Argument& argument,
                      const std::function<std::string(const std::string& name)>& spell = {});

}  // namespace etlens
