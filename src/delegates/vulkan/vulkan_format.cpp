#include <etlens/core/text.h>
#include <etlens/delegates/vulkan/fused_operators.h>
#include <etlens/delegates/vulkan/vulkan_format.h>
#include <etlens/delegates/vulkan/vulkan_payload.h>

namespace etlens::vulkan {
namespace {

DelegateFacts vulkan_facts() {
  DelegateFacts facts{
      .backend = "VulkanBackend",
      .name = "Vulkan",
      .fallback_advice =
          "With logging at INFO, VulkanPartitioner says why it passed each node over. A tensor "
          "beyond the texture limits is a common reason, and its option texture_limits raises "
          "them.",
      .quantization_advice =
          "For Vulkan, quantize linear layers and embeddings to 4 bits in groups with torchao, or "
          "their weights to 8 bits with VulkanQuantizer."};
  for (const FusedOperator& op : fused_operators()) facts.kinds.push_back(&op);
  return facts;
}

// The text after the first `"key": `, up to the end of that string or number.
std::string_view field_of(std::string_view json, std::string_view key) {
  const std::string start = format("\"{}\": ", key);
  const size_t at = json.find(start);
  if (at == std::string_view::npos) return {};
  json.remove_prefix(at + start.size());
  if (json.starts_with('"')) json.remove_prefix(1);
  return json.substr(0, json.find_first_of("\",}"));
}

class VulkanFormat final : public AtenFormat {
 public:
  VulkanFormat() : AtenFormat(vulkan_facts()) {}

  std::unique_ptr<const Payload> read(const Delegate& delegate) const override {
    return read_payload(*this, delegate.blob);
  }

  std::optional<CallFault> fault_of(const Method& method, const DelegateCall& call) const override {
    for (size_t i = 0; i < call.args.size(); ++i) {
      const TensorSpec* spec = method.tensor(call.args[i]);
      if (spec == nullptr || Tensor{spec->dtype, spec->sizes, spec->strides()}.is_contiguous())
        continue;
      return CallFault{"layout",
                       format("its argument {} has the dim order {}, but the Vulkan backend copies "
                              "each argument as if it were contiguous",
                              i, to_string(spec->dim_order)),
                       "Export with contiguous example inputs and a contiguous model"};
    }
    const std::optional<size_t> count = argument_count(method.delegates[call.delegate]);
    if (count.value_or(call.args.size()) == call.args.size()) return std::nullopt;
    return CallFault{"arguments",
                     format("it has {}, but its Vulkan blob has {}, which the backend refuses",
                            counted(call.args.size(), "argument"), *count),
                     "The exporter does that to a buffer that the call changes. Pass such state as "
                     "an input and an output, or keep its update out of the partition"};
  }

  // Only with the option force_fp16, which the blob's tensors show.
  bool may_use_half_precision(const Delegate& delegate) const override {
    try {
      return std::ranges::count(read(delegate)->values, DType::Float16, &PayloadValue::dtype) > 0;
    } catch (const Error&) {
      return true;
    }
  }

 private:
  // Nothing for a damaged blob, which reading it reports.
  std::optional<size_t> argument_count(const Delegate& delegate) const {
    try {
      const std::unique_ptr<const Payload> payload = read(delegate);
      return payload->inputs.size() + payload->outputs.size();
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // The host logs its stages as ETVK_EXECUTE and so on. A shader's name is JSON, as in
  // {"operator": {"name": "aten.add.Tensor", "delegate_node_id": 3}, "kernel_name": "binary_add"}.
  DelegateEvent parse_backend_event(std::string_view name) const override {
    const std::string_view shader = field_of(name, "kernel_name");
    if (shader.empty())
      return {.title = name, .is_recognized = name.starts_with("ETVK_"), .is_of_no_layer = true};
    DelegateEvent event{.title = shader,
                        .is_recognized = true,
                        .awaited_in = "ETVK_COMPUTE_GRAPH_EXECUTE",
                        .is_shown_by_title = true};
    // A shader that copies an input or an output has the operator that was built before it.
    const bool is_staging =
        shader.starts_with("nchw_to") || shader.find("to_nchw") != std::string_view::npos;
    if (!is_staging) event.event_id = parse_integer(field_of(name, "delegate_node_id"));
    if (event.event_id) event.kinds = {kind_named(base_name_of(field_of(name, "name")))};
    event.is_of_no_layer = !event.event_id;
    return event;
  }
};

}  // namespace

std::unique_ptr<const DelegateFormat> make_format() { return std::make_unique<VulkanFormat>(); }

}  // namespace etlens::vulkan
