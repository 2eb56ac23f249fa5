#include <array>

#include <etlens/delegates/xnnpack/node_kinds.h>

namespace etlens::xnnpack {
namespace {

using enum LayerKind::Role;

constexpr std::string_view kUnary = "iof";
constexpr std::string_view kBinary = "iiof";
constexpr std::string_view kConvolution = "nnnnnnnnnnnnnnniiiof";
constexpr std::string_view kPooling = "nnnnnnnnnniof";
constexpr std::string_view kConcatenation = "niiiiofi";

constexpr std::string_view kConvertingOps =
    "quantize_per_tensor dequantize_per_tensor quantize_per_token quantize_affine _to_copy "
    "_to_dim_order_copy";

// A 1x1 convolution runs as a matrix product, and a batch norm on its own as a convolution.
constexpr std::array<KindFacts, 49> kFacts = {{
    {},
    {{"Add", "add"}, kBinary, "Add"},
    {{"FullyConnected", "linear addmm mm", Linear},
     "iiiof",
     "Fully Connected|Dynamic Fully Connected|Batch Matrix"},
    {{"Softmax", "_softmax", Other, "Softmax"}, kUnary, "Softmax"},
    {{"Sigmoid", "sigmoid", Other, "Sigmoid"}, kUnary, "Sigmoid"},
    {{"Transpose", "permute_copy", Move}, "nliof", "Transpose|Static Reshape|Copy"},
    {{"Clamp", "clamp hardtanh relu", Clamp}, kUnary, "Clamp"},
    {{"Convolution", "convolution", Convolution}, kConvolution, "Convolution|Fully Connected"},
    {{"Divide", "div"}, kBinary, "Divide"},
    {{"ResizeBilinear", "upsample_bilinear2d"}, "nniof", "Resize Bilinear"},
    {{"Pad", "constant_pad_nd", Move}, "llriof", "Constant Pad"},
    {{"AveragePooling", "avg_pool2d"}, kPooling, "Average Pooling|Mean"},
    {{"Minimum", "minimum"}, kBinary, "Minimum|Clamp"},
    {{"DepthwiseConvolution", "convolution _native_batch_norm_legit_no_training", Convolution},
     kConvolution,
     "Convolution"},
    {{"MaxPooling", "max_pool2d max_pool2d_with_indices amax max"}, kPooling, "Max Pooling"},
    {{"Multiply", "mul"}, kBinary, "Multiply|Square"},
    {{"Subtract", "sub"}, kBinary, "Subtract"},
    {{"Floor", "floor"}, kUnary, "Floor"},
    {{"Convert", kConvertingOps, Conversion}, kUnary, "Convert"},
    {{"GlobalAveragePooling", "mean"}, kUnary, "Mean|Global Average Pooling"},
    {{"Reshape", "view_copy unsqueeze_copy squeeze_copy", Move}, "nliof", "Static Reshape|Copy"},
    {{"ArgMaxPooling", ""}, "nnnnnnioof"},
    {{"SquareRoot", "sqrt"}, kUnary, "Square Root"},
    {{"Ceiling", "ceil"}, kUnary, "Ceiling"},
    {{"Hardswish", "hardswish"}, kUnary, "HardSwish"},
    {{"LeakyRelu", "leaky_relu"}, "riof", "LeakyReLU|Leaky ReLU"},
    {{"Maximum", "maximum"}, kBinary, "Maximum|Clamp"},
    {{"Negate", "neg"}, kUnary, "Negate"},
    {{"Square", "pow mul"}, kUnary, "Square"},
    {{"Elu", "elu"}, "riof", "ELU"},
    {{"Abs", "abs"}, kUnary, "Abs"},
    {{"Prelu", "prelu _prelu_kernel"}, kBinary, "PReLU"},
    {{"Concatenate", "cat", Concatenation}, kConcatenation, "Copy|Concatenate"},
    {{"Concatenate", "cat", Concatenation}, kConcatenation, "Copy|Concatenate"},
    {{"Concatenate", "cat", Concatenation}, kConcatenation, "Copy|Concatenate"},
    {{"Slice", "slice_copy select_copy narrow_copy"}, "nlliof", "Slice"},
    {{"Attention", ""}, "iiiiiof"},
    {{"BatchMatrixMultiply", "bmm matmul mm mean", MatrixProduct},
     kBinary,
     "Batch Matrix Multiply|Fully Connected"},
    {{"Concatenate", "cat", Concatenation}, kConcatenation, "Copy|Concatenate"},
    {{"TransposedConvolution", "convolution", Convolution}, kConvolution, "Deconvolution"},
    {{"ReciprocalSquareRoot", "rsqrt"}, kUnary, "Reciprocal Square Root"},
    {{"Log", "log", Other, "Log"}, kUnary, "Log"},
    {{"Gelu", "gelu", Other, "Gelu"}, kUnary, "GELU"},
    {{"Tanh", "tanh", Other, "Tanh"}, kUnary, "TanH"},
    {{"Exp", "exp", Other, "Exp"}, kUnary, "Exp"},
    {{"Sin", "sin", Other, "", {1, 1}}, kUnary, "Sine"},
    {{"Copy", "clone _clone_dim_order alias_copy", Move, "", {1, 1}},
     kUnary,
     "Copy|Static Reshape"},
    {{"Cos", "cos", Other, "", {1, 1}}, kUnary, "Cosine"},
    {{"ApproximateGelu", "gelu", Other, "Gelu", {1, 6}}, kUnary, "ApproxGELU|Approx|GELU"},
}};

}  // namespace

const KindFacts& facts_of(Kind kind) {
  const auto index = static_cast<size_t>(kind);
  return kFacts[index < kFacts.size() ? index : 0];
}

std::span<const KindFacts> known_kinds() { return std::span(kFacts).subspan(1); }

bool is_elementwise(Kind kind) {
  if (kind == Kind::Softmax || kind == Kind::GlobalAveragePooling) return false;
  const KindFacts& facts = facts_of(kind);
  return facts.layout == kUnary || kind == Kind::LeakyRelu || kind == Kind::Elu ||
         (facts.layout == kBinary && !facts.is_product());
}

size_t concatenated_count(Kind kind) {
  if (kind == Kind::Concatenate5) return 5;
  const bool is_concatenation = kind >= Kind::Concatenate2 && kind <= Kind::Concatenate4;
  return is_concatenation ? 2 + static_cast<size_t>(kind) - static_cast<size_t>(Kind::Concatenate2)
                          : 0;
}

}  // namespace etlens::xnnpack
