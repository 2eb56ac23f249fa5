#include <array>

#include <etlens/targets/host/host.h>
#include <etlens/targets/target.h>

namespace etlens {

// Constants are folded on loading, where a transposed weight can stay a view.
const Target& host_target() {
  static const Target kTarget = {
      .kept = {"aten::convolution.out", "aten::linear.out", "etlens::attention.out",
               "etlens::dynamic_convolution.out", "etlens::dynamic_linear.out",
               "etlens::integer_add.out", "etlens::integer_convolution.out",
               "etlens::integer_linear.out", "etlens::integer_lookup.out",
               "etlens::integer_max_pool.out", "etlens::integer_mean.out",
               "etlens::integer_mul.out", "etlens::integer_resize.out", "etlens::round_tokens.out",
               "etlens::weight_only_linear.out"},
      .passes = {{"remove_dead_code", ir::remove_dead_code},
                 {"infer_quantization", ir::infer_quantization},
                 {"simplify", ir::simplify},
                 {"merge_duplicates", ir::merge_duplicates},
                 {"schedule", ir::schedule}}};
  return kTarget;
}

std::span<const ir::Pass> host_load_passes() {
  static const std::array<ir::Pass, 10> kPasses = {
      {{"read_sizes_at_source", ir::read_sizes_at_source},
       {"fold_all_but_narrow_weights", ir::fold_all_but_narrow_weights},
       {"simplify", ir::simplify},
       {"fold_batch_norms", ir::fold_batch_norms},
       {"fuse_attention", ir::fuse_attention},
       {"shrink_fills", ir::shrink_fills},
       {"fuse_layers", ir::fuse_layers},
       {"fold_constants", ir::fold_constants},
       {"simplify", ir::simplify},
       {"choose_layouts", ir::choose_layouts}}};
  return kPasses;
}

}  // namespace etlens
