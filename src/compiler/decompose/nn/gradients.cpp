// The backward operators of a training graph. Forward operators compute them all: the stock
// runtime's own kernels take only some convolutions, and do not clear a pooling's result first.
#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

// The gradient of a convolution's weight is a convolution of its input with the result's gradient,
// in which the batch and the channels swap, as do the stride and the dilation.
Term weight_gradient(const Site& at, const Term& input, const Term& gradient) {
  const Term& groups = at[9];
  const Term grouped =
      unflatten(input, 1, {groups, floor_divide(input.size(1), groups)}).transpose(0, 2);
  const Term images = reshape_before(grouped, 3, {grouped.size(0), groups * input.size(0)});
  Term sums = at.call("convolution", {images, gradient.transpose(0, 1), Term(), at[6], at[5], at[4],
                                      false, 0, groups});
  for (int64_t dim = 2; dim < sums.rank(); ++dim) sums = sums.slice(dim, 0, at[2].size(dim));
  return sums.transpose(0, 1);
}

List convolution_gradients(const Site& at) {
  const Term& gradient = at[0];
  const Term& input = at[1];
  const bool is_transposed = at[7].flag();
  const int64_t count = input.rank() - 2;
  List unreached;  // Of the input's end, by the last window.
  for (int64_t i = 0; i < count; ++i) {
    const auto setting = [&](size_t index) { return per_dimension(at[index], count)[i]; };
    const Term reach =
        (gradient.size(2 + i) - 1) * setting(4) + setting(6) * (at[2].size(2 + i) - 1) + 1;
    unreached.push_back(is_transposed ? Term(0) : input.size(2 + i) + setting(5) * 2 - reach);
  }
  Term of_input = at.call("convolution", {gradient, at[2], Term(), at[4], at[5], at[6],
                                          !is_transposed, unreached, at[9]});
  for (int64_t dim = 2; dim < input.rank(); ++dim)
    of_input = of_input.slice(dim, 0, input.size(dim));
  return {
      of_input,
      is_transposed ? weight_gradient(at, gradient, input) : weight_gradient(at, input, gradient),
      sum_over(gradient, dims_except(gradient, 1))};
}

Term max_pool_gradient(const Site& at, int64_t dimensions) {
  const auto as_rows = [&](const Term& x) {
    return reshape_from(x, -dimensions, {product_of(sizes_from(x, -dimensions))});
  };
  const Term zeros = as_rows(at[1]).op("zeros_like");
  return zeros.op("scatter_add", {-1, as_rows(at[2]), as_rows(at[0])}).reshape(at[1].sizes());
}

// Averaging is linear along each dimension, so `pool` applied to an identity gives its matrix.
// It is given [length, 1, length], and the number of the dimension.
template <class Pool>
Term average_gradient(const Site& at, int64_t dimensions, Pool pool) {
  Term gradient = at[0];
  for (int64_t i = 0; i < dimensions; ++i) {
    const int64_t dim = i - dimensions;
    const Term identity = at.call("eye", {at[1].size(dim), gradient.dtype()}).unsqueeze(1);
    const Term shares = pool(identity, i).op("select.int", {1, 0});
    gradient = gradient.transpose(dim, -1).op("linear", {shares}).transpose(dim, -1);
  }
  return gradient;
}

Term average_pool_gradient(const Site& at, int64_t dimensions) {
  return average_gradient(at, dimensions, [&](const Term& identity, int64_t i) {
    const auto along_rows = [&](const Term& setting, int64_t neutral) {
      return List{neutral, per_dimension(setting, dimensions)[i]};
    };
    const Term divisor = at[7].is_none() || i == 0 ? at[7] : Term(1);
    return identity.op("avg_pool2d",
                       {along_rows(at[2], 1), along_rows(at[3].items().empty() ? at[2] : at[3], 1),
                        along_rows(at[4], 0), at[5], at[6], divisor});
  });
}

Term adaptive_pool_gradient(const Site& at, int64_t dimensions) {
  return average_gradient(at, dimensions, [&](const Term& identity, int64_t i) {
    return identity.op("adaptive_avg_pool1d", {at[0].size(i - dimensions)});
  });
}

// Of the input of any norm over `dims`, from the gradient of the normalized values.
Term norm_gradient(const Term& gradient, const Term& normalized, const Term& inverse_deviation,
                   const Term& dims) {
  const auto mean_of = [&](const Term& x) { return x.op("mean.dim", {dims, true}); };
  const Term centered = gradient - mean_of(gradient);
  return (centered - normalized * mean_of(gradient * normalized)) * inverse_deviation;
}

List layer_norm_gradients(const Site& at) {
  const Term normalized = (at[1] - at[3]) * at[4];
  const Term dims = last_dims(at[1], std::ssize(at[2].items()));
  return {norm_gradient(scale_and_shift(at[0], at[5], {}), normalized, at[4], dims),
          (at[0] * normalized).op("sum_to_size", {at[2]}), at[0].op("sum_to_size", {at[2]})};
}

