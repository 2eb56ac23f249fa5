#include <etlens/analysis/compare/reference/value_pairs.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/analysis/join/node_matching.h>
#include <etlens/core/text.h>
#include <etlens/ops/operator_table.h>

namespace etlens::comparing {
namespace {

// The same for an operator and what it is lowered to.
std::string_view lowered_kind_of(const Node& node) {
  const Traits& traits = traits_of(node.op);
  if (traits.is(Family::Convolution)) return "convolution";
  if (traits.is(Family::BatchNorm)) return "batch_norm";
  return traits.is(Family::Product) ? "linear" : OpName(node.op).stem();
}

// The nodes of one source line in one module.
using LineNodes = std::vector<const Node*>;

// A graph as `match_nodes` takes it. Quantizes and dequantizes are left out: a float model has
// none.
struct SummarizedGraph {
  explicit SummarizedGraph(const Graph& graph) {
    NameViewMap<size_t> producers;
    graph.for_each_node([&](const Node& node, const Graph& owner) {
      const std::vector<std::string_view> results = value_names(node.outputs);
      if (results.empty() || !node.bodies().empty() || traits_of(node.op).is(Family::ChooseScale))
        return;
      const SourceLine source = node.origin.source();
      NodeSummary summary{
          std::string(lowered_kind_of(node)), {}, std::string(node.origin.module()), source.text};
      for (const std::string_view name : operand_names(node)) {
        if (producers.contains(name)) summary.inputs.push_back(producers.at(name));
      }
      if (traits_of(node.op).is(Family::Quantize, Family::Dequantize)) {
        if (!summary.inputs.empty()) producers[results[0]] = summary.inputs[0];
        return;
      }
      for (const std::string_view name : results) producers[name] = nodes.size();
      if (const TensorType* type = owner.type_of(results[0])) summary.form = to_string(*type);
      if (is_batch_norm(node) && !summary.inputs.empty())
        norm_of[nodes[summary.inputs[0]]] = nodes.size();
      const std::string file = source.file.substr(source.file.rfind('/') + 1);
      line_of.push_back(format("{} {}:{}", summary.module, file, source.line));
      lines[line_of.back()].push_back(&node);
      nodes.push_back(&node);
      summaries.push_back(std::move(summary));
    });
  }

  // A batch norm that reads the node and has no partner was folded into the node's partner.
  const Node* with_folded_norm(const Node* node,
                               std::span<const std::optional<size_t>> partners) const {
    const auto norm = norm_of.find(node);
    return norm != norm_of.end() && !partners[norm->second] ? nodes[norm->second] : node;
  }

  std::vector<const Node*> nodes;
  std::vector<NodeSummary> summaries;
  std::vector<std::string> line_of;  // A key into `lines`.
  std::map<std::string, LineNodes, std::less<>> lines;
  std::unordered_map<const Node*, size_t> norm_of;
};

// An edit elsewhere in the model may move a line, and renumber its module.
bool may_be_one_line(const NodeSummary& a, const NodeSummary& b) {
  return a.source == b.source && without_numbers(a.module) == without_numbers(b.module);
}

// Lowering adds operators to a line, and a node may then have been matched with one of those. So a
// pair counts only if both lines have as many of its kind; for a view, only if they are the same.
bool is_lowered_alike(const Node& node, const LineNodes& ours, const LineNodes& theirs) {
  const auto kind = [](const Node* each) { return lowered_kind_of(*each); };
  if (traits_of(node.op).only_moves_data()) return std::ranges::equal(ours, theirs, {}, kind, kind);
  return std::ranges::count(ours, lowered_kind_of(node), kind) ==
         std::ranges::count(theirs, lowered_kind_of(node), kind);
}

// `node`, or if it is a bare product and `partner` includes a bias, the sum that adds the bias.
const Node* with_bias_of(const Node& partner, const Node* node, const LineNodes& line) {
  const bool lacks_bias = lowered_kind_of(*node) == "linear" && operand_names(*node).size() == 2 &&
                          operand_names(partner).size() > 2;
  if (!lacks_bias) return node;
  const std::string_view product = value_names(node->outputs).front();
  const auto sum = std::ranges::find_if(line, [&](const Node* each) {
    return OpName(each->op).stem() == "add" &&
           std::ranges::count(operand_names(*each), product) > 0;
  });
  return sum != line.end() ? *sum : node;
}

// A record of ours names the exported node that each node is a step of. That settles what a line's
// nodes leave open, as in a training graph, where the backward pass has the forward pass's lines.
bool is_step_of_another(const Node& node, const Node& partner, const LineNodes& their_line) {
  const std::string& source = node.origin.source_node;
  return source != partner.name && partner.origin.source_node.empty() &&
         !traits_of(partner.op).only_moves_data() &&
         std::ranges::count(their_line, source, &Node::name) > 0;
}

}  // namespace

ValuePairs pair_values(const Graph& ours, const Graph& theirs) {
  ValuePairs pairs;
  if (&ours == &theirs) {
    ours.for_each_node([&](const Node& node, const Graph&) { pairs[&node] = &node; });
    return pairs;
  }
  const SummarizedGraph here(ours);
  const SummarizedGraph there(theirs);
  const NodeMatching matching = match_nodes(here.summaries, there.summaries);
  std::map<std::string_view, std::string_view> line_partners;
  std::set<std::string_view> taken_lines;
  for (size_t i = 0; i < here.nodes.size(); ++i) {
    if (!matching.new_of_old[i]) continue;
    const size_t j = *matching.new_of_old[i];
    const LineNodes& our_line = here.lines.at(here.line_of[i]);
    const LineNodes& their_line = there.lines.at(there.line_of[j]);
    const bool is_one_line = here.line_of[i] == there.line_of[j] ||
                             may_be_one_line(here.summaries[i], there.summaries[j]);
    if (!is_one_line || !is_lowered_alike(*here.nodes[i], our_line, their_line) ||
        is_step_of_another(*here.nodes[i], *there.nodes[j], their_line))
      continue;
    pairs[with_bias_of(*there.nodes[j], here.nodes[i], our_line)] =
        with_bias_of(*here.nodes[i], there.nodes[j], their_line);
    taken_lines.insert(line_partners[here.line_of[i]] = there.line_of[j]);
  }
  // However a line was lowered, it ends in the same value, unless a part was fused with another
  // line, or a split became a slice for each of its results.
  for (const auto& [name, line] : here.lines) {
    if (!taken_lines.contains(name) && there.lines.contains(name))
      line_partners.emplace(name, name);
    if (!line_partners.contains(name)) continue;
    const LineNodes& other = there.lines.find(line_partners.at(name))->second;
    if (line.size() >= other.size() && !is_step_of_another(*line.back(), *other.back(), other) &&
        value_names(line.back()->outputs).size() >= value_names(other.back()->outputs).size()) {
      pairs.emplace(line.back(), other.back());
    }
  }
  ValuePairs folded;
  for (const auto& [node, partner] : pairs) {
    if (node->origin.is_rescaled != partner->origin.is_rescaled) continue;
    folded[here.with_folded_norm(node, matching.new_of_old)] =
        there.with_folded_norm(partner, matching.old_of_new);
  }
  return folded;
}

}  // namespace etlens::comparing
