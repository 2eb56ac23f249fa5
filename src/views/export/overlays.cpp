#include <algorithm>
#include <cmath>
#include <map>

#include <etlens/core/json_writer.h>
#include <etlens/views/export/explorer_graphs.h>
#include <etlens/views/export/export.h>
#include <etlens/views/number_text.h>

namespace etlens {
namespace {

constexpr std::string_view kWrongNodeColor = "#c62828";

struct OverlayValue {
  std::string node;  // Its id in the graph.
  double value = 0;
  bool is_wrong = false;
};

using OverlayValues = std::vector<OverlayValue>;

struct OverlayRecipe {
  std::string title;
  OverlayValues (*values_in)(const ExplorerGraph&);
  std::string_view lowest_color;
  std::string_view highest_color;
  bool has_meaningful_sum = true;
};

/// Model Explorer prints every digit that it is given.
double to_four_digits(double value) { return rounded_to_digits(value, 4); }

/// The mean time of all that each group holds, however deep.
std::vector<double> times_of_groups(const MethodOverview& method) {
  std::vector<double> times(method.groups.size());
  for (const OverviewNode& node : method.nodes) {
    if (node.timing && node.group) times[*node.group] += node.timing->time.avg;
  }
  for (size_t i = times.size(); i-- > 0;) {
    const NodeGroup& group = method.groups[i];
    if (group.timing) times[i] = group.timing->time.avg;
    if (group.parent) times[*group.parent] += times[i];
  }
  return times;
}

/// Means, since Model Explorer adds them up by layer.
OverlayValues overlay_times(const ExplorerGraph& graph) {
  OverlayValues values;
  const std::vector<double> group_times = times_of_groups(*graph.method);
  std::map<std::optional<int32_t>, double> time_of_nodes;  // By instruction.
  for (const OverviewNode* node : graph.nodes) {
    double time = node->timing ? node->timing->time.avg : 0;
    time_of_nodes[node->instruction] += time;
    for (const size_t body : node->bodies) time += group_times[body];
    if (node->timing || time > 0) values.push_back({node->name, to_four_digits(time)});
  }
  for (const size_t index : graph.partitions) {
    const NodeGroup& partition = graph.method->groups[index];
    if (!partition.timing) continue;
    const double rest = partition.timing->time.avg - time_of_nodes[partition.instruction];
    values.push_back({explorer_call_id(*graph.method, index), to_four_digits(std::max(rest, 0.0))});
  }
  return values;
}

OverlayValues overlay_errors(const ExplorerGraph& graph) {
  OverlayValues values;
  for (const OverviewNode* node : graph.nodes) {
    const std::optional<ComparedRow>& row = node->error;
    if (!row) continue;
    const bool is_wrong = row->status == ComparedRow::Status::Wrong;
    if (!row->deviation && !row->new_error && !is_wrong) continue;
    const double error =
        row->deviation ? row->deviation->max_abs_error : row->new_error.value_or(NAN);
    values.push_back({node->name, to_four_digits(error), is_wrong});
  }
  return values;
}

OverlayValues overlay_sizes(const ExplorerGraph& graph) {
  OverlayValues values;
  for (const OverviewNode* node : graph.nodes) {
    if (node->bytes() > 0) values.push_back({node->name, static_cast<double>(node->bytes())});
  }
  return values;
}

void write_graph_overlay(JsonWriter& json, const OverlayValues& values,
                         const OverlayRecipe& recipe) {
  json.key("results").object([&] {
    for (const OverlayValue& item : values) {
      json.key(item.node).object([&] {
        json.field("value", item.value);
        if (item.is_wrong) json.field("bgColor", kWrongNodeColor);
        // A gradient gives no colour to a value that is not a number.
        if (!item.is_wrong && !std::isfinite(item.value)) {
          json.field("bgColor", recipe.highest_color);
        }
      });
    }
  });
  json.objects("gradient", std::array{0, 1}, [&](int stop) {
    json.field("stop", stop);
    json.field("bgColor", stop == 0 ? recipe.lowest_color : recipe.highest_color);
  });
  if (!recipe.has_meaningful_sum) {
    json.field("hideAggregatedStats", std::vector<std::string>{"sum", "avg"});
    json.field("hideInChildrenStatsTable", true);
  }
}

}  // namespace

std::vector<Overlay> model_explorer_overlays(const Overview& overview) {
  // Each scale is one hue from light to dark, which reads without colour vision.
  const std::array<OverlayRecipe, kOverlayKinds.size()> recipes = {{
      {format("time ({})", name_of(overview.unit)), overlay_times, "#fff3dc", "#e07b00"},
      {"max abs error", overlay_errors, "#f4f1fa", "#9e8ccf", false},
      {"result bytes", overlay_sizes, "#eaf4fc", "#3d9bd9"},
  }};
  const std::vector<ExplorerGraph> graphs = explorer_graphs(overview);

  std::vector<Overlay> overlays;
  for (size_t i = 0; i < recipes.size(); ++i) {
    bool has_values = false;
    std::string document = json_document([&](JsonWriter& json) {
      for (const ExplorerGraph& graph : graphs) {
        const OverlayValues values = recipes[i].values_in(graph);
        has_values |= !values.empty();
        json.key(graph.id).object([&] { write_graph_overlay(json, values, recipes[i]); });
      }
    });
    if (has_values) overlays.push_back({kOverlayKinds[i], recipes[i].title, std::move(document)});
  }
  return overlays;
}

}  // namespace etlens
