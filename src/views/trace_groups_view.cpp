#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/trace/labels.h>
#include <etlens/views/trace_groups_view.h>

namespace etlens {
namespace {

constexpr size_t kMostGroupsSideBySide = 4;

std::string count_cell(size_t count) { return with_commas(static_cast<int64_t>(count)); }

void append(auto& items, const auto& more) { items.insert(items.end(), more.begin(), more.end()); }

class GroupsPrinter {
 public:
  GroupsPrinter(const TraceGroups& groups, const ProfileView& view, const Terminal& terminal)
      : groups_(groups), view_(view), terminal_(terminal) {}

  std::string text_of(const GroupedMethod& method) const {
    const std::string title = with_shapes(method.name, method.shapes);
    return format("{}{}\n{}{}", heading(format("{}: {} per call", title, name_of(method.unit))),
                  to_text(calls_table(method), terminal_), outliers_text(method),
                  layers_text(method));
  }

 private:
  using enum Column::Kind;

  std::string prose(const std::string& text) const {
    return wrapped(printable(text), terminal_.width.value_or(SIZE_MAX));
  }

  std::string heading(const std::string& text) const { return terminal_.bold(prose(text)) + "\n"; }
  std::string group_title() const { return join(groups_.keys, " / "); }
  std::string name_of_group(size_t group) const { return groups_.groups[group].name(); }
  size_t rows_shown(size_t rows) const { return view_.top == 0 ? rows : std::min(view_.top, rows); }

  Table calls_table(const GroupedMethod& method) const {
    Table table{{{group_title()}}};
    for (const char* title : {"traces", "calls", "mean", "p10", "p50", "p90", "max"})
      table.columns.push_back({title, Number});
    append(table.columns, std::vector<Column>{{"runtime"}, {"device"}});
    for (const auto& [index, traces, profile] : method.profiles) {
      const TraceGroup& group = groups_.groups[index];
      const auto unless_key = [&](std::string_view key, const std::set<std::string>& makers) {
        return std::ranges::count(groups_.keys, key) > 0 ? "" : makers_text(makers, key);
      };
      const Distribution& time = profile.total;
      table.add({groups_.keys.empty() ? "" : group.name(), count_cell(traces),
                 count_cell(profile.calls), short_number(time.avg), short_number(time.p10),
                 short_number(time.p50), short_number(time.p90), short_number(time.max),
                 unless_key(kRuntimeLabel, group.runtimes),
                 unless_key(kDeviceLabel, group.devices)});
    }
    return table;
  }

  std::vector<Column> place_columns() const {
    return {{"#", Number}, {view_.row_title(), view_.row_kind()}, {"module", Path}};
  }

  static std::vector<std::string> place_cells(const ProfileRow& row) {
    return {exact_or_blank(row.instruction), row.name, row.module.value_or("")};
  }

  void add_count_of_rest(Table& table, size_t rest) const {
    if (rest == 0) return;
    Row row{std::vector<std::string>(table.columns.size()), /*is_dim=*/true};
    row.cells[row.cells.size() - 2] = format("({} more)", count_cell(rest));
    table.rows.push_back(std::move(row));
  }

  std::string outliers_text(const GroupedMethod& method) const {
    std::string text;
    if (!method.outliers.empty()) {
      Table table{{{group_title()}, {"p50", Number}, {"expected", Number}, {"factor", Number}}};
      append(table.columns, place_columns());
      const size_t shown = rows_shown(method.outliers.size());
      for (const Outlier& outlier : std::span(method.outliers).first(shown)) {
        table.add({name_of_group(outlier.group), short_number(outlier.row.time.p50),
                   short_number(outlier.expected), format("{:.1f}x", outlier.factor())});
        append(table.rows.back().cells, place_cells(outlier.row));
      }
      add_count_of_rest(table, method.outliers.size() - shown);
      text = heading("Outliers: slow in one group, beyond that group's overall speed") +
             to_text(table, terminal_) + "\n";
    }
    const std::string remark = outliers_remark(method);
    return remark.empty() ? text : format("{}{}\n\n", text, prose(remark));
  }

