#include <cmath>

#include <etlens/commands/choices.h>
#include <etlens/commands/quantize_options.h>
#include <etlens/commands/recipe_file.h>
#include <etlens/core/quantity.h>
#include <etlens/delegates/registry.h>

namespace etlens::commands {
namespace {

void refuse_quantize_options(const CompileRequest& request) {
  const auto refuse = [](bool is_given, std::string_view option) {
    if (!is_given) return;
    throw Error(format("{} has no effect, as nothing is quantized", option),
                format("Add --quantize {}, or a --recipe", join(quantize_choices(), "|")));
  };
  refuse(!request.calibrate.empty(), "--calibrate");
  refuse(request.min_snr.has_value(), "--min-snr");
  refuse(request.max_kl.has_value(), "--max-kl");
  refuse(request.max_size.has_value(), "--max-size");
  refuse(!request.keep_float.empty(), "--keep-float");
  refuse(!request.save_recipe.empty(), "--save-recipe");
}

std::optional<double> checked_limit(std::optional<double> limit, std::string_view option) {
  require(!limit || (std::isfinite(*limit) && *limit >= 0),
          "{}: {} is not a finite number of zero or more", option, limit.value_or(0));
  return limit;
}

uint64_t size_limit_from(const std::string& text) {
  const std::optional<Quantity> quantity = parse_quantity(text);
  const std::optional<double> bytes = quantity ? quantity->bytes() : std::nullopt;
  if (!bytes || *bytes >= 0x1p63) {
    throw Error(format("--max-size: '{}' is not a size", text),
                "Give a limit such as 4096, 12MB or 1.5MiB");
  }
  return static_cast<uint64_t>(std::llround(*bytes));
}

}  // namespace

std::optional<quantizer::Options> quantize_options_of(const CompileRequest& request) {
  if (request.quantize.empty() && request.recipe.empty()) {
    refuse_quantize_options(request);
    return std::nullopt;
  }
  if (!request.quantize.empty()) index_of_choice(request.quantize, quantize_choices());
  if (&target_named(request.target) == &portable_target()) {
    throw Error(format("the target {} has no integer kernels to quantize for", request.target),
                format("Add --target {}", recommended_format().facts.target_name));
  }
  quantizer::Options options{.keep_float = request.keep_float};
  options.recipe = request.recipe.empty()
                       ? quantizer::Recipe{parse_default_scheme(request.quantize)}
                       : read_recipe(open_file(request.recipe), request.quantize);
  options.budget.min_snr_db = checked_limit(request.min_snr, "--min-snr");
  options.budget.max_kl = checked_limit(request.max_kl, "--max-kl");
  if (request.max_size) options.budget.max_bytes = size_limit_from(*request.max_size);
  return options;
}

}  // namespace etlens::commands
