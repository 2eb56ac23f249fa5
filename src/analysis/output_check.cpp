#include <cmath>
#include <utility>

#include <etlens/analysis/output_check.h>
#include <etlens/core/text.h>

namespace etlens {
namespace {

// What is wrong, if anything.
std::string check_tensor(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance,
                         double& max_abs_error) {
  if (expected.sizes != actual.sizes || is_floating(expected.dtype) != is_floating(actual.dtype) ||
      is_complex(expected.dtype) != is_complex(actual.dtype)) {
    return format("expected {}, but got {}", type_string(expected), type_string(actual));
  }
  if (is_complex(actual.dtype)) {
    return check_tensor(as_reals(expected), as_reals(actual), tolerance, max_abs_error);
  }
  const std::vector<double> wanted = expected.to_doubles();
  const std::vector<double> found = actual.to_doubles();
  size_t failures = 0;
  size_t worst = 0;
  double worst_error = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == found[i] || (std::isnan(wanted[i]) && std::isnan(found[i]))) continue;
    const bool is_finite = std::isfinite(wanted[i]) && std::isfinite(found[i]);
    const double error = is_finite ? std::abs(wanted[i] - found[i]) : INFINITY;
    max_abs_error = std::max(max_abs_error, error);
    if (is_finite && is_floating(actual.dtype) &&
        error <= tolerance.absolute + tolerance.relative * std::abs(found[i])) {
      continue;
    }
    ++failures;
    if (error <= worst_error) continue;
    worst_error = error;
    worst = i;
  }
  if (failures == 0) return {};
  return format("{} of {} differ; at {} expected {:.7g}, but got {:.7g}", failures,
                counted(wanted.size(), "element"),
                to_string(index_at(static_cast<int64_t>(worst), actual.sizes)), wanted[worst],
                found[worst]);
}

// `expected` may have more, before them.
void check_last(std::span<const Value> expected, std::span<const Value> actual,
                std::string_view noun, const Tolerance& tolerance, OutputCheck& check) {
  expected = expected.last(actual.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const auto wanted = as_tensor(expected[i]);
    const auto found = as_tensor(actual[i]);
    std::string problem;
    if (wanted && found) {
      problem = check_tensor(*wanted, *found, tolerance, check.max_abs_error);
    } else if (!same_bits(expected[i], actual[i])) {
      problem = format("expected {}, but got {}", describe(expected[i]), describe(actual[i]));
    }
    if (!problem.empty() && std::exchange(check.passed, false)) {
      check.problem = format("{} {}: {}", noun, i, problem);
    }
  }
}

}  // namespace

OutputCheck check_outputs(std::span<const Value> expected, std::span<const Value> actual,
                          const Tolerance& tolerance, std::span<const Value> mutated_inputs) {
  if (expected.size() < actual.size()) {
    return {false, 0,
            format("expected {}, but got {}", counted(expected.size(), "output"), actual.size())};
  }
  OutputCheck check;
  check_last(expected, actual, "output", tolerance, check);
  expected = expected.first(expected.size() - actual.size());
  if (expected.size() >= mutated_inputs.size()) {
    check_last(expected, mutated_inputs, "mutated input", tolerance, check);
  }
  return check;
}

}  // namespace etlens
