#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

// Two clamps, since that is the spelling of hardswish that the tuned runtime fuses.
Term shifted_relu6(const Term& x) { return (x + 3).op("clamp", {0}).op("clamp", {Term(), 6}); }

Term log_sigmoid(const Term& x) {
  return x.op("clamp", {Term(), 0}) - x.op("abs").op("neg").op("exp").op("log1p");
}

Term softplus(const Site& at) {
  const bool is_plain = at[1].real() == 1;
  const Term scaled = is_plain ? at[0] : at[0] * at[1];
  const Term smooth = scaled.op("clamp", {Term(), at[2]}).op("exp").op("log1p");
  return choose(scaled.op("gt.Scalar", {at[2]}), at[0], is_plain ? smooth : smooth / at[1]);
}

Term prelu(const Term& x, const Term& slopes) {
  return choose(x.op("gt.Scalar", {0}), x, x * slopes);
}

void refuse_training(const Term& training) {
  require(training.is_none() || !training.flag(),
          "it is random in training mode; call eval() on the model before exporting it");
}

Term rrelu(const Site& at) {
  refuse_training(at[3]);
  return at[0].op("leaky_relu", {(at[1].real() + at[2].real()) / 2});
}

Term dropout(const Site& at) {
  if (at[1].real() != 0) refuse_training(at[2]);
  return at[0];
}

Term softmax_by(const Site& at, std::string_view op) {
  return in_dtype(at[0], at[2]).op(op, {at[1], false});
}

// Gives zeros for a row that is all -inf, in the spelling that the tuned runtime fuses.
Term safe_softmax(const Site& at) {
  const Term weights = softmax_by(at, "_softmax");
  const Term is_open = at[0].op("eq.Scalar", {-kInfinity}).op("logical_not");
  const Term is_closed_row = at.emit("any.dim", {is_open, at[1], true}).op("logical_not");
  const Term zeros = at.emit("full_like", {weights, 0, Term()}, {weights.dtype()});
  return choose(is_closed_row, zeros, weights);
}

}  // namespace

void add_activation_rules(Rules& rules) {
  constexpr double kSeluAlpha = 1.6732632423543772;
  constexpr double kSeluScale = 1.0507009873554805;
  rules.add({
      {"relu6", "self", same_as("hardtanh", {0, 6})},
      {"prelu", "self, weight",
       [](const Site& at) { return prelu(at[0], per_channel(at[1], at[0])); }},
      {"_prelu_kernel", "self, weight", [](const Site& at) { return prelu(at[0], at[1]); }},
      {"rrelu rrelu_with_noise", "self, lower=0.125, upper=0.3333333333333333, training=False",
       rrelu},
      {"rrelu_with_noise_functional",
       "self, noise, lower=0.125, upper=0.3333333333333333, training=False",
       [](const Site& at) {
         return List{at[0].op("rrelu", {at[2], at[3], at[4]}), at[1]};
       }},
      {"selu", "self", same_as("elu", {kSeluAlpha, kSeluScale})},
      {"celu", "self, alpha=1.0",
       [](const Site& at) {
         return at[0].op("elu", {at[1], 1, 1 / at[1].real()});
       }},
      {"hardshrink", "self, lambd=0.5",
       [](const Site& at) { return choose(at[0].op("abs").op("le.Scalar", {at[1]}), 0, at[0]); }},
      {"softmax.int special_softmax", "self, dim, dtype=None", bind_back(softmax_by, "_softmax")},
      {"log_softmax.int special_log_softmax", "self, dim, dtype=None",
       bind_back(softmax_by, "_log_softmax")},
      {"_safe_softmax", "self, dim, dtype=None", safe_softmax},
      {"dropout feature_dropout alpha_dropout feature_alpha_dropout", "input, p, train", dropout},
  });
  rules.add_in_float32({
      {"silu", "self", [](const Site& at) { return at[0] * at[0].op("sigmoid"); }},
      {"mish", "self",
       [](const Site& at) {
         // From 10 on the tanh is 1, and the exp could overflow.
         return at[0] * at[0].op("clamp", {Term(), 10}).op("exp").op("log1p").op("tanh");
       }},
      {"hardswish", "self", [](const Site& at) { return at[0] * shifted_relu6(at[0]) / 6; }},
      {"hardsigmoid", "self",
       [](const Site& at) {
         return (at[0] + 3).op("clamp", {0, 6}) / 6;
       }},
      {"softplus", "self, beta=1, threshold=20", softplus},
      {"log_sigmoid", "self", [](const Site& at) { return log_sigmoid(at[0]); }},
      {"log_sigmoid_forward", "self",
       [](const Site& at) {
         return List{log_sigmoid(at[0]), at[0]};
       }},
      {"softshrink", "self, lambd=0.5",
       [](const Site& at) {
         return at[0] - at[0].op("clamp", {-at[1].real(), at[1]});
       }},
      {"threshold", "self, threshold, value",
       [](const Site& at) {
         return choose(at[0].op("le.Scalar", {at[1]}), as_tensor(at, at[2], at[0].dtype()), at[0]);
       }},
  });
}

}  // namespace etlens::compiler::decompositions
