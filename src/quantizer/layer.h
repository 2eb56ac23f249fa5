// The unit that gets a scheme: a weight, and the calls that apply it.
#pragma once

#include <set>

#include <etlens/ir/function.h>
#include <etlens/targets/quantization_rules.h>

namespace etlens::quantizer {

/// A value in a module, and in each clone of that.
struct Place {
  size_t method = 0;
  ir::Id id{};

  auto operator<=>(const Place&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// So many adjacent weights of a row share a scale, in a table and at 4 bits.
constexpr int64_t kGroupSize = 32;

constexpr float kLargestFloat16 = 65504;

struct Layer {
  enum class Kind {
    Linear,
    Convolution,
    TransposedConvolution,
    Table,    ///< An embedding.
    Operand,  ///< Any other large weight, such as a table of positions that is added whole.
  };

  Kind kind = Kind::Linear;
  std::string name;
  std::string module;
  std::vector<Place> calls;    // By their results.
  size_t weight_position = 1;  // Among the arguments of each call.
  Tensor weight;
  std::vector<double> bias;  // One for each output, or none.
  int64_t groups = 1;        // Of a convolution.
  std::set<Scheme> schemes;  // Those that it can take.
  std::set<Kind> tied_to;    // The kinds of the other layers that have this weight.

  // In one call of each method, at the largest sizes.
  double multiplies = 0;
  double activations = 0;  // The elements that it reads and writes.

  /// Whether it multiplies its first argument by the weight.
  bool is_product() const { return kind != Kind::Table && kind != Kind::Operand; }

  /// Whether each output is a row of `matrix` times a row of inputs.
  bool has_input_rows() const { return kind == Kind::Linear || kind == Kind::Convolution; }

  /// Whether another layer would round the weight in the same way, so that it can be stored once.
  bool shares_levels(Scheme scheme) const {
    return scheme == Scheme::Float16 ? !tied_to.empty() : tied_to.contains(kind);
  }

  /// The weight, with a row for each output channel or each entry of a table.
  Tensor matrix() const;
  Dims matrix_sizes() const;
  Tensor from_matrix(const Tensor& matrix) const;

  /// The dimension of its input, or of its result, that has the channels.
  size_t channel_dim(size_t rank) const { return kind == Kind::Linear ? rank - 1 : 1; }

  /// How many scales each row of `matrix` has.
  int64_t scales_per_row(Scheme scheme) const;

  /// Of the weight and its scales.
  uint64_t bytes(Scheme scheme) const;

  /// The scheme itself if the layer can take it, or else the nearest that is more exact.
  Scheme nearest_scheme(Scheme wanted) const;
};

/// A scheme for each layer.
using Plan = std::vector<Scheme>;

inline bool is_integer(Scheme scheme) {
  return scheme != Scheme::Float && scheme != Scheme::Float16;
}

/// In the order of their first calls.
std::vector<Layer> find_layers(const ir::Module& module, const QuantizationRules& rules);

ir::Op& call_at(const ir::Module& module, Place result);

/// Whether the two are linear layers that multiply the same values, as attention's three do.
bool have_same_inputs(const ir::Module& module, const Layer& a, const Layer& b);

}  // namespace etlens::quantizer
