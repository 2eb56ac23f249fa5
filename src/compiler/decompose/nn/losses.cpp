#include <numbers>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

constexpr int64_t kNoReduction = 0;
constexpr int64_t kMeanReduction = 1;

Term total_of(const Term& x) { return sum_over(x, first_axes(x.rank())); }

Term reduced(const Term& losses, const Term& reduction) {
  if (reduction.integer() == kNoReduction) return losses;
  const Term total = total_of(losses);
  return reduction.integer() == kMeanReduction ? total / losses.numel() : total;
}

// Quadratic up to `delta`, and linear from there.
Term huber(const Term& error, const Term& delta) {
  const Term distance = error.op("abs");
  const Term near = distance.op("clamp", {Term(), delta});
  return near * (distance - near * 0.5);
}

Term smooth_l1(const Site& at) {
  const Term error = at[0] - at[1];
  return reduced(at[3].real() == 0 ? error.op("abs") : huber(error, at[3]) / at[3], at[2]);
}

Term binary_cross_entropy(const Site& at) {
  const auto log_of = [](const Term& x) { return x.op("log").op("clamp", {-100}); };
  const Term losses = (at[1] - 1) * log_of(1 - at[0]) - at[1] * log_of(at[0]);
  return reduced(scale_and_shift(losses, at[2], {}), at[3]);
}

Term binary_cross_entropy_with_logits(const Site& at) {
  Term log_chance = at[0].op("log_sigmoid");
  if (!at[3].is_none()) log_chance = log_chance * ((at[3] - 1) * at[1] + 1);
  return reduced(scale_and_shift((1 - at[1]) * at[0] - log_chance, at[2], {}), at[4]);
}

Term kl_divergence(const Site& at) {
  const Term& target = at[1];
  if (at[3].flag()) return reduced(target.op("exp") * (target - at[0]), at[2]);
  const Term losses = target * (target.op("log") - at[0]);
  return reduced(choose(target.op("eq.Scalar", {0}), 0, losses), at[2]);
}

Term hinge_embedding(const Site& at) {
  const Term apart = choose(at[1].op("ne.Scalar", {1}), (at[2] - at[0]).op("relu"), 0);
  return reduced(apart + choose(at[1].op("ne.Scalar", {-1}), at[0], 0), at[3]);
}

Term cosine_embedding(const Site& at) {
  const Term cosine = at[0].op("cosine_similarity", {at[1], -1});
  const Term apart = choose(at[2].op("eq.Scalar", {-1}), (cosine - at[3]).op("relu"), 0);
  return reduced(choose(at[2].op("eq.Scalar", {1}), 1 - cosine, apart), at[4]);
}

Term triplet_margin(const Site& at) {
  const auto distance = [&](size_t a, size_t b) {
    return at[a].op("pairwise_distance", {at[b], at[4], at[5]});
  };
  Term negative = distance(0, 2);
  if (at[6].flag()) negative = negative.op("minimum", {distance(1, 2)});
  return reduced((distance(0, 1) - negative + at[3]).op("relu"), at[7]);
}

Term poisson_likelihood(const Site& at) {
  const Term x = as_floating(at[0]);
  const Term& target = at[1];
  Term losses = at[2].flag() ? x.op("exp") - target * x : x - target * (x + at[4]).op("log");
  if (at[3].flag()) {
    const Term stirling =
        target * target.op("log") - target + (target * (2 * std::numbers::pi)).op("log") / 2;
    losses = losses + choose(target.op("gt.Scalar", {1}), stirling, 0);
  }
  return reduced(losses, at[5]);
}

Term multi_margin(const Site& at) {
  const Term scores = with_rank(at[0], 2);
  const Term classes = flattened(at[1]).unsqueeze(1);
  Term misses = (at[3] - scores.op("gather", {1, classes}) + scores).op("relu");
  if (at[2].real() == 2) misses = misses * misses;
  if (!at[4].is_none()) misses = misses * pick(at[4], 0, classes);
  const Term of_others = choose(at.arange(scores.size(1)).op("eq.Tensor", {classes}), 0, misses);
  return reduced(of_others.op("mean.dim", {1}).reshape(at[1].sizes()), at[5]);
}

int64_t class_dim(const Term& scores) { return scores.rank() == 1 ? 0 : 1; }

