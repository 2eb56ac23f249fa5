#include <algorithm>

#include <etlens/core/text.h>
#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/delegates/xnnpack/compile/target.h>
#include <etlens/delegates/xnnpack/layout_fault.h>
#include <etlens/delegates/xnnpack/xnnpack_format.h>
#include <etlens/delegates/xnnpack/xnnpack_payload.h>

namespace etlens::xnnpack {
namespace {

// `starts` lie between bars. Releases differ in their capitals.
bool starts_with_any(std::string_view event, std::string_view starts) {
  const auto same_letter = [](uint8_t a, uint8_t b) { return std::tolower(a) == std::tolower(b); };
  return std::ranges::any_of(split(starts, '|'), [&](std::string_view start) {
    return !start.empty() && std::ranges::equal(start, event.substr(0, start.size()), same_letter);
  });
}

// The input's type follows the layout, as in "Fully Connected (NC, QD8, F32, QC8W) GEMM #1".
std::optional<Quantized> input_of_event(std::string_view event) {
  const size_t comma = event.find(", ");
  if (comma == std::string_view::npos) return std::nullopt;
  event.remove_prefix(comma + 2);
  const std::string_view type = event.substr(0, event.find_first_of(",)"));
  if (type == "F16" || type == "F32") return Quantized::No;
  if (type == "QC8" || type == "QS8") return Quantized::Statically;
  if (type == "QD8" || type == "QDU8" || type == "QP8") return Quantized::Dynamically;
  return std::nullopt;
}

bool is_among(std::string_view op, std::string_view ops) {
  return std::ranges::count(split(ops, ' '), op) > 0;
}

// What upstream's decomposition of attention has beside the products and the softmax.
constexpr std::string_view kAttentionOps = "eq any logical_not where full_like expand_copy";

// The others that upstream's partitioner often leaves outside, and that our target takes.
constexpr std::string_view kGainedOps =
    "convolution addmm mm bmm native_layer_norm native_group_norm mean sum pow _softmax gelu add "
    "sub mul div "
    "view_copy squeeze_copy unsqueeze_copy permute_copy slice_copy select_copy "
    "split_with_sizes_copy";

// Empty if there is none, or if the method shows that it was followed already.
std::string_view hint_for(const Fallback& fallback) {
  const std::string_view op = fallback.op;
  if (op == "embedding" && fallback.gives_float32) {
    return "Quantize the table, so that there is less to read.";
  }
  if (fallback.is_left_by_etlens && is_among(op, "index_put slice_scatter")) {
    return "The kernel copies the whole tensor that it updates, so export with a shorter cache.";
  }
  if (fallback.is_left_by_etlens) return "";  // The rest go round upstream's partitioner.
  if (op == "convolution") {
    return "XNNPACK takes 1-D and 2-D convolutions with constant weights; write a 3-D one as 2-D "
           "ones.";
  }
  if (op == "addmm" && fallback.is_graph_known && !fallback.method_uses("linear")) {
    return "Lower with to_edge_transform_and_lower, which keeps linear layers whole for the "
           "partitioner.";
  }
  if (op == "mm")
    return "XNNPACK takes a product whose right side is a weight; write any other as bmm.";
  if (op == "native_layer_norm") return "Write it as mean, mul and rsqrt, which XNNPACK takes.";
  if (!is_among(op, kAttentionOps) || fallback.method_uses("custom_sdpa")) return "";
  return "If it is a part of scaled_dot_product_attention, use the fused llama::custom_sdpa, or "
         "write the attention as matmul and softmax.";
}

DelegateFacts xnnpack_facts() {
  DelegateFacts facts{.backend = kBackend,
                      .name = "XNNPACK",
                      .tail_padding = kTailPadding,
                      .may_use_half_precision = false,
                      .can_run = true,
                      .spells_out_keys = true,
                      .is_in_stock_runtime = true,
                      .partitioner = "XnnpackPartitioner()",
                      .target_name = "xnnpack",
                      .chooses_scales_by_token = true};
  for (const KindFacts& kind : known_kinds()) facts.kinds.push_back(&kind);
  return facts;
}

class XnnpackFormat final : public DelegateFormat {
 public:
  XnnpackFormat() : DelegateFormat(xnnpack_facts()) {}

  std::unique_ptr<const Payload> read(const Delegate& delegate) const override {
    return read_payload(*this, delegate.blob);
  }

  std::optional<size_t> output_count(const Delegate& delegate) const override {
    return count_outputs(delegate.blob);
  }

  const Target* target(Release oldest) const override { return &target_for(oldest); }

  bool target_takes(std::string_view op) const override {
    return is_among(op, kAttentionOps) || is_among(op, kGainedOps);
  }

  bool is_from_etlens(const Delegate& delegate) const override {
    return is_our_blob(delegate.blob);
  }

  std::optional<CallFault> fault_of(const Method& method, const DelegateCall& call) const override {
    return layout_fault(method, call);
  }

  std::string remedy_for_fallback(const Fallback& fallback) const override {
    const std::string hint(hint_for(fallback));
    std::string remedy = hint.empty() ? DelegateFormat::remedy_for_fallback(fallback) : hint;
    if (fallback.is_left_by_etlens) return remedy;
    return remedy +
           " With the logger executorch.backends.xnnpack at DEBUG, upstream's partitioner "
           "says why it passed a node over.";
  }

  std::string remedy_for_copied_weights() const override {
    return "Export the methods together with ExecuTorch 0.7 or later, where XNNPACK shares equal "
           "weights, or have one call read it.";
  }

 private:
  // An event has only a kind and a number: "Fully Connected (NC, F32) GEMM #1".
  DelegateEvent parse_backend_event(std::string_view name) const override {
    DelegateEvent event = DelegateFormat::parse_backend_event(name);
    event.is_recognized = event.title != name && name.find(" (") != std::string_view::npos;
    event.input = input_of_event(name);
    event.moves_data = starts_with_any(name, "Convert|Copy|Pack|Static Reshape|Transpose");
    for (const KindFacts& kind : known_kinds()) {
      if (!starts_with_any(name, kind.events)) continue;
      const bool is_own_name = starts_with_any(name, kind.events.substr(0, kind.events.find('|')));
      event.kinds.insert(is_own_name ? event.kinds.begin() : event.kinds.end(), &kind);
    }
    return event;
  }
};

}  // namespace

std::unique_ptr<const DelegateFormat> make_format() { return std::make_unique<XnnpackFormat>(); }

}  // namespace etlens::xnnpack
