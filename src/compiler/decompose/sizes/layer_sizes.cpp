#include <etlens/compiler/decompose/sizes/size_rules.h>

namespace etlens::compiler::size_rules {
namespace {

// The second argument lists the dimensions, or stands for all of them.
template <size_t kKeepIndex>
Shape reduction_sizes(const SizedCall& call) {
  Shape shape = call.shape();
  const auto is_reduced = [&](size_t dim) {
    return call[1].items().empty() || is_listed_dim(call, 1, dim);
  };
  if (!call[kKeepIndex].flag()) return without_dims(shape, is_reduced);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (is_reduced(dim)) shape[dim] = 1;
  }
  return shape;
}

// The first operand's sizes, with the last replaced by one of the next operand.
template <size_t kFirst>
Shape product_sizes(const SizedCall& call) {
  return followed_by(without_last(call.shape(kFirst), 1), {call.shape(kFirst + 1).back()});
}

Shape linear_sizes(const SizedCall& call) {
  return followed_by(without_last(call.shape(0), 1), without_last(call.shape(1), 1));
}

Size window_count(const Size& size, const Size& extent, const Size& stride, const Size& padding,
                  bool rounds_up) {
  const Size last =
      floor_divide(size + padding * 2 - extent + (rounds_up ? stride - 1 : 0), stride);
  // The last window must start before the padding at the end.
  return rounds_up ? last + 1 - is_at_least(last * stride, size + padding) : last + 1;
}

Shape convolution_sizes(const SizedCall& call) {
  Shape shape = call.shape(0);
  const Shape weight = call.shape(1);
  const bool is_transposed = call[6].flag();
  const size_t count = weight.size() - 2;
  shape[shape.size() - count - 1] = is_transposed ? weight[1] * call.number(8) : weight[0];
  for (size_t axis = 0; axis < count; ++axis) {
    Size& size = shape[shape.size() - count + axis];
    const Size stride = call.setting(3, axis);
    const Size padding = call.setting(4, axis);
    const Size extent = call.setting(5, axis) * (weight[2 + axis] - 1) + 1;
    size = is_transposed ? (size - 1) * stride - padding * 2 + extent + call.setting(7, axis)
                         : window_count(size, extent, stride, padding, false);
  }
  return shape;
}

template <bool kDilates>
Shape pool_sizes(const SizedCall& call) {
  Shape shape = call.shape();
  for (size_t axis = 0; axis < 2; ++axis) {
    Size& size = shape[shape.size() - 2 + axis];
    const Size kernel = call.setting(1, axis);
    size = window_count(size, kDilates ? call.setting(4, axis) * (kernel - 1) + 1 : kernel,
                        call[2].items().empty() ? kernel : call.setting(2, axis),
                        call.setting(3, axis), call[kDilates ? 5 : 4].flag());
  }
  return shape;
}

// For an [N, H, W, C] image, whose stride, padding of each side and dilation start at `index`.
Shape padded_window_sizes(const SizedCall& call, Shape image, const Shape& taps, size_t index) {
  for (size_t axis = 0; axis < 2; ++axis) {
    const Size padding = call.setting(index + 1, axis) + call.setting(index + 1, axis + 2);
    const Size extent = call.setting(index + 2, axis) * (item_of(taps, axis) - 1) + 1;
    image[axis + 1] =
        window_count(image[axis + 1] + padding, extent, call.setting(index, axis), 0, false);
  }
  return image;
}

Shape quantized_convolution_sizes(const SizedCall& call) {
  Shape image = replaced(call.shape(), 3, call.setting(2, 0));
  for (size_t axis = 0; axis < 2; ++axis) {
    image[axis + 1] = (image[axis + 1] - 1) * call.setting(8, axis) + 1;
  }
  return padded_window_sizes(call, image, {call.setting(2, 1), call.setting(2, 2)}, 4);
}

// By the sizes in the second argument, or else by the factors in the last.
Shape resized_plane_sizes(const SizedCall& call) {
  Shape shape = call.shape();
  for (size_t axis = 0; axis < 2; ++axis) {
    Size& size = shape[shape.size() - 2 + axis];
    size = call[1].items().empty() ? floor_of(size * call.setting(call.arguments.size() - 1, axis))
                                   : call.setting(1, axis);
  }
  return shape;
}

}  // namespace

