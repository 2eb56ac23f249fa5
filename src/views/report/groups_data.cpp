#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/trace/labels.h>
#include <etlens/views/report/groups_data.h>
#include <etlens/views/trace_groups_view.h>

namespace etlens {
namespace {

constexpr size_t kLayerTimesOfAPage = 50'000;

void write_rounded_times(JsonWriter& json, const Distribution& time) {
  for (const auto& [name, number] :
       {std::pair("avg", time.avg), std::pair("p10", time.p10), std::pair("p50", time.p50),
        std::pair("p90", time.p90), std::pair("max", time.max)}) {
    json.field(name, rounded_to_digits(number, 4));
  }
}

void write_layer_place(JsonWriter& json, const ProfileRow& row) {
  json.field("name", row.name);
  json.field("instruction", row.instruction);
  json.field("module", row.module);
}

void write_grouped_layer(JsonWriter& json, const std::vector<const ProfileRow*>& rows) {
  write_layer_place(json, **std::ranges::find_if(rows, std::identity()));
  json.array("times", rows, [&](const ProfileRow* row) {
    if (row == nullptr) return json.value(std::nullopt);
    json.object([&] { write_rounded_times(json, row->time); });
  });
}

void write_grouped_method(JsonWriter& json, const GroupedMethod& method, const TraceGroups& all) {
  json.field("name", with_shapes(method.name, method.shapes));
  json.field("unit", name_of(method.unit));
  json.objects("groups", method.profiles, [&](const GroupProfile& member) {
    const TraceGroup& group = all.groups[member.group];
    json.field("name", group.name());
    json.field("traces", member.traces);
    json.field("calls", member.profile.calls);
    json.field("runtime", makers_text(group.runtimes, kRuntimeLabel));
    json.field("device", makers_text(group.devices, kDeviceLabel));
    write_rounded_times(json, member.profile.total);
  });
  json.field("outliers_remark", outliers_remark(method));
  json.objects("outliers", method.outliers, [&](const Outlier& outlier) {
    const auto member = std::ranges::find(method.profiles, outlier.group, &GroupProfile::group);
    json.field("group", member - method.profiles.begin());
    json.field("layer", outlier.row.layer);
    write_layer_place(json, outlier.row);
    json.field("p50", rounded_to_digits(outlier.row.time.p50, 4));
    json.field("expected", rounded_to_digits(outlier.expected, 4));
    json.field("factor", rounded_to_digits(outlier.factor(), 3));
  });
  const auto layers = method.rows_by_layer();
  const size_t kept = std::min(layers.size(), kLayerTimesOfAPage / method.profiles.size());
  json.field("layer_count", layers.size());
  json.objects("layers", std::span(layers).first(kept),
               [&](const auto& rows) { write_grouped_layer(json, rows); });
}

}  // namespace

void write_groups_data(JsonWriter& json, const TraceGroups& groups) {
  json.field("keys", groups.keys);
  json.field("traces", groups.count_traces());
  json.field("first", name_of_source(groups.first.source));
  write_remarks_fields(json, groups.remarks);
  json.objects("methods", groups.methods,
               [&](const GroupedMethod& method) { write_grouped_method(json, method, groups); });
}

}  // namespace etlens
