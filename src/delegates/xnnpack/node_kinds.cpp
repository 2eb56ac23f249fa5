#include <array>

#include <etlens/delegates/xnnpack/node_kinds.h>

namespace etlens::xnnpack {
namespace {

constexpr std::string_view kUnary = "iof";
constexpr std::string_view kBinary = "iiof";
constexpr std::string_view kConvolution = "nnnnnnnnnnnnnnniiiof";
constexpr std::string_view kPooling = "nnnnnnnnnniof";
constexpr std::string_view kConcatenation = "niiiiofi";

constexpr std::array<KindFacts, 49> kFacts = {{
    {},
    {"Add", kBinary},
    {"FullyConnected", "iiiof"},
    {"Softmax", kUnary},
    {"Sigmoid", kUnary},
    {"Transpose", "nliof"},
    {"Clamp", kUnary},
    {"Convolution", kConvolution},
    {"Divide", kBinary},
    {"ResizeBilinear", "nniof"},
    {"Pad", "llriof"},
    {"AveragePooling", kPooling},
    {"Minimum", kBinary},
    {"DepthwiseConvolution", kConvolution},
    {"MaxPooling", kPooling},
    {"Multiply", kBinary},
    {"Subtract", kBinary},
    {"Floor", kUnary},
    {"Convert", kUnary},
    {"GlobalAveragePooling", kUnary},
    {"Reshape", "nliof"},
    {"ArgMaxPooling", "nnnnnnioof"},
    {"SquareRoot", kUnary},
    {"Ceiling", kUnary},
    {"Hardswish", kUnary},
    {"LeakyRelu", "riof"},
    {"Maximum", kBinary},
    {"Negate", kUnary},
    {"Square", kUnary},
    {"Elu", "riof"},
    {"Abs", kUnary},
    {"Prelu", kBinary},
    {"Concatenate", kConcatenation},
    {"Concatenate", kConcatenation},
    {"Concatenate", kConcatenation},
    {"Slice", "nlliof"},
    {"Attention", "iiiiiof"},
    {"BatchMatrixMultiply", kBinary},
    {"Concatenate", kConcatenation},
    {"TransposedConvolution", kConvolution},
    {"ReciprocalSquareRoot", kUnary},
    {"Log", kUnary},
    {"Gelu", kUnary},
    {"Tanh", kUnary},
    {"Exp", kUnary},
    {"Sin", kUnary},
    {"Copy", kUnary},
    {"Cos", kUnary},
    {"ApproximateGelu", kUnary},
}};

}  // namespace

KindFacts facts_of(Kind kind) {
  const auto index = static_cast<size_t>(kind);
  return index < kFacts.size() ? kFacts[index] : KindFacts();
}

size_t concatenated_count(Kind kind) {
  if (kind == Kind::Concatenate5) return 5;
  const bool is_concatenation = kind >= Kind::Concatenate2 && kind <= Kind::Concatenate4;
  return is_concatenation ? 2 + static_cast<size_t>(kind) - static_cast<size_t>(Kind::Concatenate2)
                          : 0;
}

}  // namespace etlens::xnnpack
