#include <etlens/core/error.h>
#include <etlens/core/optional.h>
#include <etlens/views/export/drawn_graphs.h>
#include <etlens/views/plain_text.h>

namespace etlens {
namespace {

Attributes without_unknown(Attributes attributes) {
  std::erase_if(attributes, [](const auto& attribute) { return attribute.second.empty(); });
  return attributes;
}

std::string timing_or_nothing(const std::optional<Timing>& timing, TimeUnit unit) {
  return timing ? timing_label(*timing, unit) : "";
}

std::string comparison_or_nothing(const std::optional<ComparedRow>& row) {
  if (!row) return "";
  if (!row->deviation) return std::string(name_of(row->status));
  return format("{}, max abs error {:.4g}", name_of(row->status), row->deviation->max_abs_error);
}

}  // namespace

std::vector<const MethodOverview*> methods_with_graphs(const Overview& overview) {
  std::vector<const MethodOverview*> methods;
  for (const MethodOverview& method : overview.methods) {
    if (method.has_edges && !method.nodes.empty()) methods.push_back(&method);
  }
  if (methods.empty()) {
    throw Error("these files hold no graph", "Give the model's .etrecord, .pte or .pt2 too");
  }
  return methods;
}

std::string node_label(const OverviewNode& node) {
  if (node.kind == OverviewNode::Kind::Input) return node.name;
  constexpr std::string_view kLibrary = "aten.";
  constexpr std::string_view kOverload = ".default";
  std::string_view label = node.op;
  if (label.starts_with(kLibrary)) label.remove_prefix(kLibrary.size());
  if (label.ends_with(kOverload)) label.remove_suffix(kOverload.size());
  return std::string(label);
}

std::string timing_label(const Timing& timing, TimeUnit unit) {
  return format("{} {} ({})", short_number(timing.time.avg), name_of(unit), percent(timing.share));
}

std::optional<Timing> drawn_timing(const OverviewNode& node, const MethodOverview& method) {
  std::optional<Timing> sum = node.timing;
  for (const size_t index : node.conversions) {
    const std::optional<Timing>& part = method.nodes[index].timing;
    if (!part) continue;
    Timing& total = sum ? *sum : sum.emplace();
    total.time.avg += part->time.avg;
    total.share += part->share;
  }
  return sum;
}

const ComparedRow* drawn_error(const OverviewNode& node, const MethodOverview& method) {
  const auto is_wrong = [](const OverviewNode& each) {
    return each.error && each.error->status == ComparedRow::Status::Wrong;
  };
  for (const size_t index : node.conversions) {
    if (!is_wrong(node) && is_wrong(method.nodes[index]))
      return pointer_to(method.nodes[index].error);
  }
  return pointer_to(node.error);
}

Attributes attributes_of(const OverviewNode& node, const MethodOverview& method, TimeUnit unit) {
  Attributes attributes = without_unknown({
      {"op", node.op},
      {"module", node.module},
      {"source", node.source.location()},
      {"code", node.source.text},
      {"instruction", exact_or_blank(node.instruction)},
      {"debug handle", node.debug_handle != 0 ? std::to_string(node.debug_handle) : ""},
      {"backend", node.backend},
      {"quantization", node.quantization},
      {"weight", node.weight_quantization},
      {"time", timing_or_nothing(node.timing, unit)},
      {"comparison", comparison_or_nothing(node.error)},
  });
  for (const size_t index : node.conversions) {
    const OverviewNode& conversion = method.nodes[index];
    std::vector<std::string> facts = {conversion.op, conversion.quantization,
                                      timing_or_nothing(conversion.timing, unit),
                                      comparison_or_nothing(conversion.error)};
    std::erase(facts, "");
    attributes.emplace_back("with " + conversion.name, join(facts, "; "));
  }
  // The prefix keeps an argument called "source" apart from the line.
  for (const auto& [name, text] : node.arguments) attributes.emplace_back("arg " + name, text);
  return attributes;
}

Attributes attributes_of(const NodeGroup& group, TimeUnit unit) {
  return without_unknown({
      {"module", group.path},
      {group.kind == NodeGroup::Kind::Partition ? "backend" : "type", group.type},
      {"instruction", exact_or_blank(group.instruction)},
      {"time", timing_or_nothing(group.timing, unit)},
  });
}

Attributes attributes_of(const NodeResult& result) {
  // Model Explorer knows the first two by these names.
  Attributes attributes = without_unknown({
      {"tensor_name", result.name},
      {"tensor_shape", result.type},
      {"size", result.bytes > 0 ? byte_size(result.bytes) : ""},
  });
  if (const std::optional<ElementSummary>& summary = result.summary) {
    attributes.emplace_back("range", format("[{:.4g}, {:.4g}]", summary->min, summary->max));
    if (summary->nan_count > 0) attributes.emplace_back("NaNs", with_commas(summary->nan_count));
  }
  return attributes;
}

}  // namespace etlens
