#include <map>

#include <etlens/views/export/drawn_graphs.h>
#include <etlens/views/export/explorer_graphs.h>
#include <etlens/views/plain_text.h>

namespace etlens {
namespace {

std::string namespace_part(std::string_view name) {
  std::string part = join(split(printable(name), '/'), "\\/");
  // A last backslash would escape the separator, and cannot itself be escaped.
  if (part.ends_with('\\')) part += ' ';
  return part;
}

std::optional<size_t> innermost_body(const MethodOverview& method, std::optional<size_t> group) {
  while (group && method.groups[*group].kind != NodeGroup::Kind::Body) {
    group = method.groups[*group].parent;
  }
  return group;
}

/// The names of the groups below `ancestor`, down to `group`.
std::string group_path(const MethodOverview& method, std::optional<size_t> ancestor,
                       std::optional<size_t> group) {
  std::vector<std::string> parts;
  for (; group != ancestor; group = method.groups[*group].parent) {
    parts.insert(parts.begin(), namespace_part(method.groups[*group].name));
  }
  return join(parts, "/");
}

}  // namespace

std::vector<ExplorerGraph> explorer_graphs(const Overview& overview) {
  std::vector<ExplorerGraph> graphs;
  for (const MethodOverview* method : methods_with_graphs(overview)) {
    std::map<std::optional<size_t>, ExplorerGraph> by_body;
    for (const OverviewNode& node : method->nodes) by_body[node.body].nodes.push_back(&node);
    for (size_t group = 0; group < method->groups.size(); ++group) {
      ExplorerGraph& graph = by_body[innermost_body(*method, group)];
      graph.groups.push_back(group);
      if (method->groups[group].kind == NodeGroup::Kind::Partition) {
        graph.partitions.push_back(group);
      }
    }
    for (auto& [body, graph] : by_body) {
      graph.id = explorer_graph_id(*method, body);
      graph.method = method;
      graphs.push_back(std::move(graph));
    }
  }
  return graphs;
}

std::string explorer_graph_id(const MethodOverview& method, std::optional<size_t> body) {
  const std::string name = namespace_part(method.name);
  return body ? name + "/" + group_path(method, std::nullopt, body) : name;
}

std::string explorer_namespace(const MethodOverview& method, std::optional<size_t> group) {
  return group_path(method, innermost_body(method, group), group);
}

std::string explorer_call_id(const MethodOverview& method, size_t partition) {
  return explorer_namespace(method, partition) + "/call";
}

}  // namespace etlens
