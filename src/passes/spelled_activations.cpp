// Models order and group the steps in many ways, so a spelling is recognized by what it computes:
// its steps run on sample points, and the results are compared with each activation's.
#include <cmath>
#include <map>
#include <numbers>

#include <etlens/ops/elements.h>
#include <etlens/passes/spelled_activations.h>

namespace etlens::ir {
namespace {

constexpr size_t kMostSpelledSteps = 12;

// Close together where the activations bend, and far out to reveal a clamp.
const Tensor& sample_points() {
  static const Tensor kPoints = [] {
    std::vector<double> points = {-1e12, -1e4, -30, 30, 1e4, 1e12};
    for (int i = -64; i <= 64; ++i) points.push_back(i / 8.0);
    Tensor tensor = Tensor::zeros(DType::Float32, {std::ssize(points)});
    for (int64_t i = 0; i < tensor.numel(); ++i) store(tensor, i, points[i]);
    return tensor;
  }();
  return kPoints;
}

// Each activation is x times this.
double gate_of(Activation activation, double x) {
  using std::numbers::pi;
  switch (activation) {
    case Activation::Gelu:
      return (1 + std::erf(x / std::numbers::sqrt2)) / 2;
    case Activation::GeluTanh:
      return (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x))) / 2;
    case Activation::Silu:
      return 1 / (1 + std::exp(-x));
    default:
      return std::clamp(x + 3, 0.0, 6.0) / 6;
  }
}

std::optional<Activation> activation_giving(const Tensor& results) {
  // Enough for float32's rounding, and for constants that are written with six digits.
  constexpr double kTolerance = 2e-6;
  const std::vector<double> points = sample_points().to_doubles();
  const std::vector<double> found = results.to_doubles();
  using enum Activation;
  for (const Activation activation : {Gelu, GeluTanh, Silu, Hardswish}) {
    const auto agrees = [&](double x, double y) {
      return std::abs(y - x * gate_of(activation, x)) <= kTolerance * std::abs(x);
    };
    if (std::ranges::equal(points, found, agrees)) return activation;
  }
  return std::nullopt;
}

// Whether the call may be a step of an activation of the values in `samples`.
bool is_next_step(const Function& function, const Op& op, const std::map<Id, Tensor>& samples) {
  bool is_next = op.is_pure() && op.op->kernel != nullptr &&
                 op.op->traits.is(Family::Elementwise) && op.results.size() == 1 &&
                 function.is_float32(op.result()) && !samples.contains(op.result());
  op.for_each_operand([&](Id id) {
    is_next = is_next && (samples.contains(id) || function.known_number(id).has_value());
  });
  return is_next;
}

}  // namespace

std::optional<SpelledActivation> find_spelled_activation(const Function& function, Id x) {
  if (!function.is_float32(x) || function[x].is_pinned || function[x].users.size() < 2) {
    return std::nullopt;
  }
  std::map<Id, Tensor> samples = {{x, sample_points()}};
  std::vector<Op*> waiting = function[x].users;  // The uses that no step has made yet.
  while (samples.size() <= kMostSpelledSteps) {
    const auto next = std::ranges::find_if(
        waiting, [&](const Op* user) { return is_next_step(function, *user, samples); });
    if (next == waiting.end()) break;
    Op* step = *next;
    std::erase(waiting, step);
    const std::vector<Operand> operands = step->operands(
        [&](Id id) { return samples.contains(id) ? samples.at(id) : function.stand_in(id); });
    const Tensor result = function.evaluate(step->op->name, operands);
    // With no use waiting, everything that was computed from x flows into this step.
    if (waiting.empty()) {
      if (const auto activation = activation_giving(result)) return {{*activation, step}};
    }
    const ValueInfo& value = function[step->result()];
    if (value.is_pinned || value.users.empty()) break;
    samples[step->result()] = result;
    waiting.insert(waiting.end(), value.users.begin(), value.users.end());
  }
  return std::nullopt;
}

}  // namespace etlens::ir
