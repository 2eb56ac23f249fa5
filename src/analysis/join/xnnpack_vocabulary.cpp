#include <etlens/analysis/join/xnnpack_vocabulary.h>
#include <etlens/core/text.h>
#include <etlens/delegates/xnnpack/run/backend.h>

namespace etlens {
namespace {

using xnnpack::Kind;

struct LayerWords {
  Kind kind;
  std::string_view ops;     // Base names, between spaces.
  std::string_view events;  // How their names start, between bars.
};

constexpr std::string_view kConvertingOps =
    "quantize_per_tensor dequantize_per_tensor quantize_per_token quantize_affine _to_copy "
    "_to_dim_order_copy";

// A 1x1 convolution runs as a matrix product, and a batch norm on its own as a convolution.
constexpr auto kWords = std::to_array<LayerWords>({
    {Kind::Abs, "abs", "Abs"},
    {Kind::Add, "add", "Add"},
    {Kind::ApproximateGelu, "gelu", "ApproxGELU|Approx|GELU"},
    {Kind::AveragePooling, "avg_pool2d", "Average Pooling|Mean"},
    {Kind::BatchMatrixMultiply, "bmm matmul", "Batch Matrix Multiply|Fully Connected"},
    {Kind::Ceiling, "ceil", "Ceiling"},
    {Kind::Clamp, "clamp hardtanh relu", "Clamp"},
    {Kind::Concatenate2, "cat", "Copy|Concatenate"},
    {Kind::Convert, kConvertingOps, "Convert"},
    {Kind::Convolution, "convolution", "Convolution|Fully Connected"},
    {Kind::Copy, "clone _clone_dim_order alias_copy", "Copy|Static Reshape"},
    {Kind::Cos, "cos", "Cosine"},
    {Kind::DepthwiseConvolution, "convolution _native_batch_norm_legit_no_training", "Convolution"},
    {Kind::Divide, "div", "Divide"},
    {Kind::Elu, "elu", "ELU"},
    {Kind::Exp, "exp", "Exp"},
    {Kind::Floor, "floor", "Floor"},
    {Kind::FullyConnected, "linear addmm mm",
     "Fully Connected|Dynamic Fully Connected|Batch Matrix"},
    {Kind::Gelu, "gelu", "GELU"},
    {Kind::GlobalAveragePooling, "mean", "Mean|Global Average Pooling"},
    {Kind::Hardswish, "hardswish", "HardSwish"},
    {Kind::LeakyRelu, "leaky_relu", "LeakyReLU|Leaky ReLU"},
    {Kind::Log, "log", "Log"},
    {Kind::MaxPooling, "max_pool2d max_pool2d_with_indices amax max", "Max Pooling"},
    {Kind::Maximum, "maximum", "Maximum|Clamp"},
    {Kind::Minimum, "minimum", "Minimum|Clamp"},
    {Kind::Multiply, "mul", "Multiply|Square"},
    {Kind::Negate, "neg", "Negate"},
    {Kind::Pad, "constant_pad_nd", "Constant Pad"},
    {Kind::Prelu, "prelu", "PReLU"},
    {Kind::ReciprocalSquareRoot, "rsqrt", "Reciprocal Square Root"},
    {Kind::Reshape, "view_copy unsqueeze_copy squeeze_copy", "Static Reshape|Copy"},
    {Kind::ResizeBilinear, "upsample_bilinear2d", "Resize Bilinear"},
    {Kind::Sigmoid, "sigmoid", "Sigmoid"},
    {Kind::Sin, "sin", "Sine"},
    {Kind::Slice, "slice_copy", "Slice"},
    {Kind::Softmax, "_softmax", "Softmax"},
    {Kind::Square, "pow", "Square"},
    {Kind::SquareRoot, "sqrt", "Square Root"},
    {Kind::Subtract, "sub", "Subtract"},
    {Kind::Tanh, "tanh", "TanH"},
    {Kind::Transpose, "permute_copy", "Transpose|Static Reshape|Copy"},
    {Kind::TransposedConvolution, "convolution", "Deconvolution"},
});

bool starts_with_any(std::string_view event, std::string_view starts) {
  const auto same_letter = [](uint8_t a, uint8_t b) { return std::tolower(a) == std::tolower(b); };
  const std::vector<std::string_view> each = split(starts, '|');
  return std::any_of(each.begin(), each.end(), [&](std::string_view start) {
    return event.size() >= start.size() &&
           std::equal(start.begin(), start.end(), event.begin(), same_letter);
  });
}

}  // namespace

std::vector<Kind> kinds_for(const Node& node) {
  static const std::map<std::string_view, std::vector<Kind>> kByOp = [] {
    std::map<std::string_view, std::vector<Kind>> kinds;
    for (const LayerWords& words : kWords) {
      for (const std::string_view op : split(words.ops, ' ')) kinds[op].push_back(words.kind);
    }
    kinds["cat"] = {Kind::Concatenate2, Kind::Concatenate3, Kind::Concatenate4, Kind::Concatenate5};
    return kinds;
  }();
  const auto found = kByOp.find(base_name_of_op(node.op));
  return found != kByOp.end() ? found->second : std::vector<Kind>();
}

bool may_report_as(Kind kind, std::string_view event) {
  if (xnnpack::concatenated_count(kind) > 0) kind = Kind::Concatenate2;
  return std::any_of(kWords.begin(), kWords.end(), [&](const LayerWords& words) {
    return words.kind == kind && starts_with_any(event, words.events);
  });
}

bool is_plumbing(Kind kind) {
  return kind == Kind::Clamp || kind == Kind::Convert || kind == Kind::Copy || kind == Kind::Pad ||
         kind == Kind::Reshape || kind == Kind::Transpose;
}

bool is_plumbing_event(std::string_view event) {
  return starts_with_any(event, "Convert|Copy|Pack|Static Reshape|Transpose");
}

bool is_xnnpack_event(std::string_view name) {
  const bool is_numbered =
      name.find(" (") != std::string_view::npos && name.find(" #") != std::string_view::npos;
  return is_numbered || xnnpack::parse_event_label(name);
}

std::optional<Kind> kind_of_event(std::string_view event) {
  if (!is_xnnpack_event(event)) return std::nullopt;
  const bool is_ours = xnnpack::parse_event_label(event).has_value();
  const std::string_view name = event.substr(0, event.find(is_ours ? " [" : " ("));
  // A kind's first name is its own. The others are those of what it may be turned into.
  for (const bool takes_others : {false, true}) {
    for (const LayerWords& words : kWords) {
      const std::string_view names =
          takes_others ? words.events : words.events.substr(0, words.events.find('|'));
      if (is_ours ? name == xnnpack::facts_of(words.kind).name : starts_with_any(name, names)) {
        return words.kind;
      }
    }
  }
  return std::nullopt;
}

std::optional<Kind> counted_kind(Kind kind) {
  switch (kind) {
    case Kind::BatchMatrixMultiply:
      return Kind::FullyConnected;
    case Kind::DepthwiseConvolution:
    case Kind::TransposedConvolution:
      return Kind::Convolution;
    case Kind::ApproximateGelu:
      return Kind::Gelu;
    case Kind::Convolution:
    case Kind::Exp:
    case Kind::FullyConnected:
    case Kind::Gelu:
    case Kind::Log:
    case Kind::Sigmoid:
    case Kind::Softmax:
    case Kind::Tanh:
      return kind;
    default:
      return std::nullopt;
  }
}

}  // namespace etlens
