#pragma once

#include <complex>
#include <functional>
#include <optional>
#include <string>

#include <etlens/graph/graph.h>

namespace etlens {

/// As in Python: "[x, 1]". `spell` may give a value other text than its name.
std::string to_string(const Argument& argument,
                      const std::function<std::string(const std::string& name)>& spell = {});

/// A graph holds a complex literal as the string "complex(0, 1)".
std::string complex_text(std::complex<double> number);
std::optional<std::complex<double>> read_complex(const std::string& text);

}  // namespace etlens
