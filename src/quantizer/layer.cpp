#include <cmath>

#include <etlens/core/hash.h>
#include <etlens/core/spill.h>
#include <etlens/ops/views.h>
#include <etlens/quantizer/histogram.h>
#include <etlens/quantizer/layer.h>
#include <etlens/quantizer/matrix.h>

namespace etlens::quantizer {
namespace {

// Below these sizes a weight is not worth the calls that would widen it.
constexpr int64_t kSmallestIntegerTable = 1 << 10;
constexpr int64_t kSmallestOperand = 1 << 14;

// Infinite if an element is not finite.
float largest_magnitude(Workspace& workspace, const Tensor& weight) {
  const Tensor floats = dense_floats(workspace, weight);
  const auto [low, high] = extremes_of(elements_of(floats));
  return std::isnan(high - low) ? INFINITY : std::max(-low, high);
}

std::string hash_of_constant(const Tensor& tensor) {
  const Tensor dense = tensor.is_contiguous() ? tensor : tensor.clone();
  return content_hash({reinterpret_cast<const char*>(dense.data), dense.nbytes()});
}

class LayerFinder {
 public:
  LayerFinder(const ir::Module& module, const QuantizationRules& rules)
      : module_(module), rules_(rules) {}

  std::vector<Layer> find() && {
    for (size_t method = 0; method < module_.methods.size(); ++method) {
      ir::walk(module_.methods[method].body(), [&](const ir::Op& op) {
        if (auto layer = layer_of(module_.methods[method], op)) add(std::move(*layer), method, op);
      });
    }
    for (Layer& layer : layers_) drop_unfit_schemes(layer);
    give_names();
    return std::move(layers_);
  }

 private:
  std::optional<Layer> layer_of(const ir::Function& function, const ir::Op& op) const {
    if (op.op == nullptr || op.results.size() != 1 || op.arguments.size() < 2) return std::nullopt;
    const auto is_weight = [&](size_t position) {
      const Tensor* weight = function.constant(op.arguments[position]);
      return weight != nullptr && weight->numel() > 0 && is_floating(weight->dtype) &&
             weight->dtype != DType::Float64 && !function.is_weight(op.arguments[1 - position]);
    };
    const size_t position = is_weight(0) ? 0 : 1;
    if (!is_weight(position)) return std::nullopt;
    Layer layer{.module = std::string(op.origin ? op.origin->module() : ""),
                .weight_position = position,
                .weight = *function.constant(op.arguments[position]),
                .schemes = {Scheme::Float}};
    if (layer.weight.dtype != DType::BFloat16) layer.schemes.insert(Scheme::Float16);
    if (position == 0 && op.is("aten::embedding.out")) {
      layer.kind = Layer::Kind::Table;
      if (layer.weight.numel() >= kSmallestIntegerTable) {
        layer.schemes.insert({Scheme::Int8, Scheme::Int4});
      }
    } else if (position == 1 && (op.is("aten::linear.out") || op.is("aten::convolution.out"))) {
      if (!rules_.has_kernel(function, op, Scheme::Float)) return std::nullopt;
      describe_product(function, op, layer);
    } else {
      layer.kind = Layer::Kind::Operand;
      const bool is_read_whole = op.op->traits.is(Family::Elementwise, Family::Product);
      if (!is_read_whole || layer.weight.numel() < kSmallestOperand ||
          function[op.operand(position)].weight_path.empty()) {
        return std::nullopt;
      }
      if (op.op->traits.is_elementwise() && layer.weight.sizes.back() >= kGroupSize)
        layer.schemes.insert(Scheme::Int8);
    }
    return layer;
  }

  void describe_product(const ir::Function& function, const ir::Op& op, Layer& layer) const {
    if (op.is("aten::convolution.out")) {
      const bool is_transposed = function.known_number(op.arguments[6]) != 0;
      layer.kind = is_transposed ? Layer::Kind::TransposedConvolution : Layer::Kind::Convolution;
      layer.groups = static_cast<int64_t>(function.known_number(op.arguments[8]).value_or(1));
    }
    if (const Tensor* bias = function.constant(op.arguments[2])) layer.bias = bias->to_doubles();
    if (!function.is_float32(op.result())) return;
    for (const Scheme scheme : {Scheme::Int8, Scheme::Int8Dynamic, Scheme::Int4}) {
      if (rules_.has_kernel(function, op, scheme)) layer.schemes.insert(scheme);
    }
  }

  // Calls with equal weights are one layer, so that the weight is rounded and stored once.
  void add(Layer found, size_t method, const ir::Op& op) {
    const ir::Function& function = module_.methods[method];
    const ir::Id weight = op.operand(found.weight_position);
    const std::string weight_key =
        format("{} {}", type_string(found.weight),
               function.shares_weights ? hash_of_constant(found.weight)
                                       : format("{} {}", method, static_cast<int>(weight)));
    const std::string use_key =
        format("{} {} {} {}", static_cast<int>(found.kind), found.weight_position, found.groups,
               content_hash({reinterpret_cast<const char*>(found.bias.data()),
                             found.bias.size() * sizeof(double)}));
    std::map<std::string, size_t>& uses = indices_[weight_key];
    if (!uses.contains(use_key)) {
      for (const auto& other : uses) {
        layers_[other.second].tied_to.insert(found.kind);
        found.tied_to.insert(layers_[other.second].kind);
      }
      uses[use_key] = layers_.size();
      weight_paths_.push_back(function[weight].weight_path);
      layers_.push_back(found);
    }
    Layer& layer = layers_[uses[use_key]];
    layer.calls.push_back({method, op.result()});
    layer.module = std::string(common_module(layer.module, found.module));
    std::erase_if(layer.schemes, [&](Scheme scheme) { return !found.schemes.contains(scheme); });
    if (!layer.is_product()) return;
    const Dims& input = function.type(op.operand(0)).bounds;
    const Dims& result = function.type(op.result()).bounds;
    layer.multiplies +=
        op.op->traits.count_flops(std::array{input, layer.weight.sizes}, result) / 2;
    layer.activations += static_cast<double>(element_count(input) + element_count(result));
  }

