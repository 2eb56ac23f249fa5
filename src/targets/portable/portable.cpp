#include <etlens/passes/exactness.h>
#include <etlens/passes/nans.h>
#include <etlens/targets/portable/portable.h>
#include <etlens/targets/target.h>

namespace etlens {

const Target& portable_target() {
  // Dead code would count as a reader, and so keep a layer from taking in its batch norm.
  const auto simplify = [](ir::Function& function) {
    ir::remove_dead_code(function);
    ir::simplify(function);
  };
  static const Target kTarget = {
      .passes = {{"infer_quantization", ir::infer_quantization},
                 {"simplify", simplify},
                 {"fold_constants", ir::fold_small_constants},
                 {"fold_batch_norms", ir::fold_batch_norms},
                 {"choose_fast_forms", ir::choose_fast_forms},
                 {"fold_constants", ir::fold_small_constants},
                 {"simplify", simplify},
                 {"merge_duplicates", ir::merge_duplicates},
                 {"remove_dead_code", ir::remove_dead_code},
                 {"divide_exactly", ir::divide_exactly, /*is_required=*/true},
                 {"keep_nans_in_max_pools", ir::keep_nans_in_max_pools, /*is_required=*/true},
                 {"schedule", ir::schedule}},
      .check = ir::require_right_on_stock};
  return kTarget;
}

}  // namespace etlens