  std::string layers_text(const GroupedMethod& method) const {
    const bool are_side_by_side =
        method.profiles.size() > 1 && method.profiles.size() <= kMostGroupsSideBySide;
    const auto layers = method.rows_by_layer();
    const auto shown = std::span(layers).first(rows_shown(layers.size()));
    Table table = are_side_by_side ? side_by_side(method, shown) : one_below_another(method, shown);
    add_count_of_rest(table, layers.size() - shown.size());
    return heading(are_side_by_side ? "Layers: p50 (p90)" : "Layers") + to_text(table, terminal_);
  }

  using Layers = std::span<const std::vector<const ProfileRow*>>;

  Table side_by_side(const GroupedMethod& method, Layers layers) const {
    Table table;
    for (const GroupProfile& member : method.profiles)
      table.columns.push_back({name_of_group(member.group), Number});
    append(table.columns, place_columns());
    for (const auto& rows : layers) {
      std::vector<std::string>& cells = table.rows.emplace_back().cells;
      const ProfileRow* first = nullptr;
      for (const ProfileRow* row : rows) {
        if (first == nullptr) first = row;
        cells.push_back(row == nullptr ? "none"
                                       : format("{} ({})", short_number(row->time.p50),
                                                short_number(row->time.p90)));
      }
      if (first != nullptr) append(cells, place_cells(*first));
    }
    return table;
  }

  Table one_below_another(const GroupedMethod& method, Layers layers) const {
    Table table{{{group_title()}}};
    for (const char* title : {"share", "mean", "p10", "p50", "p90"})
      table.columns.push_back({title, Number});
    append(table.columns, place_columns());
    for (const auto& rows : layers) {
      for (size_t member = 0; member < rows.size(); ++member) {
        if (rows[member] == nullptr) continue;
        const Distribution& time = rows[member]->time;
        table.add({groups_.keys.empty() ? "" : name_of_group(method.profiles[member].group),
                   percent(rows[member]->share), short_number(time.avg), short_number(time.p10),
                   short_number(time.p50), short_number(time.p90)});
        append(table.rows.back().cells, place_cells(*rows[member]));
      }
    }
    return table;
  }