  void drop_unfit_schemes(Layer& layer) const {
    constexpr float kLargestScaled = 1e30F;
    constexpr float kSmallestNormalFloat16 = 0x1p-14F;
    // A static filter is packed with its call's ranges, and so once for each call.
    const bool is_reused = layer.calls.size() > 1 || layer.shares_levels(Scheme::Int8);
    const float largest =
        largest_magnitude(*module_.methods[layer.calls[0].method].workspace, layer.weight);
    release_pages_of(layer.weight);
    std::erase_if(layer.schemes, [&](Scheme scheme) {
      switch (scheme) {
        case Scheme::Float:
          return false;
        case Scheme::Float16:
          return largest > kLargestFloat16 || (largest > 0 && largest < 4 * kSmallestNormalFloat16);
        case Scheme::Int8:
          return largest > kLargestScaled || (layer.is_product() && is_reused);
        case Scheme::Int4:
          return largest > kLargestScaled || layer.matrix_sizes()[1] % kGroupSize != 0;
        default:
          return largest > kLargestScaled;
      }
    });
  }

  void give_names() {
    std::map<std::string, size_t> counts;
    for (const Layer& layer : layers_) ++counts[layer.module];
    std::set<std::string> taken;
    for (size_t i = 0; i < layers_.size(); ++i) {
      Layer& layer = layers_[i];
      const bool is_alone = counts[layer.module] == 1 && !layer.module.empty();
      std::string stem = is_alone || weight_paths_[i].empty() ? layer.module : weight_paths_[i];
      if (stem.empty()) stem = "layer";
      layer.name = stem;
      for (int number = 2; !taken.insert(layer.name).second; ++number) {
        layer.name = format("{}#{}", stem, number);
      }
    }
  }

  const ir::Module& module_;
  const QuantizationRules& rules_;
  std::vector<Layer> layers_;
  std::vector<std::string> weight_paths_;                         // For each layer.
  std::map<std::string, std::map<std::string, size_t>> indices_;  // By weight, and by its use.
};

}  // namespace

Dims Layer::matrix_sizes() const {
  const int64_t rows = kind == Kind::Operand
                           ? weight.numel() / weight.sizes.back()
                           : weight.sizes[kind == Kind::TransposedConvolution ? 1 : 0];
  return {rows, weight.numel() / rows};
}

Tensor Layer::matrix() const {
  return (kind == Kind::TransposedConvolution ? transposed(weight, 0, 1) : weight)
      .reshaped(matrix_sizes());
}

Tensor Layer::from_matrix(const Tensor& matrix) const {
  if (kind != Kind::TransposedConvolution) return matrix.reshaped(weight.sizes);
  return transposed(matrix.reshaped(transposed(weight, 0, 1).sizes), 0, 1);
}

int64_t Layer::scales_per_row(Scheme scheme) const {
  if (!is_integer(scheme)) return 0;
  const int64_t width = matrix_sizes()[1];
  const bool has_groups =
      scheme == Scheme::Int4 || (kind == Kind::Table && width % kGroupSize == 0);
  return has_groups ? width / kGroupSize : 1;
}

uint64_t Layer::bytes(Scheme scheme) const {
  if (scheme == Scheme::Float) return weight.nbytes();
  const int64_t bits = scheme == Scheme::Float16 ? 16 : scheme == Scheme::Int4 ? 4 : 8;
  const int64_t scales = scales_per_row(scheme);
  return weight.numel() * bits / 8 + matrix_sizes()[0] * scales * (scales > 1 ? 2 : 4);
}

Scheme Layer::nearest_scheme(Scheme wanted) const {
  if (kind == Kind::Table && wanted == Scheme::Int8Dynamic) wanted = Scheme::Int8;
  if (schemes.contains(wanted)) return wanted;
  if (wanted == Scheme::Float16) return Scheme::Float;
  const bool is_8_bits_at_best =
      wanted == Scheme::Int8Dynamic || (kind == Kind::Table && wanted == Scheme::Int8);
  return nearest_scheme(is_8_bits_at_best ? Scheme::Float16 : Scheme::Int8Dynamic);
}

std::vector<Layer> find_layers(const ir::Module& module, const QuantizationRules& rules) {
  return LayerFinder(module, rules).find();
}

ir::Op& call_at(const ir::Module& module, Place result) {
  return *module.methods[result.method][result.id].producer;
}

bool have_same_inputs(const ir::Module& module, const Layer& a, const Layer& b) {
  const auto input_of = [&](Place call) {
    return Place{call.method, call_at(module, call).operand(0)};
  };
  return a.kind == Layer::Kind::Linear && b.kind == Layer::Kind::Linear &&
         std::ranges::equal(a.calls, b.calls, {}, input_of, input_of);
}

}  // namespace etlens::quantizer
