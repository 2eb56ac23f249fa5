#include <algorithm>

#include <etlens/compiler/compilable.h>
#include <etlens/compiler/decompose/left_out.h>
#include <etlens/core/op_name.h>
#include <etlens/core/text.h>

namespace etlens::compiler {

std::span<const LeftOut> left_out_operators() {
  static constexpr LeftOut kGroups[] = {
      {"Bessel functions and other special functions",
       "i0 igamma igammac kaiser_window special_airy_ai special_bessel_* special_i0* special_i1* "
       "special_modified_bessel_* special_scaled_modified_bessel_* special_spherical_bessel_j0 "
       "special_zeta",
       "compute it before the export and keep it in a buffer, or else approximate it with a "
       "polynomial"},
      {"orthogonal polynomials",
       "special_chebyshev_* special_hermite_* special_laguerre_* special_legendre_* "
       "special_shifted_chebyshev_*",
       "write out its recurrence for your degree"},
      {"iterative matrix decompositions",
       "_linalg_eigh _linalg_svd linalg_cond linalg_eig* linalg_lstsq linalg_matrix_rank "
       "linalg_matrix_sqrth linalg_pinv linalg_polar linalg_svd* pinverse svd",
       "use linalg.qr, solve or cholesky on a matrix of full rank, or else leave this step to the "
       "app"},
      {"symmetric indefinite factorizations", "linalg_ldl_*", "use linalg.solve or lu_factor"},
      {"histograms with their edges", "histogram histogramdd",
       "use histc, or bucketize and index_add"},
      {"reductions of segments", "segment_reduce", "use index_add or index_reduce"},
      {"fractional pooling", "fractional_max_pool*", "use adaptive_max_pool2d"},
      {"packed sequences", "_pack_padded_sequence _pad_packed_sequence",
       "pass the padded tensor, with a dynamic length"},
      {"renormalized embeddings", "embedding_renorm",
       "apply renorm to the weight before the export, and leave out max_norm"},
      {"the gradient of a bag of embeddings",
       "_embedding_bag_backward _embedding_bag_dense_backward",
       "train an Embedding, and add up its rows with sum or index_add"},
      {"the multi-label margin loss", "multilabel_margin_loss*", "use multilabel_soft_margin_loss"},
      {"changes of a tensor's storage", "resize resize_as set", "use reshape, a slice or pad"},
      {"operators on the bits of floats", "hash_tensor nextafter", "do this in the app"},
  };
  return kGroups;
}

const LeftOut* find_left_out(std::string_view op) {
  const OpName name(op);
  const auto is_this = [&](std::string_view listed) {
    return listed.ends_with('*') ? name.base.starts_with(listed.substr(0, listed.size() - 1))
                                 : name.base == listed;
  };
  for (const LeftOut& group : left_out_operators()) {
    if (std::ranges::any_of(split(group.names, ' '), is_this)) return &group;
  }
  return nullptr;
}

std::string why_unsupported(std::string_view op) {
  std::string_view advice = OpName(op).space == "aten"
                                ? "write it with other operators, or leave this step to the app"
                                : "write it with ATen operators, or give your app a kernel for it "
                                  "and compile through the C++ API";
  if (const LeftOut* group = find_left_out(op)) advice = group->advice;
  return format("{}; {}", kNoKernelOrRule, advice);
}

}  // namespace etlens::compiler
