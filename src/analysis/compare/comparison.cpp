#include <algorithm>
#include <array>
#include <cmath>

#include <etlens/analysis/compare/comparison.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/core/text.h>

namespace etlens {
namespace {

std::string number_text(double number, int digits) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "infinity" : "minus infinity";
  return format("{:.{}g}", number, digits);
}

std::string worst_text(const WorstElement& worst) {
  const std::string place =
      worst.index.empty() ? "it" : format("element {}", to_string(worst.index));
  // With as many digits as it takes to tell the two apart.
  for (const int digits : {7, 9, 17}) {
    const std::string actual = number_text(worst.actual, digits);
    const std::string expected = number_text(worst.expected, digits);
    if (actual != expected) return format("{} is {} instead of {}", place, actual, expected);
  }
  return format("{} is {}, as in the reference", place, number_text(worst.actual, 7));
}

std::string divergence_verdict(const Divergence& found, size_t calls) {
  if (found.kind == Divergence::Kind::Output) {
    return format("{}{}.", calls > 1 ? format("Call {} diverges. ", found.call) : "",
                  found.message);
  }
  const NodeRun& where = found.where;
  std::string text = where.node.empty() ? format("instruction {}", where.instruction.value_or(0))
                                        : format("{} ({})", where.node, where.op);
  // The layers of a Sequential are named by number.
  const bool is_numbered = where.module.find_first_of("0123456789") == 0;
  if (!where.module.empty()) text += (is_numbered ? " in module " : " in ") + where.module;
  if (!where.source.file.empty()) text += " at " + where.source.location();
  if (where.instruction && !where.node.empty()) {
    text += format(", in instruction {}", *where.instruction);
  }
  if (where.iteration) text += format(", in iteration {}", *where.iteration);
  if (calls > 1 && found.call > 0) text += format(", in call {}", found.call);
  return format("The first bad operator is {}: {}{}.", text, found.message,
                found.worst ? "; " + worst_text(*found.worst) : "");
}

// With as many digits as it takes to tell a figure from a limit that it misses.
std::string beside_limit(double figure, double limit) {
  for (int digits = 1; digits < 17; ++digits) {
    std::string text = format("{:.{}f}", figure, digits);
    if (figure >= limit || text != format("{:.{}f}", limit, digits)) return text;
  }
  return format("{}", figure);
}

std::string budget_verdict(const Agreement& agreement, const OutputBudget& budget,
                           std::string_view unit) {
  if (agreement.calls == 0 || agreement.unmeasured_calls > 0) {
    return format(
        "The budget is not met: the outputs of {} of {} could not be held against a reference.{}",
        agreement.unmeasured_calls, counted(agreement.calls + agreement.unmeasured_calls, "call"),
        agreement.has_non_finite_reference
            ? " An output of the reference is all NaN or infinite, so check the inputs."
            : "");
  }
  std::vector<std::string> clauses;
  if (const std::optional<double> limit = budget.min_snr_db) {
    clauses.push_back(agreement.snr_db ? format("the SNR is {} dB (at least {:g} is needed)",
                                                beside_limit(*agreement.snr_db, *limit), *limit)
                                       : "there is no SNR, as no output holds floats");
  }
  if (const std::optional<double> limit = budget.min_same_top) {
    clauses.push_back(
        agreement.same_top
            ? format("{}% of the top predictions are the same (at least {:g}% must be)",
                     beside_limit(100 * *agreement.same_top, 100 * *limit), 100 * *limit)
            : "there is no top prediction, as the first output has no classes");
  }
  return format("The budget is {}: in {} against {}, {}.",
                budget.is_met_by(agreement) ? "met" : "not met", counted(agreement.calls, unit),
                agreement.reference, join(clauses, ", and "));
}

}  // namespace

bool OutputBudget::is_met_by(const Agreement& agreement) const {
  const auto reaches = [](std::optional<double> figure, std::optional<double> limit) {
    return !limit || (figure && *figure >= *limit);
  };
  return agreement.unmeasured_calls == 0 && reaches(agreement.snr_db, min_snr_db) &&
         reaches(agreement.same_top, min_same_top);
}

std::string figures_of(const Agreement& agreement) {
  std::vector<std::string> figures;
  if (agreement.snr_db) figures.push_back(format("an SNR of {:.1f} dB", *agreement.snr_db));
  if (agreement.same_top) {
    figures.push_back(format("{:.1f}% of the top predictions the same", 100 * *agreement.same_top));
  }
  return figures.empty() ? "no figure that could be measured" : join(figures, ", and ");
}

std::pair<bool, double> ComparedRow::rank() const {
  const double snr = deviation ? deviation->snr_db : INFINITY;
  // Such as the mean of centred values, which is nothing but rounding in any model.
  const bool is_cancelled =
      status == Status::Ok && is_inexact(dtype) && snr < comparing::kUnrelatedDb &&
      deviation->max_abs_error < comparing::kMostErrorOfCancelled * new_error.value_or(0);
  if (is_cancelled) return {true, INFINITY};
  return {status != Status::Wrong, std::isnan(snr) ? -INFINITY : snr};
}

std::string verdict_of(const Comparison& comparison) {
  if (comparison.budget.is_set())
    return budget_verdict(comparison.agreement, comparison.budget,
                          comparison.positions.empty() ? "call" : "position");
  if (!comparison.divergences.empty()) {
    return divergence_verdict(comparison.divergences.front(), comparison.calls.size());
  }
  size_t checked = 0;
  size_t unchecked = 0;
  for (const ComparedCall& call : comparison.calls) {
    if (call.diverges) {
      return format("Call {} does not diverge, but call {} does.", comparison.call,
                    &call - comparison.calls.data());
    }
    checked += call.checked;
    unchecked += call.unchecked;
  }
  if (checked == 0)
    return "No divergence: the outputs agree with the reference, but no operator could be checked.";
  return format(
      "No divergence: {} in {} {} with the reference{}.", counted(checked, "result"),
      counted(comparison.calls.size(), "call"), checked == 1 ? "agrees" : "agree",
      unchecked > 0 ? format(", and {} more could not be checked", with_commas(unchecked)) : "");
}

bool Comparison::passed() const {
  return budget.is_set() ? budget.is_met_by(agreement)
                         : std::ranges::none_of(calls, &ComparedCall::diverges);
}

std::string_view name_of(Divergence::Kind kind) {
  constexpr std::array<std::string_view, 6> kNames = {"nan",   "inf",     "shape",
                                                      "value", "failure", "output"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view name_of(Cause::Kind kind) {
  constexpr std::array<std::string_view, 7> kNames = {"weight", "overwritten", "clipping", "coarse",
                                                      "layout", "state",       "backend"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view name_of(ComparedRow::Status status) {
  constexpr std::array<std::string_view, 5> kNames = {"ok", "wrong", "downstream", "unchecked",
                                                      "skipped"};
  return kNames[static_cast<size_t>(status)];
}

std::string_view name_of(RangeHistogram::Role role) {
  constexpr std::array<std::string_view, 3> kNames = {"input", "weight", "result"};
  return kNames[static_cast<size_t>(role)];
}

}  // namespace etlens
