#include <algorithm>

#include <etlens/compiler/decompose/as_strided.h>
#include <etlens/core/error.h>
#include <etlens/ops/operator_table.h>

namespace etlens::compiler {
namespace {

// Whether a value may start in the middle of its storage, as a slice does, or a view of one.
bool may_start_inside_storage(std::string_view name, const Graph& graph) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const std::vector<std::string_view> results = value_names(node->outputs);
    if (std::find(results.begin(), results.end(), name) == results.end()) continue;
    const Traits& traits = traits_of(node->op);
    const auto* source =
        node->inputs.empty() ? nullptr : node->inputs[0].argument.get_if<ValueName>();
    if (source == nullptr || traits.aliasing == Aliasing::Never) return false;
    if (traits.is(Family::Slice, Family::Split) || traits.reads_memory_order) return true;
    name = source->name;
  }
  return false;
}

}  // namespace

void require_row_major_source(const Node& node, const Graph& graph) {
  if (!OpName(node.op).base.starts_with("as_strided") || node.inputs.empty()) return;
  const auto* source = node.inputs[0].argument.get_if<ValueName>();
  const TensorType* type = source != nullptr ? graph.type_of(source->name) : nullptr;
  if (type == nullptr || type->strides.size() != type->sizes.size()) return;
  for (const Node::Input& input : node.inputs) {
    require(input.name != "storage_offset" || input.argument.get_if<None>() != nullptr ||
                !may_start_inside_storage(source->name, graph),
            "its offset counts from the start of a tensor of which its source is only a part");
  }
  uint64_t stride = 1;
  for (size_t dim = type->sizes.size(); dim-- > 0;) {
    const auto size = static_cast<uint64_t>(type->sizes[dim].value.value_or(1));
    const auto found = static_cast<uint64_t>(type->strides[dim].value.value_or(stride));
    require(size <= 1 || found == stride, "its source is not contiguous");
    stride *= size;
  }
}

}  // namespace etlens::compiler
