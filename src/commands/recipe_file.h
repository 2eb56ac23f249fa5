// A quantization recipe as JSON, for people to read and edit.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/core/file.h>
#include <etlens/quantizer/quantize.h>

namespace etlens::commands {

/// What `--quantize` may be.
std::vector<std::string> quantize_choices();

/// As `quantizer::Recipe::scheme` has it, where nothing stands for "auto".
std::optional<Scheme> parse_default_scheme(std::string_view name);
std::string_view default_scheme_name(std::optional<Scheme> scheme);

/// `quantize` replaces the file's scheme for the layers that it does not list, unless it is empty.
quantizer::Recipe read_recipe(const File& file, std::string_view quantize);
std::string recipe_text(const quantizer::Recipe& recipe);

}  // namespace etlens::commands
