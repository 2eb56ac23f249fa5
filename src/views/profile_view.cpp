#include <array>
#include <cmath>

#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/core/text.h>
#include <etlens/trace/labels.h>
#include <etlens/views/inspection_view.h>
#include <etlens/views/plain_text.h>

namespace etlens {
namespace {

// One number of decimals for a whole column, enough to give its largest entry four digits.
int decimals_for(const Profile& profile) {
  const double largest = profile.rows.empty() ? profile.total.avg : profile.rows.front().time.avg;
  return largest > 0 ? std::clamp(3 - static_cast<int>(std::floor(std::log10(largest))), 0, 9) : 0;
}

std::string headline(const Profile& profile, std::string_view unit, const Terminal& terminal) {
  const Distribution& total = profile.total;
  std::string text = terminal.bold(format("{}: {} {} per call",
                                          printable(with_shapes(profile.name, profile.shapes)),
                                          short_number(total.avg), unit));
  if (profile.calls == 1) return text + " (1 call)\n";
  std::string spread =
      format("min {}, median {}, p90 {}, max {}", short_number(total.min), short_number(total.p50),
             short_number(total.p90), short_number(total.max));
  constexpr double kSkewedMean = 1.25;  // As a multiple of the median.
  if (profile.first_call == total.max && total.avg > kSkewedMean * total.p50) {
    spread += "\nThe first of these is much the slowest; --skip leaves out first calls.";
  }
  return text + format(" (mean of {})\n{}\n", counted(profile.calls, "call"), terminal.dim(spread));
}

Table readable_table(const Profile& profile, std::string_view unit, const ProfileView& view) {
  using enum Column::Kind;
  const GroupBy by = view.options.by;
  Table table{{{std::string(unit), Number},
               {"share", Number},
               {"cumul.", Number},
               {by == GroupBy::Event ? "#" : "count", Number},
               {view.row_title(), view.row_kind()},
               {"module", Path},
               {"source", Path}}};
  const int decimals = decimals_for(profile);
  double cumulative = 0;
  const auto add = [&](const ProfileRow& row, const std::string& number, bool is_dim) {
    cumulative += row.share;
    const bool repeats = by == GroupBy::Event && row.count > 1;
    table.rows.push_back(
        {{format("{:.{}f}", row.time.avg, decimals), percent(row.share), percent(cumulative),
          number, repeats ? format("{} x{:.3g}", row.name, row.count) : row.name,
          row.module.value_or(""), row.source},
         is_dim});
  };

  const size_t shown = view.rows_shown(profile);
  ProfileRow rest{.name = format("({} more)", with_commas(std::ssize(profile.rows) - shown))};
  for (size_t i = 0; i < profile.rows.size(); ++i) {
    const ProfileRow& row = profile.rows[i];
    if (i < shown) {
      add(row, by == GroupBy::Event ? exact_or_blank(row.instruction) : std::to_string(row.events),
          false);
    } else {
      rest.time.avg += row.time.avg;
      rest.share += row.share;
    }
  }
  if (shown < profile.rows.size()) add(rest, "", true);
  if (profile.unexplained) add(*profile.unexplained, "", true);
  return table;
}

std::string reported_text(const Profile& profile, std::string_view unit, const ProfileView& view,
                          const Terminal& terminal) {
  using enum Column::Kind;
  if (profile.reported.empty()) return "";
  Table table{
      {{"mean", Number}, {"unit"}, {"#", Number}, {"event"}, {"module", Path}, {"source", Path}}};
  for (const ProfileRow& row : profile.reported) {
    if (view.top > 0 && table.rows.size() == view.top) {
      table.add({"", "", "", format("({} more)", profile.reported.size() - view.top)});
      break;
    }
    table.add({short_number(row.time.avg), std::string(row.own_unit.empty() ? unit : row.own_unit),
               exact_or_blank(row.instruction), row.name, row.module.value_or(""), row.source});
  }
  return "\nThe backend reports these figures, of which some may include others.\n" +
         to_text(table, terminal);
}

std::string module_total(const Profile& profile, const std::string& module, std::string_view unit) {
  double time = 0;
  double share = 0;
  for (const ProfileRow& row : profile.rows) {
    time += row.time.avg;
    share += row.share;
  }
  return format("{} takes {} {} of it ({})\n", printable(module), short_number(time), unit,
                percent(share));
}

}  // namespace

size_t ProfileView::rows_shown(const Profile& profile) const {
  return top == 0 ? profile.rows.size() : std::min(top, profile.rows.size());
}

std::string ProfileView::row_title() const {
  constexpr std::array kTitles = {"operator", "operator", "module", "backend", "line"};
  return kTitles[static_cast<size_t>(options.by)];
}

Column::Kind ProfileView::row_kind() const {
  const bool is_path = options.by == GroupBy::Module || options.by == GroupBy::Line;
  return is_path ? Column::Kind::Path : Column::Kind::Name;
}

std::string maker_text(const Labels& labels, const Terminal& terminal) {
  const size_t width = terminal.width.value_or(SIZE_MAX);
  return terminal.dim(wrapped(printable(describe_maker(labels)), width)) + "\n";
}

std::string profile_text(const Inspection& inspection, const ProfileView& view,
                         const Terminal& terminal) {
  const std::string_view unit = name_of(inspection.unit);
  std::vector<std::string> sections;
  for (const Profile& profile : profiles_of(inspection, view.options)) {
    std::string text = headline(profile, unit, terminal);
    if (view.options.module) text += module_total(profile, *view.options.module, unit);
    sections.push_back(text + "\n" + to_text(readable_table(profile, unit, view), terminal) +
                       reported_text(profile, unit, view, terminal));
  }
  if (sections.empty()) {
    sections.emplace_back("The trace times no call; --events lists what it has.\n");
  }
  std::string& footer = sections.emplace_back();
  if (const auto load_time = load_time_of(inspection)) {
    footer =
        terminal.dim(format("Loading a method took {} {}.", short_number(*load_time), unit)) + "\n";
  }
  footer += maker_text(inspection.labels, terminal);
  return join(sections, "\n");
}

std::vector<Column> profile_columns() {
  using enum Column::Kind;
  std::vector<Column> columns{
      {"method"}, {"name"}, {"instruction", Number}, {"module"}, {"source"}};
  for (const char* title : {"count", "share", "avg", "p10", "p50", "p90", "min", "max"}) {
    columns.push_back({title, Number});
  }
  columns.insert(columns.end(), {{"unit"}, {"shapes"}});
  return columns;
}

std::vector<Row> profile_rows(const Profile& profile, TimeUnit unit, const ProfileView& view) {
  std::vector<Row> rows;
  const auto add = [&](const ProfileRow& row, std::optional<double> share) {
    std::vector<std::string> cells = {profile.name,
                                      row.name,
                                      exact_or_blank(row.instruction),
                                      row.module.value_or(""),
                                      row.source,
                                      exact_number(row.count),
                                      exact_or_blank(share)};
    const Distribution& time = row.time;
    for (const double number : {time.avg, time.p10, time.p50, time.p90, time.min, time.max}) {
      cells.push_back(exact_number(number));
    }
    cells.emplace_back(row.own_unit.empty() ? name_of(unit) : row.own_unit);
    cells.push_back(profile.shapes);
    rows.push_back({std::move(cells)});
  };
  for (const ProfileRow& row : std::span(profile.rows).first(view.rows_shown(profile)))
    add(row, row.share);
  if (profile.unexplained) add(*profile.unexplained, profile.unexplained->share);
  for (const ProfileRow& row : profile.reported) add(row, std::nullopt);
  return rows;
}

Table profile_table(const Inspection& inspection, const ProfileView& view) {
  Table table{profile_columns()};
  for (const Profile& profile : profiles_of(inspection, view.options)) {
    std::ranges::move(profile_rows(profile, inspection.unit, view), std::back_inserter(table.rows));
  }
  return table;
}

}  // namespace etlens
