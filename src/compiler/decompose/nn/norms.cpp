#include <limits>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

Term length_along(const Term& x, const Term& dims) {
  if (dims.items().empty()) return x.op("abs");
  return sum_over(x * x, dims, true).op("sqrt");
}

// The result, and the batch's mean and inverse deviation.
List normalize_by_batch(const Term& x, const Term& weight, const Term& bias, const Term& eps) {
  const Term dims = dims_except(x, 1);
  const Term mean = widened(x).op("mean.dim", {dims, true});
  const Term centered = widened(x) - mean;
  const Term inverse = ((centered * centered).op("mean.dim", {dims, true}) + eps).op("rsqrt");
  const Term factor = scale_and_shift(inverse, per_channel(weight, x), {});
  return {scale_and_shift(centered, factor, per_channel(bias, x)).to(x.dtype()),
          mean.reshape({x.size(1)}), inverse.reshape({x.size(1)})};
}

void refuse_updates(const Term& running_mean) {
  require(running_mean.is_none(),
          "it updates running statistics; call eval() on the model before exporting it");
}

// The site's arguments are those of native_batch_norm.
List batch_norm(const Site& at) {
  if (!at[5].flag()) {
    return at[0]
        .op("_native_batch_norm_legit_no_training", {at[1], at[2], at[3], at[4], at[6], at[7]})
        .items();
  }
  refuse_updates(at[3]);
  return normalize_by_batch(at[0], at[1], at[2], at[7]);
}

// With the running mean and variance after this batch.
List updating_batch_norm(const Site& at) {
  if (!at[5].flag() || !at.allows_training()) return joined(batch_norm(at), {at[3], at[4]});
  const List results = normalize_by_batch(at[0], at[1], at[2], at[7]);
  const Term variance = widened(at[0]).op("var.correction", {dims_except(at[0], 1), 1});
  return joined(results,
                {at[3] + (results[1] - at[3]) * at[6], at[4] + (variance - at[4]) * at[6]});
}

// The result, and each group's mean and inverse deviation. The stock group norm subtracts the
// squared mean from the mean square, which cancels, so this is a layer norm over each group.
List group_norm(const Term& x, const Term& groups, const Term& weight, const Term& bias,
                const Term& eps) {
  const Term size = floor_divide(x.size(1), groups) * product_of(sizes_from(x, 2));
  const List parts = x.reshape({x.size(0), groups, size})
                         .op("native_layer_norm", {List{size}, Term(), Term(), eps})
                         .items();
  return {
      scale_and_shift(parts[0].reshape(x.sizes()), per_channel(weight, x), per_channel(bias, x)),
      parts[1].reshape({x.size(0), groups}), parts[2].reshape({x.size(0), groups})};
}

Term instance_norm(const Site& at) {
  if (!at[5].flag()) return batch_norm(at)[0];
  refuse_updates(at[3]);
  return at[0].op("group_norm", {at[0].size(1), at[1], at[2], at[7]});
}

List native_group_norm(const Site& at) {
  List results = group_norm(at[0], at[3], at[1], at[2], at[4]);
  if (at.keeps("aten::group_norm.out")) {
    results[0] = at[0].op("group_norm", {at[3], at[1], at[2], at[4]});
  }
  return results;
}

// The result and the inverse of the root mean square.
List rms_norm(const Site& at) {
  const Term& x = at[0];
  const double least = x.dtype() == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                                   : std::numeric_limits<float>::epsilon();
  const Term mean = (x * x).op("mean.dim", {last_dims(x, std::ssize(at[1].items())), true});
  const Term inverse = (mean + or_else(at[3], least)).op("rsqrt");
  return {scale_and_shift(x * inverse, at[2], {}), inverse};
}

// The weight and the lengths. A `dim` of -1 stands for one length over the whole tensor.
List weight_norm(const Site& at) {
  const int64_t dim = at[2].integer();
  const Term lengths = length_along(at[0], dims_except(at[0], dim == -1 ? dim : at[0].wrap(dim)));
  return {at[0] * (at[1] / lengths), lengths};
}

Term cosine_similarity(const Site& at) {
  const List both = at.call("broadcast_tensors", {Term(List{at[0], at[1]})}).items();
  const Term dims = List{at[2]};
  const auto unit = [&](const Term& x) { return x / length_along(x, dims).op("clamp", {at[3]}); };
  const Term first = unit(both[0]);
  return sum_over(first * unit(both[1]), dims);
}

Term pairwise_distance(const Site& at) {
  const Term difference = at[0] - at[1] + at[3];
  return difference.op("linalg_vector_norm", {at[2], last_dims(difference, 1), at[4]});
}

}  // namespace

void add_norm_rules(Rules& rules) {
  constexpr std::string_view kBatchNorm =
      "input, weight, bias, running_mean, running_var, training, momentum, eps";
  rules.add({
      {"batch_norm", kBatchNorm, [](const Site& at) { return batch_norm(at)[0]; }},
      {"native_batch_norm _native_batch_norm_legit", kBatchNorm, batch_norm},
      {"_native_batch_norm_legit_functional", kBatchNorm, updating_batch_norm},
      {"_native_batch_norm_legit.no_stats", "input, weight, bias, training, momentum, eps",
       [](const Site& at) { return normalize_by_batch(at[0], at[1], at[2], at[5]); }},
      {"layer_norm", "input, normalized_shape, weight=None, bias=None, eps=1e-05",
       [](const Site& at) { return at.call("native_layer_norm", at.arguments()).items()[0]; }},
  });
  rules.add_in_float32({
      {"instance_norm",
       "input, weight, bias, running_mean, running_var, use_input_stats, momentum, eps",
       instance_norm},
      {"group_norm", "input, num_groups, weight=None, bias=None, eps=1e-05",
       [](const Site& at) { return group_norm(at[0], at[1], at[2], at[3], at[4])[0]; }},
      {"native_group_norm", "input, weight, bias, group, eps", native_group_norm},
      {"rms_norm", "input, normalized_shape, weight=None, eps=None",
       [](const Site& at) { return rms_norm(at)[0]; }},
      {"_fused_rms_norm", "input, normalized_shape, weight, eps", rms_norm},
      {"_weight_norm", "v, g, dim=0", [](const Site& at) { return weight_norm(at)[0]; }},
      {"_weight_norm_interface", "v, g, dim=0", weight_norm},
      {"cosine_similarity", "x1, x2, dim=1, eps=1e-08", cosine_similarity},
      {"pairwise_distance", "x1, x2, p=2.0, eps=1e-06, keepdim=False", pairwise_distance},
  });
}

}  // namespace etlens::compiler::decompositions