List group_norm_gradients(const Site& at) {
  const Term& input = at[1];
  const auto in_groups = [&](const Term& x) { return x.reshape({input.size(0), at[5], -1}); };
  const Term normalized = (in_groups(input) - in_groups(at[2])) * in_groups(at[3]);
  const Term scaled = in_groups(scale_and_shift(at[0], per_channel(at[4], input), {}));
  const Term others = dims_except(input, 1);
  return {norm_gradient(scaled, normalized, in_groups(at[3]), List{2}).reshape(input.sizes()),
          sum_over(at[0] * normalized.reshape(input.sizes()), others), sum_over(at[0], others)};
}

Term embedding_gradient(const Site& at) {
  require(!at[4].flag(), "scale_grad_by_freq is not supported");
  const Term indices = flattened(at[1]);
  const Term rows = at[0].reshape({indices.size(0), at[0].size(-1)});
  const Term counted = choose(indices.op("ne.Scalar", {at[3]}).unsqueeze(1), rows, 0);
  return at.full({at[2], rows.size(1)}, 0, rows.dtype()).op("index_add", {0, indices, counted});
}

// Of the direction and of the length, from their product's.
List weight_norm_gradients(const Site& at) {
  const Term unit = at[1] / at[3];
  const Term of_length =
      sum_over(at[0] * unit, dims_except(at[1], at[1].wrap(at[4].integer())), true);
  return {(at[0] - unit * of_length) * (at[2] / at[3]), of_length};
}

// Of the first operand. Points that coincide add nothing.
Term distance_gradient(const Site& at) {
  const double p = at[3].real();
  const Term differences = at[1].unsqueeze(-2) - at[2].unsqueeze(-3);
  const Term distances = at[4].unsqueeze(-1);
  const Term shares = differences.op("abs") / choose(distances.op("eq.Scalar", {0}), 1, distances);
  const Term slopes =
      std::isinf(p)
          ? shares.op("eq.Scalar", {1})
          : choose(shares.op("eq.Scalar", {0}), 1, shares).op("pow.Tensor_Scalar", {p - 1});
  return sum_over(at[0].unsqueeze(-1) * differences.op("sign") * slopes * (p == 0 ? 0 : 1), -2);
}

Term summed_to_size(const Site& at) {
  const List sizes = at[1].items();
  const int64_t added = at[0].rank() - std::ssize(sizes);
  Axes dims;
  for (int64_t dim = 0; dim < at[0].rank(); ++dim) {
    if (dim < added || (equals(sizes[dim - added], 1) && !equals(at[0].size(dim), 1)))
      dims.push_back(dim);
  }
  return (dims.empty() ? at[0] : sum_over(at[0], dims)).reshape(sizes);
}

}  // namespace

void add_gradient_rules(Rules& rules) {
  constexpr std::string_view kAveragePool =
      "grad_output, self, kernel_size, stride, padding, ceil_mode, count_include_pad, "
      "divisor_override=None";
  rules.add_in_float32({
      {"convolution_backward",
       "grad_output, input, weight, bias_sizes, stride, padding, dilation, transposed, "
       "output_padding, groups",
       convolution_gradients},
      {"max_pool2d_with_indices_backward", "grad_output, self, indices",
       bind_back(max_pool_gradient, 2)},
      {"max_pool3d_with_indices_backward", "grad_output, self, indices",
       bind_back(max_pool_gradient, 3)},
      {"adaptive_max_pool2d_backward", "grad_output, self, indices",
       bind_back(max_pool_gradient, 2)},
      {"avg_pool2d_backward", kAveragePool, bind_back(average_pool_gradient, 2)},
      {"avg_pool3d_backward", kAveragePool, bind_back(average_pool_gradient, 3)},
      {"_adaptive_avg_pool2d_backward", "grad_output, self", bind_back(adaptive_pool_gradient, 2)},
      {"_adaptive_avg_pool3d_backward", "grad_output, self", bind_back(adaptive_pool_gradient, 3)},
      {"native_layer_norm_backward", "grad_out, input, normalized_shape, mean, rstd, weight",
       layer_norm_gradients},
      {"native_group_norm_backward", "grad_out, input, mean, rstd, weight, group",
       group_norm_gradients},
      {"embedding_dense_backward",
       "grad_output, indices, num_weights, padding_idx, scale_grad_by_freq", embedding_gradient},
      {"_softmax_backward_data", "grad_output, output, dim",
       [](const Site& at) { return (at[0] - sum_over(at[0] * at[1], at[2], true)) * at[1]; }},
      {"_log_softmax_backward_data", "grad_output, output, dim",
       [](const Site& at) { return at[0] - at[1].op("exp") * sum_over(at[0], at[2], true); }},
      {"native_dropout_backward", "grad_output, mask, scale",
       [](const Site& at) { return at[0] * at[1] * at[2]; }},
      {"_weight_norm_interface_backward", "grad_w, saved_v, saved_g, saved_norms, dim",
       weight_norm_gradients},
      {"_cdist_backward", "grad, x1, x2, p, cdist", distance_gradient},
      {"sum_to_size", "self, size", summed_to_size},
  });
}

}  // namespace etlens::compiler::decompositions
