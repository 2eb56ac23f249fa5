// A diff for people to read. The terminal and Markdown show the same tables.
#include <algorithm>
#include <cmath>

#include <etlens/analysis/diff/budget.h>
#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/core/text.h>
#include <etlens/views/diff_view.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/table.h>

namespace etlens {
namespace diff_page {
namespace {

constexpr auto kNumber = Column::Kind::Number;

struct Section {
  std::string method;  // Its heading, if it starts a method.
  Table table;
  std::string remark;  // Our own words, never a file's.
};

std::string in_words(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string first_few(const std::vector<std::string>& names) {
  constexpr size_t kShown = 3;
  if (names.size() <= kShown) return join(names);
  return format("{}, {} and {} more", names[0], names[1], names.size() - 2);
}

std::string count_text(double count) { return with_commas(std::llround(count)); }
std::string bytes_text(double bytes) { return byte_size(static_cast<uint64_t>(bytes)); }

Table figures_table(std::string title) {
  return {{{std::move(title), Column::Kind::Path},
           {"old", kNumber},
           {"new", kNumber},
           {"change", kNumber},
           {"%", kNumber},
           {"verdict"}}};
}

template <class T, class ToText>
void add_figure(Table& table, std::string name, const OldAndNew<T>& figure, ToText to_text,
                std::string verdict = "") {
  if (!figure.before && !figure.after) return;
  const auto before = static_cast<double>(figure.before.value_or(0));
  const auto after = static_cast<double>(figure.after.value_or(0));
  const bool differs = figure.before && figure.after && before != after;
  const std::string sign = after > before ? "+" : "-";
  const double change = std::abs(after - before);
  table.add({std::move(name), figure.before ? to_text(before) : "-",
             figure.after ? to_text(after) : "-", differs ? sign + to_text(change) : "",
             differs && before > 0 ? sign + percent(change / before) : "", std::move(verdict)});
}

class Page {
 public:
  Page(const BuildDiff& diff, size_t top) : diff_(diff), top_(top) {}

  std::vector<Section> sections() && {
    Table files = figures_table("build");
    add_figure(files, "file size", diff_.file_bytes, bytes_text);
    sections_.push_back({"", std::move(files)});
    for (const MethodDiff& method : diff_.methods) {
      add_totals(method);
      add_changes(method.changes);
      if (method.latency) add_layers(*method.latency);
      for (const LatencyDiff& other : method.other_shapes) {
        Table table = figures_table("total");
        std::string remark = add_latency(table, other);
        sections_.push_back(
            {with_shapes(method.name, other.shapes), std::move(table), std::move(remark)});
        add_layers(other);
      }
    }
    if (diff_.weights) add_weights(*diff_.weights);
    add_budgets();
    return std::move(sections_);
  }

 private:
  std::string time_text(double time) const {
    return format("{} {}", time == 0 ? "0" : short_number(time), name_of(diff_.unit));
  }

  void add_time(Table& table, std::string name, const LatencyChange& change) const {
    add_figure(
        table, std::move(name), change.median, [&](double time) { return time_text(time); },
        in_words(name_of(change.verdict)));
  }

  void add_list(Table table, std::string remark_if_empty) {
    std::string remark = table.rows.empty() ? std::move(remark_if_empty) : "";
    if (top_ > 0 && table.rows.size() > top_) {
      remark = format("And {} more, which `--top 0` shows.", table.rows.size() - top_);
      table.rows.resize(top_);
    }
    sections_.push_back({"", std::move(table), std::move(remark)});
  }

  void add_totals(const MethodDiff& method) {
    Table table = figures_table("total");
    add_figure(table, "operators", method.operators, count_text);
    if (method.delegate_calls.before > 0U || method.delegate_calls.after > 0U) {
      add_figure(table, "delegated operators", method.delegated_operators, count_text);
      add_figure(table, "delegate calls", method.delegate_calls, count_text);
    }
    add_figure(table, "arena", method.arena_bytes, bytes_text);
    std::string remark = method.latency ? add_latency(table, *method.latency) : "";
    sections_.push_back({with_shapes(method.name, method.latency ? method.latency->shapes : ""),
                         std::move(table), std::move(remark)});
  }

  // Returns a remark on the row.
  std::string add_latency(Table& table, const LatencyDiff& latency) const {
    add_time(table, "latency", latency.total);
    std::string remark = format("Times are medians of {} old and {} new calls, after any warm-up.",
                                latency.old_runs, latency.new_runs);
    if (const std::optional<TurnTimes>& turns = latency.turns) {
      remark += format(
          "\nCall for call, the change is {:+.1f}%, or with 99% confidence from {:+.1f}% to "
          "{:+.1f}%.",
          100 * (turns->ratio - 1), 100 * (turns->low - 1), 100 * (turns->high - 1));
      remark +=
          "\nTime that went to other processes is left out of a call, but not out of its layers.";
    }
    if (latency.old_unfinished + latency.new_unfinished > 0) {
      remark += format("\n{} old and {} new calls did not finish.", latency.old_unfinished,
                       latency.new_unfinished);
    }
    constexpr double kNotableDrift = 0.05;
    if (std::abs(latency.machine_factor - 1) > kNotableDrift) {
      remark += format(
          "\nA factor of {:.2f} in all unchanged layers is put down to the machine; see `--noise`.",
          latency.machine_factor);
    }
    return remark;
  }

  void add_changes(const std::vector<GraphChange>& changes) {
    Table table{{{"change"}, {"where", Column::Kind::Path}, {"operators"}, {"detail"}}};
    for (const GraphChange& change : changes) {
      table.add({name_of(change.kind),
                 first_few(change.modules.empty() ? change.nodes : change.modules),
                 first_few(change.ops), change.detail});
    }
    add_list(std::move(table), "No operator changed.");
  }

  void add_layers(const LatencyDiff& latency) {
    if (latency.layers.empty()) return;
    Table table = figures_table("layer");
    bool lacks_runs = false;
    for (const LayerLatency& layer : latency.layers) {
      const SpeedVerdict verdict = layer.time.verdict;
      lacks_runs |= verdict == SpeedVerdict::TooFewRuns;
      if (verdict == SpeedVerdict::WithinNoise || verdict == SpeedVerdict::TooFewRuns) continue;
      const bool is_renamed = !layer.old_name.empty() && layer.old_name != layer.name;
      add_time(table, is_renamed ? format("{} (was {})", layer.name, layer.old_name) : layer.name,
               layer.time);
    }
    add_list(std::move(table), lacks_runs ? "" : "No layer's time changed beyond the noise.");
    if (lacks_runs) {
      sections_.push_back(
          {.remark = "Too few runs to tell a layer's change from noise. Trace 20 calls or more."});
    }
  }

  void add_weights(const std::vector<WeightChange>& weights) {
    Table table{{{"module", Column::Kind::Path},
                 {"weight", Column::Kind::Path},
                 {"type"},
                 {"change"},
                 {"max error", kNumber},
                 {"SNR dB", kNumber},
                 {"NaNs", kNumber},
                 {"infinities", kNumber}}};
    const auto unless_zero = [](int64_t count) { return count > 0 ? with_commas(count) : ""; };
    for (const WeightChange& weight : weights) {
      const std::optional<Deviation>& off = weight.deviation;
      table.add({weight.module.value_or(""), weight.name, weight.type,
                 weight.old_type.empty()          ? "new"
                 : weight.old_type == weight.type ? "values"
                                                  : "was " + weight.old_type,
                 off ? short_number(off->max_abs_error) : "",
                 off ? format("{:.1f}", off->snr_db) : "", unless_zero(weight.non_finite.nan),
                 unless_zero(weight.non_finite.inf)});
    }
    add_list(std::move(table), "No weight changed.");
    const auto has_nan = [](const WeightChange& weight) { return weight.non_finite.nan > 0; };
    if (const size_t count = std::ranges::count_if(weights, has_nan)) {
      sections_.push_back(
          {.remark = format("The new build has NaN in {}.", counted(count, "changed weight"))});
    }
  }

  void add_budgets() {
    Table table{
        {{"budget"}, {"method"}, {"given"}, {"limit", kNumber}, {"new", kNumber}, {"status"}}};
    for (const BudgetCheck& check : diff_.budgets) {
      const auto text = [&](std::optional<double> amount) -> std::string {
        if (!amount) return "-";
        return check.subject == BudgetCheck::Subject::Latency
                   ? time_text(*amount)
                   : count_text(std::floor(*amount)) + " B";
      };
      table.add({std::string(name_of(check.subject)), check.method, check.budget, text(check.limit),
                 text(check.value), in_words(name_of(check.status))});
    }
    sections_.push_back({"", std::move(table)});
  }

  const BuildDiff& diff_;
  size_t top_;
  std::vector<Section> sections_;
};

// Empty without budgets.
std::string verdict_of(const BuildDiff& diff) {
  if (diff.budgets.empty()) return "";
  if (diff.exceeds_a_budget()) return "A budget is exceeded.";
  return diff.judges_every_budget() ? "No budget is exceeded." : "A budget cannot be judged.";
}

}  // namespace
}  // namespace diff_page

std::string unjudged_text(const BudgetCheck& check) {
  return format("the {} budget{} cannot be judged: {}.", name_of(check.subject),
                check.method.empty() ? "" : " of " + check.method, check.reason);
}

std::string diff_text(const BuildDiff& diff, const Terminal& terminal, size_t top) {
  std::vector<std::string> blocks;
  for (const auto& [method, table, remark] : diff_page::Page(diff, top).sections()) {
    std::string block = method.empty() ? "" : terminal.bold(printable(method) + ":") + "\n";
    block += to_text(table, terminal);
    if (!remark.empty()) block += remark + "\n";
    if (!block.empty()) blocks.push_back(std::move(block));
  }
  for (const std::string& note : diff.notes) blocks.push_back(printable(note) + "\n");
  const std::string verdict = diff_page::verdict_of(diff);
  if (!verdict.empty()) blocks.push_back(terminal.bold(verdict) + "\n");
  return join(blocks, "\n");
}

std::string diff_markdown(const BuildDiff& diff, size_t top) {
  std::vector<std::string> blocks = {"### etlens diff\n"};
  const std::string verdict = diff_page::verdict_of(diff);
  if (!verdict.empty()) blocks.push_back(format("**{}**\n", verdict));
  for (const auto& [method, table, remark] : diff_page::Page(diff, top).sections()) {
    if (!method.empty()) blocks.push_back(format("#### {}\n", markdown_code(method)));
    if (!table.rows.empty()) blocks.push_back(to_markdown(table));
    if (!remark.empty()) blocks.push_back(remark + "\n");
  }
  for (const std::string& note : diff.notes) blocks.push_back(markdown_code(note) + "\n");
  for (const BudgetCheck& check : diff.budgets) {
    if (!check.is_judged()) blocks.push_back(markdown_code(unjudged_text(check)) + "\n");
  }
  return join(blocks, "\n");
}

}  // namespace etlens
