#include <map>

#include <etlens/views/export/drawn_graphs.h>
#include <etlens/views/export/export.h>
#include <etlens/views/plain_text.h>

namespace etlens {
namespace {

/// One line inside a quoted string, where Graphviz also expands backslashes and HTML entities.
std::string dot_line(std::string_view text) {
  constexpr size_t kWidth = 120;
  std::string line;
  for (const char c : keep_start(printable(text), kWidth)) {
    if (c == '"' || c == '\\') line += '\\';
    line += c;
    if (c == '&') line += "amp;";
  }
  return line;
}

std::string further_line(const std::string& text) {
  return text.empty() ? "" : "\\n" + dot_line(text);
}

std::string_view dot_style(const OverviewNode& node, const ComparedRow* error) {
  if (error != nullptr && error->status == ComparedRow::Status::Wrong) {
    return R"(, fillcolor="#f8c9c9", color="#c62828", penwidth=2)";
  }
  if (node.kind == OverviewNode::Kind::Operator) return "";
  return node.kind == OverviewNode::Kind::ControlFlow ? R"(, fillcolor="#fbeec1")"
                                                      : R"(, fillcolor="#e4e7eb")";
}

std::string_view dot_style(const NodeGroup& group) {
  if (group.kind == NodeGroup::Kind::Partition) return R"(style="rounded,filled")";
  return group.kind == NodeGroup::Kind::Body ? R"(style="rounded,dashed")" : "style=rounded";
}

/// Writes one method as a cluster. Identifiers are numbers, so that only labels need escaping.
class DotMethodWriter {
 public:
  DotMethodWriter(const MethodOverview& method, size_t number, TimeUnit unit, std::string& out)
      : method_(method), number_(number), unit_(unit), out_(out) {
    for (size_t i = 0; i < method.nodes.size(); ++i) {
      if (!method.nodes[i].drawn_with) members_[method.nodes[i].group].nodes.push_back(i);
    }
    for (size_t i = 0; i < method.groups.size(); ++i) {
      members_[method.groups[i].parent].groups.push_back(i);
    }
  }

  void write() {
    add_line(1, format("subgraph cluster_m{} {{", number_));
    add_line(2, format(R"(label="{}"; style=rounded;)", dot_line(method_.name)));
    write_members(std::nullopt, 2);
    add_line(1, "}");
    for (size_t i = 0; i < method_.nodes.size(); ++i) write_edges_into(i);
  }

 private:
  struct Members {
    std::vector<size_t> nodes;
    std::vector<size_t> groups;
  };

  void add_line(size_t depth, std::string_view text) {
    out_.append(2 * depth, ' ').append(text).append("\n");
  }

  std::string node_id(size_t node) const { return format("m{}_n{}", number_, node); }

  std::string label(std::string_view name, const std::optional<Timing>& timing,
                    const std::string& quantization = "") const {
    return format(R"(label="{}{}{}")", dot_line(name), further_line(quantization),
                  further_line(timing ? timing_label(*timing, unit_) : ""));
  }

  void write_members(std::optional<size_t> parent, size_t depth) {
    for (const size_t index : members_[parent].nodes) {
      const OverviewNode& node = method_.nodes[index];
      const std::string tooltip =
          join(attributes_of(node, method_, unit_), "\\n",
               [](const auto& item) { return dot_line(item.first + ": " + item.second); });
      add_line(
          depth,
          format(R"({} [{}, tooltip="{}\n{}"{}];)", node_id(index),
                 label(node_label(node), drawn_timing(node, method_), node.weight_quantization),
                 dot_line(node.name), tooltip, dot_style(node, drawn_error(node, method_))));
    }
    for (const size_t index : members_[parent].groups) {
      const NodeGroup& group = method_.groups[index];
      add_line(depth, format("subgraph cluster_m{}_g{} {{", number_, index));
      add_line(depth + 1, format("{}; {};", label(group.name, group.timing), dot_style(group)));
      write_members(index, depth + 1);
      add_line(depth, "}");
    }
  }

  void write_edges_into(size_t node) {
    if (method_.nodes[node].drawn_with) return;
    for (const NodeEdge& edge : method_.drawn_inputs(method_.nodes[node])) {
      const std::vector<NodeResult>& results = method_.nodes[edge.node].results;
      const std::string type = edge.result < results.size() ? results[edge.result].type : "";
      add_line(
          1, format(R"({} -> {} [label=" {}{}"{}];)", node_id(edge.node), node_id(node),
                    dot_line(type), further_line(edge.quantization),
                    edge.quantization.empty() ? "" : R"(, color="#08775a", fontcolor="#08775a")"));
    }
  }

  const MethodOverview& method_;
  size_t number_;
  TimeUnit unit_;
  std::string& out_;
  std::map<std::optional<size_t>, Members> members_;  // By the group that holds them.
};

// Without `newrank`, dot fails to rank some graphs of nested clusters.
constexpr std::string_view kDotPreamble = R"(digraph etlens {
  graph [fontname=Helvetica, fontsize=11, labeljust=l, color="#9aa5b1", fillcolor="#dcecf8"];
  graph [newrank=true, ranksep=0.3];
  node [fontname=Helvetica, fontsize=11, shape=box, style="rounded,filled", fillcolor=white];
  edge [fontname=Helvetica, fontsize=9, color="#616e7c", fontcolor="#52606d", arrowsize=0.7];
)";

}  // namespace

std::string dot_graph(const Overview& overview) {
  std::string out(kDotPreamble);
  size_t number = 0;
  for (const MethodOverview* method : methods_with_graphs(overview)) {
    DotMethodWriter(*method, number++, overview.unit, out).write();
  }
  return out + "}\n";
}

}  // namespace etlens
