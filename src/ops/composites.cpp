// The traits of operators without a table entry. Most have a rule in compiler/decompose/.
#include <unordered_map>

#include <etlens/ops/families.h>

namespace etlens {
namespace {

struct CompositeGroup {
  Operator op;
  std::string_view names;

  CompositeGroup(Traits traits, std::string_view text, bool is_random = false)
      : op{.is_random = is_random, .traits = traits}, names(text) {}
};

// ATen's, by their base names.
std::span<const CompositeGroup> composite_groups() {
  using namespace traits;
  using enum Aliasing;
  constexpr bool kRandom = true;
  constexpr auto kKept = &Traits::is_kept_for_delegates;
  static const CompositeGroup kGroups[] = {
      {kCopy.with(Always), "alias conj detach positive real resolve_conj resolve_neg"},
      {kCopy.with(WherePossible), "contiguous"},
      {kCopy, "lift_fresh"},
      {kMove.with(Always), "_conj"},
      {kMove,
       "_chunk_cat combinations complex conj_physical fft_fftshift fft_ifftshift "
       "view_as_complex_copy"},
      {kCast.with(WherePossible), "to type_as"},
      {kReshape.with(Always),
       "_reshape_alias _unsafe_view atleast_1d atleast_2d atleast_3d squeeze unflatten unsqueeze "
       "view view_as"},
      {kReshape.with(WherePossible), "flatten ravel reshape reshape_as"},
      {kTranspose.with(Always), "adjoint mH mT matrix_H numpy_T swapaxes swapdims t transpose"},
      {kPermute.with(Always), "moveaxis movedim permute"},
      {kExpand.with(Always), "broadcast_to expand expand_as"},
      {kExpand, "tile"},
      {kSlice.with(Always), "diagonal narrow select slice"},
      {kSplit.with(Always),
       "chunk dsplit hsplit split split_with_sizes tensor_split unbind unsafe_chunk unsafe_split "
       "unsafe_split_with_sizes vsplit"},
      {kRestride.with(Always), "broadcast_tensors linalg_diagonal meshgrid unfold"},
      {kRestride.with(Always).with(&Traits::reads_memory_order), "as_strided"},
      {kMove.with(Always), "imag view_as_complex view_as_real"},
      {kMove,
       "_pad_circular _upsample_nearest_exact1d _upsample_nearest_exact2d "
       "_upsample_nearest_exact3d block_diag cartesian_prod channel_shuffle column_stack concat "
       "concatenate diag diag_embed diagflat dstack fliplr flipud hstack im2col max_unpool2d "
       "max_unpool3d native_channel_shuffle rot90 row_stack triu upsample_nearest1d "
       "upsample_nearest3d vstack"},
      {kMove.with(kKept), "pad"},
      {kGather, "_unsafe_index _unsafe_masked_index take take_along_dim"},
      {kScatter, "_unsafe_index_put as_strided_scatter diagonal_scatter index_copy index_fill put"},
      {kScatter.with(Rounding::Accumulating),
       "_unsafe_masked_index_put_accumulate index_add index_reduce scatter_reduce"},

      {kFactory, "eye new_full new_ones new_zeros tril_indices triu_indices"},
      {kFactory.with(Rounding::Accumulating),
       "blackman_window fft_fftfreq fft_rfftfreq hamming_window hann_window linspace logspace"},
      {kFactoryLike, "ones_like zero zeros_like"},
      {kEmpty, "empty_permuted empty_strided new_empty new_empty_strided"},
      {kFactoryLike.with(&Traits::is_uninitialized), "empty_like"},
      {kFactory, "rand_like randint randint_like randn_like randperm", kRandom},
      {kOther, "bernoulli exponential multinomial normal normal_functional uniform", kRandom},
      {{.family = Family::Dropout, .aliasing = WherePossible},
       "alpha_dropout dropout feature_alpha_dropout feature_dropout",
       kRandom},

      {kExactArithmetic,
       "__and__ __invert__ __lshift__ __or__ __rshift__ __xor__ absolute copysign fix gcd lcm "
       "negative "
       "relu6"},
      {kExactArithmetic.with(NonFinite::Ordered), "sgn"},
      {kClamp, "clamp_max clamp_min clip fmax fmin nan_to_num"},
      {kArithmetic, "arcsin arctan arctan2 divide multiply square subtract true_divide"},
      {kApproximated,
       "arccos arccosh arcsinh arctanh mish softplus special_erf special_expit special_expm1 "
       "special_log1p special_logit"},
      {kApproximated.with(kKept), "hardsigmoid hardswish silu"},
      // These take several steps, in which terms may cancel.
      {kArithmetic.with(Rounding::Accumulating),
       "_prelu_kernel addcdiv addcmul celu deg2rad erfc exp2 float_power frac hardshrink heaviside "
       "hypot ldexp lerp log_sigmoid log_sigmoid_forward logaddexp logaddexp2 rad2deg rrelu "
       "rrelu_with_noise rrelu_with_noise_functional selu sinc softshrink special_erfc "
       "special_exp2 special_ndtr special_sinc special_xlog1py special_xlogy threshold xlogy"},
      {kArithmetic.with(Rounding::Accumulating),
       "angle digamma erfinv lgamma mvlgamma native_dropout_backward polar polygamma "
       "special_digamma special_entr "
       "special_erfcx special_erfinv special_gammaln special_log_ndtr special_multigammaln "
       "special_ndtri "
       "special_polygamma special_psi"},
      {kOther.with(Rounding::Relative).with(kKept), "prelu"},
      {kEquality, "isclose isfinite isneginf isposinf isreal not_equal"},
      {kInequality, "greater greater_equal less less_equal signbit"},

      {kReduction,
       "count_nonzero dist frobenius_norm linalg_matrix_norm linalg_norm linalg_vector_norm "
       "logsumexp nanmean nansum norm special_logsumexp std std_mean sum_to_size trace"},
      {exact(Family::Reduction), "all aminmax"},
      {kSort, "argsort cummax kthvalue median mode msort nanmedian sort"},
      {exact(Family::Other),
       "_unique _unique2 argwhere frexp isin nonzero_numpy nonzero_static one_hot searchsorted "
       "unique_consecutive unique_dim unique_dim_consecutive"},
      {kSoftmax, "_safe_softmax softmax special_softmax"},
      {kMaxPool.with(Indexing::DimOrLast),
       "adaptive_max_pool1d max_pool1d max_pool1d_with_indices"},
      {kMaxPool.with(kKept), "max_pool2d"},
      {kMaxPool, "max_pool3d"},
      {kProduct, "_grouped_mm _int_mm dot linalg_matmul mv vdot"},
      {kProduct.with(kKept), "matmul"},
      {kProduct.with(biased_product_flops), "addbmm addmv baddbmm"},
      {kConvolution, "_convolution conv3d conv_transpose1d conv_transpose2d conv_transpose3d"},
      {kConvolution.with(kKept), "conv1d conv2d"},
      {kAttention, "_scaled_dot_product_flash_attention_for_cpu"},
      {kAttention.with(kKept), "scaled_dot_product_attention"},
      {kOther.with(kKept), "adaptive_avg_pool2d instance_norm layer_norm rms_norm"},
      {kOther,
       "_embedding_bag _embedding_bag_forward_only _fused_rms_norm _trilinear _weight_norm "
       "_weight_norm_interface adaptive_avg_pool1d adaptive_avg_pool3d addr affine_grid_generator "
       "avg_pool1d bilinear binary_cross_entropy binary_cross_entropy_with_logits cdist col2im "
       "cosine_embedding_loss cosine_similarity cross cross_entropy_loss cumprod diff einsum "
       "embedding_bag ger grid_sampler grid_sampler_3d group_norm gru gru_cell "
       "hinge_embedding_loss histc huber_loss inner kl_div kron l1_loss linalg_cross "
       "linalg_matrix_power linalg_multi_dot linalg_vecdot log_softmax logcumsumexp lstm lstm_cell "
       "margin_ranking_loss matrix_power mse_loss nll_loss nll_loss2d nll_loss2d_forward "
       "nll_loss_forward nll_loss_nd outer pairwise_distance pdist renorm rnn_relu rnn_relu_cell "
       "rnn_tanh rnn_tanh_cell smooth_l1_loss soft_margin_loss special_log_softmax tensordot "
       "trapezoid trapz triplet_margin_loss upsample_bicubic2d upsample_linear1d "
       "upsample_trilinear3d"},
      {kOther,
       "_fft_c2c _linalg_det _linalg_slogdet _linalg_solve_ex _lu_with_info bincount cholesky "
       "cholesky_inverse cholesky_solve cumulative_trapezoid det geqrf gradient inverse istft "
       "linalg_cholesky linalg_cholesky_ex linalg_det linalg_householder_product linalg_inv "
       "linalg_inv_ex "
       "linalg_lu linalg_lu_factor linalg_lu_factor_ex linalg_lu_solve linalg_matrix_exp linalg_qr "
       "linalg_slogdet linalg_solve linalg_solve_ex linalg_solve_triangular linalg_tensorinv "
       "linalg_tensorsolve linalg_vander logdet lu_solve lu_unpack matrix_exp multi_margin_loss "
       "nanquantile orgqr ormqr poisson_nll_loss quantile slogdet stft triangular_solve"},
      {kScalar, "item"},
  };
  return kGroups;
}

// Libraries and vendors name their own forms of these alike, so a part of the name tells. The
// first match counts, and a dot stands before each word of `name`.
const Operator* composite_by_convention(std::string_view name) {
  using namespace traits;
  constexpr Traits kAnnotation = exact(Family::Annotation);
  static const CompositeGroup kParts[] = {
      {kAnnotation, "._assert"},
      {kAnnotation, ".sym_constrain_range"},
      {kAnnotation, "._linalg_check_errors"},
      {kAnnotation, ".memory.alloc"},
      {kAnnotation, "._operator.getitem"},
      {kReshape.with(Aliasing::Always).with(&Traits::reads_part), ".memory.view"},
      {kSize, ".aten.sym_"},
      {kScalar, ".torch.sym_"},
      {kScalar, ".torch._sym_"},
      {kScalar, "._operator."},
      {kScalar, ".math."},
      {kScalar, ".builtins."},
      {kQuantize, ".quantize_"},
      {kDequantize, ".dequantize_"},
      {kChooseScale, ".choose_qparams"},
      {kCast, ".convert_element_type"},
      {kBatchNorm, "batch_norm"},
      {kProduct, ".grouped_mm"},
      {kOther, "etlens.element_positions"},
      {kOther, ".aten.fft_"},
      {kOther, "_backward"},
      {exact(Family::Other), ".torchvision.nms"},
      {kOther, ".torchvision.roi_align"},
  };
  for (const CompositeGroup& group : kParts) {
    if (name.find(group.names) != name.npos) return &group.op;
  }
  return nullptr;
}

}  // namespace

const Operator* find_composite(const OpName& name) {
  static const auto kByBase = [] {
    std::unordered_map<std::string_view, const Operator*> index;
    for (const CompositeGroup& group : composite_groups()) {
      for (const std::string_view base : split(group.names, ' ')) index[base] = &group.op;
    }
    return index;
  }();
  const auto found =
      name.space.empty() || name.space == "aten" ? kByBase.find(name.base) : kByBase.end();
  return found != kByBase.end() ? found->second : composite_by_convention("." + name.in_graph());
}

}  // namespace etlens
