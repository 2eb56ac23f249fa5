#include <algorithm>
#include <set>

#include <etlens/compiler/lowered.h>
#include <etlens/compiler/nodes.h>
#include <etlens/compiler/passes/passes.h>
#include <etlens/core/name_map.h>

namespace etlens::compiler {
namespace {

class DeadCodeRemover {
 public:
  void run(Model& model) && {
    Graph& graph = model.exported.graph;
    sweep(graph);
    drop_unread_weights(model);
    keep_all(graph.inputs);
    const auto is_gone = [&](const auto& entry) { return !needed_.contains(entry.first); };
    graph.tensor_types.erase_if(is_gone);
    graph.scalar_types.erase_if(is_gone);
  }

 private:
  bool is_needed(const Argument& value) const { return needed_.contains(name_in(value)); }

  void keep_all(std::span<const Argument> values) {
    for (const std::string_view name : value_names(values)) needed_.insert(name);
  }

  // A loop's results feed its next round, but a cond's can go one by one.
  void drop_unread_results(Node& cond) const {
    const std::vector<Argument> results = cond.outputs;
    const auto filter = [&](std::vector<Argument>& values) {
      std::vector<Argument> kept;
      for (size_t i = 0; i < results.size(); ++i) {
        if (is_needed(results[i])) kept.push_back(std::move(values.at(i)));
      }
      values = std::move(kept);
    };
    edit_bodies(cond, [&](Graph& body) { filter(body.outputs); });
    filter(cond.outputs);
  }

  // From the last node to the first, so that each is reached after all that could read it.
  void sweep(Graph& graph) {
    keep_all(graph.outputs);
    std::vector<Node> kept;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      if (!is_guard(*node) &&
          std::none_of(node->outputs.begin(), node->outputs.end(),
                       [&](const Argument& output) { return is_needed(output); })) {
        continue;
      }
      if (node->op == "higher_order.cond") drop_unread_results(*node);
      edit_bodies(*node, [&](Graph& body) {
        sweep(body);
        keep_all(body.inputs);
      });
      keep_all(node->outputs);
      for_each_operand(*node, [&](const std::string& name) { needed_.insert(name); });
      kept.push_back(std::move(*node));
    }
    std::reverse(kept.begin(), kept.end());
    graph.nodes = std::move(kept);
  }

  void drop_unread_weights(Model& model) const {
    ExportedGraph& exported = model.exported;
    std::set<std::string_view> targets = exported.changed_buffers();
    std::vector<Argument> inputs;
    std::vector<PortRole> roles;
    for (size_t i = 0; i < exported.graph.inputs.size(); ++i) {
      const PortRole& role = exported.input_roles[i];
      if (role.kind != PortRole::Kind::User) {
        if (!targets.contains(role.target) && !is_needed(exported.graph.inputs[i])) continue;
        targets.insert(role.target);
      }
      inputs.push_back(std::move(exported.graph.inputs[i]));
      roles.push_back(role);
    }
    std::erase_if(model.weights, [&](const auto& entry) { return !targets.contains(entry.first); });
    exported.graph.inputs = std::move(inputs);
    exported.input_roles = std::move(roles);
  }

  NameSet needed_;
};

}  // namespace

void remove_dead_code(Model& model) { DeadCodeRemover().run(model); }

}  // namespace etlens::compiler