std::span<const SizeRule> layer_rules() {
  using C = const SizedCall&;
  static const SizeRule kRules[] = {
      {"amax.out amin.out any.out argmax.out argmin.out max.dim_max mean.out min.dim_min "
       "prod.int_out sum.IntList_out",
       reduction_sizes<2>},
      {"any.dims_out",
       [](C call) {
         return call[1].is_list() && call[1].items().empty() ? call.shape()
                                                             : reduction_sizes<2>(call);
       }},
      {"var.correction_out var.out var_mean.correction_out", reduction_sizes<3>},
      {"topk.values", [](C call) { return replaced(call.shape(), call.dim(2), call.number(1)); }},
      {"glu.out",
       [](C call) {
         return replaced(call.shape(), call.dim(1), floor_divide(call.shape()[call.dim(1)], 2));
       }},

      {"bmm.out mm.out mixed_mm.out", product_sizes<0>},
      {"addmm.out", product_sizes<1>},
      {"linear.out mixed_linear.out", linear_sizes},
      {"attention.out", [](C call) { return replaced(call.shape(0), 3, call.shape(2)[3]); }},
      {"_fft_r2c.out",
       [](C call) {
         const size_t dim = call[0].wrap(call[1].integers().back());
         const Size length = call.shape()[dim];
         return replaced(call.shape(), dim, call[3].flag() ? floor_divide(length, 2) + 1 : length);
       }},
      {"_fft_c2r.out",
       [](C call) {
         return replaced(call.shape(), call[0].wrap(call[1].integers().back()), call.number(3));
       }},
      {"max_pool2d_with_indices_backward.grad_input", [](C call) { return call.shape(1); }},
      {"gated_delta_rule.out channelwise_gated_delta_rule.out",
       [](C call) { return replaced(call.shape(0), 3, call.shape(2)[3]); },
       [](C call) { return call.shape(5); }},
      {"tile_crop.out",
       [](C call) {
         const Shape image = call.shape();
         const Size side = call.number(1);
         return Shape{floor_divide(image[1], side) * floor_divide(image[2], side), image[0], side,
                      side};
       }},
      {"custom_sdpa.out custom_quantized_sdpa.out sdpa_with_kv_cache.out quantized_moe_ffn.out",
       [](C call) { return call.shape(); }},
      {"update_cache.out update_cache_with_indices.out", [](C) { return Shape{1}; }},
      {"_cdist_forward.out",
       [](C call) {
         const Shape batch =
             broadcast_shape(without_last(call.shape(0), 2), without_last(call.shape(1), 2));
         return followed_by(batch, {call.shape(0).end()[-2], call.shape(1).end()[-2]});
       }},
      {"_pdist_forward.out",
       [](C call) { return Shape{floor_divide(call.shape()[0] * (call.shape()[0] - 1), 2)}; }},
      {"convolution.out", convolution_sizes},
      {"avg_pool2d.out", pool_sizes<false>},
      {"max_pool2d_with_indices.out", pool_sizes<true>},
      {"_adaptive_avg_pool2d.out _upsample_bicubic2d_aa.out _upsample_bilinear2d_aa.out "
       "upsample_bilinear2d.vec_out upsample_nearest2d.vec_out",
       resized_plane_sizes},
      {"grid_sampler_2d.out",
       [](C call) {
         return followed_by(without_last(call.shape(0), 2), {call.shape(1)[1], call.shape(1)[2]});
       }},

      {"_native_batch_norm_legit_no_training.out", first_operand_sizes, [](C) { return Shape{0}; }},
      {"_native_batch_norm_legit.no_stats_out", first_operand_sizes,
       [](C call) { return Shape{call.shape()[1]}; }},
      {"native_group_norm.out", first_operand_sizes,
       [](C call) {
         return Shape{call.number(3), call.number(6)};
       }},
      {"native_layer_norm.out", first_operand_sizes,
       [](C call) {
         const size_t count = call[1].items().size();
         return followed_by(without_last(call.shape(), count), Shape(count, 1));
       }},

      {"dynamic_linear.out integer_linear.out weight_only_linear.out",
       [](C call) { return followed_by(without_last(call.shape(), 1), {call.setting(2, 0)}); }},
      {"dynamic_convolution.out integer_convolution.out", quantized_convolution_sizes},
      {"integer_lookup.out", first_operand_sizes},
      {"integer_max_pool.out",
       [](C call) {
         return padded_window_sizes(call, call.shape(), {call.setting(1, 0), call.setting(1, 1)},
                                    2);
       }},
      {"integer_mean.out",
       [](C call) {
         const Shape front =
             followed_by(without_last(call.shape(), 3), Shape(call[1].flag() ? 2 : 0, 1));
         return followed_by(front, {call.shape().back()});
       }},
      {"integer_resize.out",
       [](C call) {
         return Shape{call.shape()[0], call.setting(1, 0), call.setting(1, 1), call.shape()[3]};
       }},
      {"choose_qparams.Tensor_out", [](C) { return Shape{1}; }},
      {"choose_qparams_per_token_asymmetric.out",
       [](C call) { return followed_by(without_last(call.shape(), 1), {1}); }},
  };
  return kRules;
}

}  // namespace etlens::compiler::size_rules