  const TraceGroups& groups_;
  const ProfileView& view_;
  const Terminal& terminal_;
};

void write_group_labels(JsonWriter& json, const TraceGroups& groups, size_t group) {
  json.key("labels").object([&] {
    for (size_t i = 0; i < groups.keys.size(); ++i)
      json.text_or_null(groups.keys[i], groups.groups[group].values[i]);
  });
}

void write_group_fields(JsonWriter& json, const TraceGroups& groups, size_t index,
                        const ProfileView& view) {
  const TraceGroup& group = groups.groups[index];
  const auto text_or_null = [&](const std::string& text) {
    text.empty() ? json.value(std::nullopt) : json.value(text);
  };
  write_group_labels(json, groups, index);
  json.field("traces", group.traces);
  json.array("runtimes", group.runtimes, text_or_null);
  json.array("devices", group.devices, text_or_null);
  json.key("profiles").array([&] {
    for (const GroupedMethod& method : groups.methods) {
      const auto own = std::ranges::find(method.profiles, index, &GroupProfile::group);
      if (own == method.profiles.end()) continue;
      json.object([&] {
        json.field("unit", name_of(method.unit));
        json.field("traces", own->traces);
        write_profile_fields(json, own->profile, view);
      });
    }
  });
}

void write_outlier_fields(JsonWriter& json, const Outlier& outlier, const GroupedMethod& method) {
  json.field("method", method.name);
  json.text_or_null("shapes", method.shapes);
  json.field("name", outlier.row.name);
  json.field("instruction", outlier.row.instruction);
  json.field("module", outlier.row.module);
  json.text_or_null("source", outlier.row.source);
  json.field("unit", name_of(method.unit));
  json.field("p50", outlier.row.time.p50);
  json.field("expected", outlier.expected);
  json.field("factor", outlier.factor());
}

}  // namespace

std::string makers_text(const std::set<std::string>& makers, std::string_view noun) {
  if (makers.size() == 1) return makers.begin()->empty() ? "not recorded" : *makers.begin();
  const size_t known = makers.size() - makers.count("");
  const std::string text = known == 1 ? *makers.rbegin() : counted(known, noun);
  return known < makers.size() ? text + ", and not recorded" : text;
}

std::string outliers_remark(const GroupedMethod& method) {
  const size_t groups = method.profiles.size();
  if (groups < 2) return "";
  if (method.judged_groups == groups)
    return method.outliers.empty() ? "No layer is an outlier in one group." : "";
  return method.judged_groups < 2 ? "Outliers were not searched for."
                                  : "Some groups were not searched for outliers.";
}

std::string groups_text(const TraceGroups& groups, const ProfileView& view,
                        const Terminal& terminal) {
  const GroupsPrinter printer(groups, view, terminal);
  std::string text;
  for (const GroupedMethod& method : groups.methods) text += printer.text_of(method) + "\n";
  if (text.empty()) text = "The traces time no call.\n";
  const size_t skipped = groups.remarks.skipped.size();
  return text + format("Read {}{}.\n", counted(groups.count_traces(), "trace"),
                       skipped > 0 ? ", and skipped " + counted(skipped, "file") : "");
}

void write_remarks_fields(JsonWriter& json, const TraceRemarks& remarks) {
  json.field("warnings", remarks.warnings);
  json.field("notes", remarks.notes);
  json.objects("skipped", remarks.skipped, [&](const SkippedFile& skipped) {
    json.field("file", skipped.file);
    json.field("error", skipped.error);
  });
}

std::string groups_json(const TraceGroups& groups, const ProfileView& view) {
  std::set<TimeUnit> units;
  for (const GroupedMethod& method : groups.methods) units.insert(method.unit);
  return json_document([&](JsonWriter& json) {
    json.text_or_null("unit", units.size() == 1 ? name_of(*units.begin()) : "");
    write_remarks_fields(json, groups.remarks);
    json.key("groups").array([&] {
      for (size_t index = 0; index < groups.groups.size(); ++index)
        json.object([&] { write_group_fields(json, groups, index, view); });
    });
    json.key("outliers").array([&] {
      for (const GroupedMethod& method : groups.methods) {
        for (const Outlier& outlier : method.outliers) {
          json.object([&] {
            write_group_labels(json, groups, outlier.group);
            write_outlier_fields(json, outlier, method);
          });
        }
      }
    });
  });
}

Table groups_table(const TraceGroups& groups, const ProfileView& view) {
  using enum Column::Kind;
  std::vector<Column> own{{"traces", Number}, {"calls", Number}, {"outlier_factor", Number}};
  append(own, profile_columns());
  Table table;
  for (std::string& title : distinct_titles(groups.keys, own))
    table.columns.push_back({std::move(title)});
  append(table.columns, own);
  for (const GroupedMethod& method : groups.methods) {
    for (const GroupProfile& member : method.profiles) {
      const auto add = [&](const Row& row, std::optional<double> factor) {
        table.add(groups.groups[member.group].values);
        std::vector<std::string>& cells = table.rows.back().cells;
        cells.insert(cells.end(), {std::to_string(member.traces),
                                   std::to_string(member.profile.calls), exact_or_blank(factor)});
        append(cells, row.cells);
      };
      const Profile& profile = member.profile;
      const ProfileRow call{.name = "(call)", .count = 1, .time = profile.total, .share = 1};
      add(profile_rows({.name = profile.name, .shapes = profile.shapes, .rows = {call}},
                       method.unit, {})[0],
          {});
      const std::vector<Row> rows = profile_rows(profile, method.unit, view);
      for (size_t i = 0; i < rows.size(); ++i) {
        const Outlier* outlier = i < view.rows_shown(profile)
                                     ? method.find_outlier(member.group, profile.rows[i])
                                     : nullptr;
        add(rows[i], outlier != nullptr ? std::optional(outlier->factor()) : std::nullopt);
      }
    }
  }
  return table;
}

}  // namespace etlens
