#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>

#include <etlens/analysis/diff/budget.h>
#include <etlens/core/error.h>

namespace etlens {
namespace {

std::optional<double> bytes_in_unit(std::string_view unit) {
  static const std::map<std::string_view, double> kUnits = {
      {"", 1},     {"b", 1},         {"kb", 1e3},      {"mb", 1e6},
      {"gb", 1e9}, {"kib", 1 << 10}, {"mib", 1 << 20}, {"gib", 1 << 30}};
  const auto found = kUnits.find(unit);
  return found != kUnits.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace

std::string_view name_of(BudgetCheck::Subject subject) {
  if (subject == BudgetCheck::Subject::Size) return "size";
  return subject == BudgetCheck::Subject::Arena ? "arena" : "latency";
}

Budget::Budget(BudgetCheck::Subject subject, std::string text)
    : subject_(subject), text_(std::move(text)) {
  if (read(text_)) return;
  throw Error(format("'{}' is not a budget for the {}", text_, name_of(subject)),
              subject == BudgetCheck::Subject::Latency
                  ? "Give a limit such as 20ms, or a growth such as +5% or +1ms"
                  : "Give a limit such as 4096, 12MB or 1.5MiB, or a growth such as +5% or +10KB");
}

bool Budget::read(std::string_view text) {
  is_relative_ = text.starts_with('+');
  if (is_relative_) text.remove_prefix(1);
  const char* end = text.data() + text.size();
  const auto number = std::from_chars(text.data(), end, amount_);
  if (number.ec != std::errc() || !std::isfinite(amount_) || std::signbit(amount_)) return false;

  std::string unit(number.ptr, end);
  unit.erase(0, unit.find_first_not_of(' '));
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  is_percent_ = unit == "%";
  if (is_percent_) return is_relative_;  // A bare "5%" could mean a twentieth of the old figure.
  if (subject_ != BudgetCheck::Subject::Latency) {
    const std::optional<double> bytes = bytes_in_unit(unit);
    amount_ *= bytes.value_or(0);
    return bytes.has_value();
  }
  const std::optional<TimeUnit> time = time_unit_named(unit);
  counts_cycles_ = time == TimeUnit::Cycles;
  if (time && !counts_cycles_) amount_ /= ticks_per_unit(*time, TimeUnit::Milliseconds);
  return time.has_value();
}

template <class T>
std::optional<BudgetCheck> Budget::check_figure(const OldAndNew<T>& figure,
                                                std::string method) const {
  if (!figure.after || (is_relative_ && !figure.before)) return std::nullopt;
  const double base = is_relative_ ? static_cast<double>(*figure.before) : 0;
  const double limit = base + (is_percent_ ? base * amount_ / 100 : amount_);
  const auto value = static_cast<double>(*figure.after);
  constexpr double kRounding = 1 + 1e-12;  // So that 1.001KB allows 1,001 bytes.
  const auto status =
      value > limit * kRounding ? BudgetCheck::Status::Exceeded : BudgetCheck::Status::Met;
  return BudgetCheck{subject_, std::move(method), text_, limit, value, status};
}

std::optional<BudgetCheck> Budget::check_latency(const MethodDiff& method, TimeUnit unit) const {
  if (!method.latency) return std::nullopt;
  require(is_percent_ || counts_cycles_ == (unit == TimeUnit::Cycles),
          "the latency budget '{}' does not fit times in {}", text_, name_of(unit));
  const LatencyChange& total = method.latency->total;
  std::optional<BudgetCheck> check = check_figure(total.median, method.name);
  if (!check || !is_relative_ || check->status == BudgetCheck::Status::Met) return check;
  if (total.verdict == SpeedVerdict::TooFewRuns) {
    check->status = BudgetCheck::Status::TooFewRuns;
  } else if (total.verdict != SpeedVerdict::Slower ||
             check->value <= check->limit * method.latency->machine_factor) {
    check->status = BudgetCheck::Status::WithinNoise;
  }
  return check;
}

std::vector<BudgetCheck> Budget::check(const BuildDiff& diff) const {
  std::vector<BudgetCheck> checks;
  const auto add = [&](std::optional<BudgetCheck> check) {
    if (check) checks.push_back(std::move(*check));
  };
  if (subject_ == BudgetCheck::Subject::Size) add(check_figure(diff.file_bytes, ""));
  for (const MethodDiff& method : diff.methods) {
    if (subject_ == BudgetCheck::Subject::Arena) add(check_figure(method.arena_bytes, method.name));
    if (subject_ == BudgetCheck::Subject::Latency) add(check_latency(method, diff.unit));
  }
  if (!checks.empty()) return checks;
  throw Error(format("the {} budget needs {} of {}", name_of(subject_),
                     subject_ == BudgetCheck::Subject::Latency ? "a trace" : "the program (.pte)",
                     is_relative_ ? "each build" : "the new build"),
              "Give two folders, each with the files of one build");
}

}  // namespace etlens
