#include <etlens/analysis/annotate/sketch.h>

namespace etlens {

std::optional<size_t> Sketch::node_for(const Attribution& attribution, const Site& site) const {
  if (const auto found = nodes.find(attribution.node); found != nodes.end()) return found->second;
  if (attribution.layer && layer_at.contains({site.instruction, *attribution.layer})) {
    return layer_at.at({site.instruction, *attribution.layer});
  }
  const auto found = node_at.find(site.instruction);
  if (found == node_at.end() || !site.in_instruction() || site.in_delegate()) return std::nullopt;
  return found->second;
}

std::optional<size_t> Sketch::partition_for(int32_t instruction) const {
  const auto found = partition_at.find(instruction);
  return found != partition_at.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace etlens
