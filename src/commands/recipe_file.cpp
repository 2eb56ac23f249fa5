#include <etlens/commands/choices.h>
#include <etlens/commands/recipe_file.h>
#include <etlens/core/json_writer.h>
#include <etlens/formats/json.h>
#include <etlens/formats/text_file.h>

namespace etlens::commands {
namespace {

constexpr int64_t kRecipeVersion = 1;
constexpr std::string_view kAutoScheme = "auto";

std::vector<std::string> scheme_names() { return {kSchemeNames.begin(), kSchemeNames.end()}; }

void require_known_recipe_form(const Json& root) {
  const std::optional<Json> version = root.find("version");
  if (version && version->as_int() != kRecipeVersion) {
    throw Error(format("it is a recipe of version {}, and this etlens reads version {}",
                       version->as_int(), kRecipeVersion),
                "Use the etlens that wrote it, or save it anew with --save-recipe");
  }
  const std::vector<std::string> keys = {"version", "scheme", "layers"};
  for (const auto& [key, value] : root.members()) {
    if (std::ranges::count(keys, key) > 0) continue;
    throw Error(format("a recipe has no key {}", key), offer_of_names(key, keys));
  }
}

quantizer::Recipe recipe_in(const Json& root, std::string_view quantize) {
  require_known_recipe_form(root);
  quantizer::Recipe recipe;
  if (const std::optional<Json> scheme = root.find("scheme")) {
    const std::string_view name = scheme->as_string();
    recipe.scheme = at_place("its scheme", [&] { return parse_default_scheme(name); });
  } else if (quantize.empty()) {
    throw Error("it has no scheme for the layers that it does not list",
                R"(Add one, as in "scheme": "int8", or give --quantize)");
  }
  if (!quantize.empty()) recipe.scheme = parse_default_scheme(quantize);
  if (const std::optional<Json> layers = root.find("layers")) {
    for (const auto& [layer, scheme] : layers->members()) {
      const std::string_view name = scheme.as_string();
      const size_t index = at_place(format("the scheme of {}", layer),
                                    [&] { return index_of_choice(name, scheme_names()); });
      recipe.layers.emplace(layer, static_cast<Scheme>(index));
    }
  }
  return recipe;
}

}  // namespace

std::vector<std::string> quantize_choices() {
  std::vector<std::string> names = scheme_names();
  std::erase(names, name_of(Scheme::Float));
  names.emplace_back(kAutoScheme);
  return names;
}

std::optional<Scheme> parse_default_scheme(std::string_view name) {
  std::vector<std::string> names = scheme_names();
  names.emplace_back(kAutoScheme);
  const size_t index = index_of_choice(name, names);
  return name == kAutoScheme ? std::nullopt : std::optional(static_cast<Scheme>(index));
}

std::string_view default_scheme_name(std::optional<Scheme> scheme) {
  return scheme ? name_of(*scheme) : kAutoScheme;
}

quantizer::Recipe read_recipe(const File& file, std::string_view quantize) {
  return in_file(file.name, "A recipe is JSON in UTF-8, and --save-recipe writes one to edit", [&] {
    const JsonDocument document(decoded_text(file.bytes.text()));
    quantizer::Recipe recipe = recipe_in(document.root(), quantize);
    recipe.file_name = file.name;
    return recipe;
  });
}

std::string recipe_text(const quantizer::Recipe& recipe) {
  return json_document([&](JsonWriter& json) {
    json.field("version", kRecipeVersion);
    json.field("scheme", default_scheme_name(recipe.scheme));
    json.key("layers").object([&] {
      for (const auto& [layer, scheme] : recipe.layers) json.field(layer, name_of(scheme));
    });
  });
}

}  // namespace etlens::commands
