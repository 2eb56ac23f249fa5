#include <cmath>

#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/analysis/compare/quantization_loss.h>
#include <etlens/core/element_reader.h>

namespace etlens::comparing {
namespace {

// A well calibrated int8 range leaves 25 to 45 dB.
constexpr double kClippingDb = 16;
constexpr double kCoarseDb = 12;

// Whether the value, once dequantized, goes only into operators that cut off what is negative.
bool is_rectified_later(std::string_view name, const Graph& graph) {
  bool is_read = false;
  for (const Node& node : graph.nodes) {
    const std::vector<std::string_view> operands = operand_names(node);
    if (std::find(operands.begin(), operands.end(), name) == operands.end()) continue;
    is_read = plain_name(node) == "relu" || number_argument(node, "min_val") >= 0 ||
              number_argument(node, "min") >= 0 ||
              (is_dequantize(node) && is_rectified_later(value_names(node.outputs).front(), graph));
    if (!is_read) return false;
  }
  return is_read;
}

struct Loss {
  double signal = 0;
  double clipping = 0;
  double rounding = 0;
  int64_t clipped = 0;
  WorstElement worst;

  double snr_db(double noise) const { return 10 * std::log10(signal / noise); }
};

Loss loss_of(const Tensor& tensor, double scale, double low, double high, double floor) {
  Loss loss;
  int64_t position = 0;
  int64_t worst_position = 0;
  ElementReader reader(tensor);
  for (auto block = reader.next(); !block.empty(); block = reader.next()) {
    for (size_t i = 0; i < block.size(); ++i, ++position) {
      if (!(std::abs(block[i]) < kMaskMagnitude)) continue;
      const double real = std::max(block[i], floor);
      const double kept = std::clamp(std::rint(real / scale) * scale, low, high);
      const double error = std::abs(kept - real);
      const bool is_clipped = real > high + scale / 2 || real < low - scale / 2;
      loss.signal += real * real;
      (is_clipped ? loss.clipping : loss.rounding) += error * error;
      loss.clipped += is_clipped ? 1 : 0;
      if (error <= std::abs(loss.worst.actual - loss.worst.expected)) continue;
      worst_position = position;
      loss.worst.actual = kept;
      loss.worst.expected = real;
    }
  }
  loss.worst.index = index_at(worst_position, tensor.sizes);
  return loss;
}

}  // namespace

std::optional<Suspect> find_quantization_loss(const Step& step) {
  const Node& node = step.node();
  if (!is_quantize(node) || step.operands.size() != 1) return std::nullopt;
  const Fact& source = *step.operands[0];
  const Tensor* tensor = source.tensor();
  const auto scale = number_argument(node, "scale");
  const auto zero = number_argument(node, "zero_point");
  const auto least = number_argument(node, "quant_min");
  const auto most = number_argument(node, "quant_max");
  if (tensor == nullptr || tensor->numel() == 0 || source.is_constant || source.is_guess ||
      !(scale > 0) || !zero || !least || !(most >= least)) {
    return std::nullopt;
  }
  const double low = (*least - *zero) * *scale;
  const double high = (*most - *zero) * *scale;
  Loss loss = loss_of(*tensor, *scale, low, high, -INFINITY);
  if (loss.snr_db(loss.clipping) < kClippingDb &&
      is_rectified_later(value_names(node.outputs).front(), *step.placed.graph)) {
    loss = loss_of(*tensor, *scale, low, high, 0);
  }
  const bool clips = loss.snr_db(loss.clipping) < kClippingDb;
  if (!clips && !(loss.snr_db(loss.rounding) < kCoarseDb)) return std::nullopt;

  const Node* producer = source.producer.node;
  const std::string name =
      producer != nullptr ? producer->name : std::string(operand_names(node)[0]);
  const std::string_view module = producer != nullptr ? producer->origin.module() : "";
  const std::string what = module.empty() ? name : format("{} (in {})", name, module);
  const ElementSummary seen = summarize_elements(*tensor);
  const double fraction = static_cast<double>(loss.clipped) / static_cast<double>(tensor->numel());
  Cause cause{
      clips ? Cause::Kind::Clipping : Cause::Kind::Coarse,
      format("The quantization range of {} is {:.4g} to {:.4g}, but its values run from {:.4g} to "
             "{:.4g}, so {}. Calibrate on inputs like these, or leave the layer in float.",
             what, low, high, seen.min, seen.max,
             clips ? format("it clips {:.3g}% of them", 100 * fraction)
                   : format("steps of {:.4g} lose most of them", *scale)),
      name};
  if (clips) cause.fraction = fraction;
  const std::string message =
      clips ? format("it clips {:.3g}% of the result of {}", 100 * fraction, name)
            : format("it rounds away most of the result of {}", name);
  return Suspect{{.message = message, .worst = loss.worst, .cause = std::move(cause)}};
}

}  // namespace etlens::comparing
