// In inference a batch norm is `x * scale + shift` for each channel, which the weight and the bias
// of the layer before it can take over.
#include <cmath>

#include <etlens/compiler/passes/passes.h>
#include <etlens/compiler/passes/rewriter.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/operator_table.h>

namespace etlens::compiler {
namespace {

// Where a layer has its operands, and how its weight is laid out.
struct LayerForm {
  size_t weight = 1;
  std::optional<size_t> bias;
  size_t channel_dim = 0;
  int64_t groups = 1;  // Of the first dimension, if each has output channels of its own.
};

std::optional<LayerForm> form_of_layer(const Node& layer, size_t result_rank) {
  if (layer.op == "aten.convolution.default") {
    if (literal_number(operand(layer, 6)) == 0) return LayerForm{1, 2, 0};
    const auto* groups = operand(layer, 8).get_if<int64_t>();
    return groups != nullptr ? std::optional(LayerForm{1, 2, 1, *groups}) : std::nullopt;
  }
  if (layer.op == "aten.linear.default" && result_rank == 2) return LayerForm{1, 2, 0};
  if (layer.op == "aten.mm.default") return LayerForm{1, std::nullopt, 1};
  if (layer.op == "aten.addmm.default" && literal_number(operand(layer, 3)) == 1) {
    return LayerForm{2, 0, 1};
  }
  return std::nullopt;
}

class BatchNormFolder {
 public:
  explicit BatchNormFolder(Model& model) : rewriter_(model) {}

  void run() {
    rewriter_.run([&](Node& node) {
      const bool is_folded =
          node.op == "aten._native_batch_norm_legit_no_training.default" && try_to_fold(node);
      return is_folded ? Rewriter::Verdict::Drop : Rewriter::Verdict::Keep;
    });
  }

 private:
  // One number per channel: the constant's, or `fallback` for an absent one.
  std::optional<std::vector<double>> per_channel(const Argument& value, int64_t channels,
                                                 double fallback) const {
    if (value.get_if<None>() != nullptr) return std::vector<double>(channels, fallback);
    const Tensor* tensor = rewriter_.constant(value);
    if (tensor == nullptr || tensor->sizes != Dims{channels}) return std::nullopt;
    return tensor->to_doubles();
  }

  Tensor scaled(const Tensor& weight, const Tensor& scale, const LayerForm& form) {
    Dims sizes = Dims::filled(weight.rank(), 1);
    sizes[form.channel_dim] = weight.sizes[form.channel_dim];
    if (form.groups > 1) sizes[0] = weight.sizes[0];
    const Tensor factors = Tensor::zeros(weight.dtype, sizes);
    const int64_t per_group = weight.sizes[form.channel_dim];
    for (int64_t i = 0; i < factors.numel(); ++i) {
      const int64_t group = i / (factors.numel() / form.groups);
      copy_element(factors, i, scale, group * per_group + i % per_group);
    }
    return std::get<Tensor>(evaluate(OperatorTable::built_in().at("aten::mul.out"),
                                     {weight, factors},
                                     {.kernels = Kernels::Tuned, .workspace = &workspace_})[0]);
  }

  bool try_to_fold(const Node& norm) {
    const Argument& input = operand(norm, 0);
    Node* layer = rewriter_.producer(input);
    if (layer == nullptr || rewriter_.use_count(input) != 1 ||
        rewriter_.use_count(norm.outputs.at(1)) + rewriter_.use_count(norm.outputs.at(2)) > 0) {
      return false;
    }
    const auto form = form_of_layer(*layer, rewriter_.type(input)->sizes.size());
    const Tensor* weight = form ? rewriter_.constant(operand(*layer, form->weight)) : nullptr;
    // In a narrower type, the scaled weights could overflow or vanish.
    if (!form || weight == nullptr || weight->numel() == 0 ||
        (weight->dtype != DType::Float32 && weight->dtype != DType::Float64)) {
      return false;
    }

    const int64_t channels = weight->sizes[form->channel_dim] * form->groups;
    const auto bias =
        per_channel(form->bias ? operand(*layer, *form->bias) : Argument(), channels, 0);
    const auto gain = per_channel(operand(norm, 1), channels, 1);
    const auto offset = per_channel(operand(norm, 2), channels, 0);
    const auto mean = per_channel(operand(norm, 3), channels, NAN);
    const auto variance = per_channel(operand(norm, 4), channels, NAN);
    const auto epsilon = literal_number(operand(norm, 6));
    if (!bias || !gain || !offset || !mean || !variance || !epsilon) return false;

    const Tensor scale = Tensor::zeros(weight->dtype, {channels});
    const Tensor shift = Tensor::zeros(weight->dtype, {channels});
    for (int64_t c = 0; c < channels; ++c) {
      const double factor = (*gain)[c] / std::sqrt((*variance)[c] + *epsilon);
      if (!std::isfinite(factor)) return false;  // Let the norm make its own NaNs.
      store(scale, c, factor);
      store(shift, c, ((*bias)[c] - (*mean)[c]) * factor + (*offset)[c]);
    }

    const std::string& stem = name_in(input);
    const std::string weight_path = rewriter_.weight_path(operand(*layer, form->weight));
    // The layer may have had no bias.
    const std::string bias_path =
        weight_path.empty() ? "" : weight_path.substr(0, weight_path.rfind('.') + 1) + "bias";
    const Argument new_weight =
        rewriter_.new_constant(stem + "_weight", scaled(*weight, scale, *form), weight_path);
    const Argument new_bias = rewriter_.new_constant(stem + "_bias", shift, bias_path);
    if (form->bias) {
      layer->inputs[form->weight].argument = new_weight;
      layer->inputs[*form->bias].argument = new_bias;
    } else {
      const Argument one{int64_t{1}};
      set_call(*layer, "aten.addmm.default", {new_bias, operand(*layer, 0), new_weight, one, one});
    }
    rewriter_.replace(norm.outputs[0], input);
    return true;
  }

  Rewriter rewriter_;
  Workspace workspace_;
};

}  // namespace

void fold_batch_norms(Model& model) { BatchNormFolder(model).run(); }

}  // namespace etlens::compiler
