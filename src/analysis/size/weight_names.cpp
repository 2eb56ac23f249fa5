#include <algorithm>
#include <array>

#include <etlens/analysis/size/weight_names.h>
#include <etlens/core/text.h>
#include <etlens/ops/operator_table.h>

namespace etlens {
namespace {

// Whether its result is its first operand in another form.
bool restates_its_operand(const Node& node) {
  using enum Family;
  return traits_of(node.op).is(Copy, Cast, Reshape, Transpose, Permute, Quantize, Dequantize);
}

}  // namespace

WeightName WeightName::of_path(const std::string& path) {
  const size_t dot = path.rfind('.');
  return {path, dot == std::string::npos ? "" : path.substr(0, dot)};
}

WeightNamer::WeightNamer(const ExportedGraph& exported) {
  const Graph& graph = exported.graph;
  for (size_t i = 0; i < std::min(graph.inputs.size(), exported.input_roles.size()); ++i) {
    const PortRole& role = exported.input_roles[i];
    const auto* value = graph.inputs[i].get_if<ValueName>();
    const TensorType* type = value != nullptr ? graph.type_of(value->name) : nullptr;
    if (type == nullptr || role.kind == PortRole::Kind::User || role.target.empty()) continue;
    sources_[value->name] = {role.target, element_count(largest_sizes(*type))};
  }
  for (const Node& node : graph.nodes) {
    if (!restates_its_operand(node)) continue;
    const std::vector<std::string_view> operands = operand_names(node);
    const auto source = operands.empty() ? sources_.end() : sources_.find(operands.front());
    if (source == sources_.end()) continue;
    const Source restated = source->second;
    for (const std::string_view result : value_names(node.outputs)) sources_[result] = restated;
  }
}

std::vector<WeightName> WeightNamer::names_at(const Node& node,
                                              const std::vector<int64_t>& counts) const {
  std::vector<Source> candidates;
  for (const std::string_view operand : operand_names(node)) {
    const auto source = sources_.find(operand);
    if (source != sources_.end()) candidates.push_back(source->second);
  }
  const std::string module(node.origin.module());
  std::vector<WeightName> names;
  for (const int64_t count : counts) {
    WeightName& name = names.emplace_back(WeightName{"", module});
    const auto found = std::ranges::find(candidates, count, &Source::elements);
    if (found == candidates.end()) continue;
    const std::string target(found->target);
    if (is_made_up_target(target)) {
      name.tensor = module.empty() ? target : format("{}.{}", module, target);
    } else {
      name = WeightName::of_path(target);
    }
    candidates.erase(found);
  }
  return names;
}

std::optional<WeightName> name_by_content(const TensorsByName& weights, const Bytes& bytes) {
  for (const auto& [path, tensor] : weights) {
    if (tensor.data != nullptr && tensor.nbytes() == bytes.size() && tensor.is_contiguous() &&
        std::memcmp(tensor.data, bytes.data(), bytes.size()) == 0) {
      return WeightName::of_path(path);
    }
  }
  return std::nullopt;
}

}  // namespace etlens
