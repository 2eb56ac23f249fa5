#include <etlens/targets/portable/portable.h>
#include <etlens/targets/target.h>

namespace etlens {

const Target& portable_target() {
  static const Target kTarget = {.name = "portable",
                                 .passes = {{"remove_dead_code", ir::remove_dead_code},
                                            {"infer_quantization", ir::infer_quantization},
                                            {"simplify", ir::simplify},
                                            {"fold_constants", ir::fold_small_constants},
                                            {"fold_batch_norms", ir::fold_batch_norms},
                                            {"choose_fast_forms", ir::choose_fast_forms},
                                            {"fold_constants", ir::fold_small_constants},
                                            {"simplify", ir::simplify},
                                            {"merge_duplicates", ir::merge_duplicates},
                                            {"schedule", ir::schedule}},
                                 .check = ir::require_right_on_stock};
  return kTarget;
}

}  // namespace etlens