Term class_weighted(const Term& scores, const Term& weight) {
  return scale_and_shift(scores, scores.rank() == 1 ? weight : per_channel(weight, scores), {});
}

Term class_total(const Term& scores) { return sum_over(scores, List{class_dim(scores)}); }

// The loss and the total weight. The site's arguments are those of nll_loss.
List negative_log_likelihood(const Site& at, const Term& log_chances, double smoothing) {
  const int64_t dim = class_dim(log_chances);
  const Term counts = at[1].op("ne.Scalar", {at[4]});
  const Term classes = choose(counts, at[1], 0);
  const Term weighted = class_weighted(log_chances, at[2]);
  Term gains = weighted.op("gather", {dim, classes.unsqueeze(dim)}).reshape(classes.sizes());
  if (smoothing != 0) {
    gains = gains * (1 - smoothing) + class_total(weighted) * (smoothing / weighted.size(dim));
  }
  const Term losses = choose(counts, gains.op("neg"), 0);
  const Term weights = at[2].is_none() ? Term() : pick(at[2], 0, classes);
  const Term total = total_of(scale_and_shift(counts.to(losses.dtype()), weights, {}));
  return {at[3].integer() == kMeanReduction ? total_of(losses) / total : reduced(losses, at[3]),
          total};
}

Term cross_entropy(const Site& at) {
  const Term log_chances = at[0].op("log_softmax.int", {class_dim(at[0])});
  const double smoothing = at[5].real();
  if (!is_floating(at[1].dtype())) return negative_log_likelihood(at, log_chances, smoothing)[0];
  const Term target = at[1] * (1 - smoothing) + smoothing / at[0].size(class_dim(at[0]));
  return reduced(class_total(class_weighted(log_chances, at[2]) * target).op("neg"), at[3]);
}

}  // namespace

void add_loss_rules(Rules& rules) {
  rules.add_in_float32({
      {"mse_loss", "self, target, reduction=1",
       [](const Site& at) {
         const Term error = at[0] - at[1];
         return reduced(error * error, at[2]);
       }},
      {"l1_loss", "self, target, reduction=1",
       [](const Site& at) { return reduced((at[0] - at[1]).op("abs"), at[2]); }},
      {"huber_loss", "self, target, reduction=1, delta=1.0",
       [](const Site& at) { return reduced(huber(at[0] - at[1], at[3]), at[2]); }},
      {"smooth_l1_loss", "self, target, reduction=1, beta=1.0", smooth_l1},
      {"binary_cross_entropy", "self, target, weight=None, reduction=1", binary_cross_entropy},
      {"binary_cross_entropy_with_logits",
       "self, target, weight=None, pos_weight=None, reduction=1", binary_cross_entropy_with_logits},
      {"soft_margin_loss", "self, target, reduction=1",
       [](const Site& at) { return reduced((at[0] * at[1]).op("log_sigmoid").op("neg"), at[2]); }},
      {"margin_ranking_loss", "input1, input2, target, margin=0.0, reduction=1",
       [](const Site& at) { return reduced((at[3] - (at[0] - at[1]) * at[2]).op("relu"), at[4]); }},
      {"hinge_embedding_loss", "self, target, margin=1.0, reduction=1", hinge_embedding},
      {"cosine_embedding_loss", "input1, input2, target, margin=0.0, reduction=1",
       cosine_embedding},
      {"triplet_margin_loss",
       "anchor, positive, negative, margin=1.0, p=2.0, eps=1e-06, swap=False, reduction=1",
       triplet_margin},
      {"poisson_nll_loss", "input, target, log_input, full, eps, reduction", poisson_likelihood},
      {"multi_margin_loss", "self, target, p=1, margin=1, weight=None, reduction=1", multi_margin},
      {"kl_div", "self, target, reduction=1, log_target=False", kl_divergence},
      {"nll_loss nll_loss2d nll_loss_nd",
       "self, target, weight=None, reduction=1, ignore_index=-100",
       [](const Site& at) { return negative_log_likelihood(at, at[0], 0)[0]; }},
      {"nll_loss_forward nll_loss2d_forward", "self, target, weight, reduction, ignore_index",
       [](const Site& at) { return negative_log_likelihood(at, at[0], 0); }},
      {"cross_entropy_loss",
       "self, target, weight=None, reduction=1, ignore_index=-100, label_smoothing=0.0",
       cross_entropy},
  });
}

}  // namespace etlens::compiler::decompositions
