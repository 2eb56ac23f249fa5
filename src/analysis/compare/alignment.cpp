#include <etlens/analysis/compare/alignment.h>
#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/core/text.h>

namespace etlens::comparing {
namespace {

using NodeList = std::vector<const Node*>;

// The same for an operator and what it is lowered to.
std::string_view alignment_key(const Node& node) {
  const Traits& traits = traits_of(node.op);
  if (traits.is(Family::Convolution)) return "convolution";
  if (traits.is(Family::BatchNorm)) return "batch_norm";
  return traits.is(Family::Product) ? "linear" : OpName(node.op).stem();
}

struct GraphPlaces {
  explicit GraphPlaces(const Graph& graph) {
    graph.for_each_node([&](const Node& node, const Graph&) {
      const std::vector<std::string_view> results = value_names(node.outputs);
      const bool rounds =
          traits_of(node.op).is(Family::Quantize, Family::Dequantize, Family::ChooseScale);
      if (results.empty() || !node.bodies().empty()) return;
      if (!rounds) nodes[place_of(node)].push_back(&node);
      const std::vector<std::string_view> operands = operand_names(node);
      if (is_batch_norm(node) && !operands.empty()) norm_of[operands[0]] = &node;
    });
  }

  static std::string place_of(const Node& node) {
    const SourceLine source = node.origin.source();
    const std::string_view file = std::string_view(source.file).substr(source.file.rfind('/') + 1);
    return format("{} {}:{}", node.origin.module(), file, source.line);
  }

  // The batch norm that reads a node's result, if `other` has none there: it was folded away.
  const Node* norm_folded_in(const Node& node, const GraphPlaces& other) const {
    const auto norm = norm_of.find(value_names(node.outputs).front());
    if (norm == norm_of.end()) return nullptr;
    const auto there = other.nodes.find(place_of(*norm->second));
    const auto is_norm = [](const Node* each) { return is_batch_norm(*each); };
    const bool is_kept = there != other.nodes.end() &&
                         std::any_of(there->second.begin(), there->second.end(), is_norm);
    return is_kept ? nullptr : norm->second;
  }

  std::map<std::string, NodeList> nodes;
  std::unordered_map<std::string_view, const Node*> norm_of;  // By the value that it reads.
};

// `node`, or where it is a bare product and `partner` includes a bias, the sum that adds that.
const Node* with_bias_of(const Node& partner, const Node* node, const NodeList& place) {
  const bool lacks_bias = alignment_key(*node) == "linear" && operand_names(*node).size() == 2 &&
                          operand_names(partner).size() > 2;
  if (!lacks_bias) return node;
  const std::string_view product = value_names(node->outputs).front();
  const auto sum = std::find_if(place.begin(), place.end(), [&](const Node* each) {
    const std::vector<std::string_view> operands = operand_names(*each);
    return OpName(each->op).stem() == "add" &&
           std::find(operands.begin(), operands.end(), product) != operands.end();
  });
  return sum != place.end() ? *sum : node;
}

void align_place(const NodeList& ours, const NodeList& theirs, Alignment& alignment) {
  const auto is_alike = [](const Node* a, const Node* b) {
    return alignment_key(*a) == alignment_key(*b);
  };
  const bool is_same = std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(), is_alike);
  std::map<std::string_view, std::pair<NodeList, NodeList>> families;
  for (const Node* node : ours) families[alignment_key(*node)].first.push_back(node);
  for (const Node* node : theirs) families[alignment_key(*node)].second.push_back(node);
  for (const auto& [family, both] : families) {
    // Lowering adds views and copies of its own.
    if (both.first.size() != both.second.size() || (!is_same && is_selection(*both.first[0]))) {
      continue;
    }
    for (size_t i = 0; i < both.first.size(); ++i) {
      const Node* node = both.first[i];
      const Node* partner = both.second[i];
      alignment[with_bias_of(*partner, node, ours)] = with_bias_of(*node, partner, theirs);
    }
  }
  // However a line was lowered, it ends in the same value, unless a part was fused with another,
  // or a split became a slice for each of its results.
  if (!alignment.contains(ours.back()) && ours.size() >= theirs.size() &&
      value_names(ours.back()->outputs).size() >= value_names(theirs.back()->outputs).size()) {
    alignment[ours.back()] = theirs.back();
  }
}

}  // namespace

Alignment align_graphs(const Graph& ours, const Graph& theirs) {
  Alignment alignment;
  if (&ours == &theirs) {
    ours.for_each_node([&](const Node& node, const Graph&) { alignment[&node] = &node; });
    return alignment;
  }
  const GraphPlaces here(ours);
  const GraphPlaces there(theirs);
  for (const auto& [place, nodes] : here.nodes) {
    const auto partners = there.nodes.find(place);
    if (partners != there.nodes.end()) align_place(nodes, partners->second, alignment);
  }
  Alignment corrected;
  for (const auto& [node, partner] : alignment) {
    const Node* our_norm = here.norm_folded_in(*node, there);
    const Node* their_norm = there.norm_folded_in(*partner, here);
    corrected[our_norm != nullptr ? our_norm : node] = their_norm != nullptr ? their_norm : partner;
  }
  return corrected;
}

}  // namespace etlens::comparing
