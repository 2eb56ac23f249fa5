#include <map>
#include <mutex>

#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/delegates/xnnpack/compile/quantization_rules.h>
#include <etlens/delegates/xnnpack/compile/target.h>
#include <etlens/delegates/xnnpack/compile/write_partition.h>
#include <etlens/delegates/xnnpack/xnnpack_format.h>
#include <etlens/ops/operator_table.h>
#include <etlens/passes/exactness.h>
#include <etlens/passes/nans.h>

namespace etlens::xnnpack {
namespace {

std::vector<Operator> composite_operators() {
  std::vector<Operator> all = {
      {"aten::_prelu_kernel.out", "default", "Tensor self, Tensor weight -> Tensor"},
      {"aten::group_norm.out", "default",
       "Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05 -> "
       "Tensor"},
      {"aten::hardswish.out", "default", "Tensor self -> Tensor"},
      {"aten::matmul.out", "default", "Tensor self, Tensor other -> Tensor"},
      {"quantized_decomposed::choose_qparams.Tensor_out", "tensor",
       "Tensor input, int quant_min, int quant_max, float eps, ScalarType dtype -> Tensor, Tensor"},
      {"quantized_decomposed::choose_qparams_per_token_asymmetric.out", "default",
       "Tensor input, ScalarType dtype -> Tensor, Tensor"},
      {"quantized_decomposed::dequantize_per_channel_group.out", "default",
       "Tensor input, Tensor scales, Tensor? zero_points, int quant_min, int quant_max, ScalarType "
       "dtype, int group_size=128, ScalarType output_dtype=6 -> Tensor"},
      {"torchao::choose_qparams_affine.out", "default",
       "Tensor input, str mapping_type, int[] block_size, ScalarType target_dtype, Scalar? "
       "quant_min=None, Scalar? quant_max=None, float? eps=None, ScalarType? scale_dtype=None, "
       "ScalarType? zero_point_dtype=None, bool keepdim=False -> Tensor, Tensor"},
      {"torchao::dequantize_affine.out", "default",
       "Tensor input, int[] block_size, Tensor scale, Tensor? zero_point, ScalarType input_dtype, "
       "Scalar? quant_min=None, Scalar? quant_max=None, ScalarType output_dtype=6 -> Tensor"},
      {"torchao::quantize_affine.out", "default",
       "Tensor input, int[] block_size, Tensor scale, Tensor? zero_point, ScalarType output_dtype, "
       "Scalar? quant_min=None, Scalar? quant_max=None -> Tensor"},
  };
  for (Operator& op : all) op.traits = traits_of(op.graph_name());
  return all;
}

Target make_target(Release oldest) {
  const auto for_release = [=](void (*pass)(ir::Function&, Release)) {
    return [=](ir::Function& function) { pass(function, oldest); };
  };
  // The rewrites find their patterns only in a function without needless steps.
  const ir::Pass tidy{"simplify",
                      [](ir::Function& function) {
                        ir::remove_dead_code(function);
                        ir::infer_quantization(function);
                        ir::simplify(function);
                        ir::fold_small_constants(function);
                      },
                      /*is_required=*/true};
  Target target = kept_operators();
  target.passes = {tidy,
                   {"canonicalize_products", canonicalize_products, /*is_required=*/true},
                   tidy,
                   {"widen_bfloat16", ir::widen_bfloat16, /*is_required=*/true},
                   tidy,
                   {"fold_batch_norms", ir::fold_batch_norms},
                   {"fuse_activations", for_release(fuse_activations)},
                   {"patches_as_rows", patches_as_rows},
                   tidy};
  target.quantization = quantization_rules(target.passes.size());
  target.passes.insert(
      target.passes.end(),
      {{"prepare_quantized", prepare_quantized, /*is_required=*/true},
       tidy,
       {"keep_special_values", keep_special_values, /*is_required=*/true},
       {"legalize", for_release(legalize), /*is_required=*/true},
       {"carry_nans_past_pools", carry_nans_past_pools, /*is_required=*/true},
       {"read_sizes_at_source", ir::read_sizes_at_source},
       tidy,
       {"merge_duplicates", ir::merge_duplicates},
       {"fold_scales", ir::fold_scales},
       {"shorten_float16_sums", shorten_float16_sums, /*is_required=*/true},
       {"schedule", ir::schedule},
       {"partition", for_release(partition), /*is_required=*/true},
       {"divide_exactly", ir::divide_exactly, /*is_required=*/true},
       {"keep_nans_in_max_pools", ir::keep_nans_in_max_pools, /*is_required=*/true},
       {"guard_empty_tensors", guard_empty_tensors, /*is_required=*/true}});
  target.check = portable_target().check;
  target.write = write_partition;
  target.tail_padding = kTailPadding;
  return target;
}

}  // namespace

const Target& kept_operators() {
  static const Target kKept = {.kept = {"aten::linear.out"}, .composites = composite_operators()};
  return kKept;
}

const Target& target_for(Release oldest) {
  static std::mutex mutex;
  static std::map<Release, Target> targets;
  const std::lock_guard lock(mutex);
  return targets.try_emplace(oldest, make_target(oldest)).first->second;
}

}  // namespace etlens::xnnpack
