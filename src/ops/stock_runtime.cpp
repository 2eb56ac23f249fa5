#include <set>

#include <etlens/ops/operator_table.h>
#include <etlens/ops/stock_runtime.h>

namespace etlens {

std::string_view name_of(KernelLibrary library) {
  constexpr std::string_view kNames[] = {"core",      "portable", "optimized",
                                         "quantized", "llm",      "cortex_m"};
  return kNames[static_cast<size_t>(library)];
}

// The operator table follows upstream's, so only the differences are listed.
std::optional<KernelLibrary> kernel_library_of(std::string_view name) {
  using enum KernelLibrary;
  static const std::map<std::string_view, std::optional<KernelLibrary>> kExceptions = {
      {"aten::_adaptive_avg_pool3d.out", std::nullopt},
      {"aten::adaptive_max_pool2d.out", std::nullopt},
      {"aten::adaptive_max_pool3d.out", std::nullopt},
      {"aten::avg_pool3d.out", std::nullopt},
      {"aten::max_pool3d_with_indices.out", std::nullopt},
      {"aten::_fft_c2r.out", Optimized},
      {"aten::_fft_r2c.out", Optimized},
      {"aten::linear.out", Optimized},
      {"preprocess::tile_crop.out", Llm},
  };
  if (const auto found = kExceptions.find(name); found != kExceptions.end()) return found->second;
  if (name.starts_with("llama::")) return Llm;
  if (name.starts_with("cortex_m::")) return CortexM;
  const Operator* op = OperatorTable::built_in().find(name);
  if (op == nullptr || name.starts_with("etlens::")) return std::nullopt;
  if (name.starts_with("executorch_prim::") || op->shape == nullptr) return Core;
  return name.starts_with("quantized_decomposed::") ? Quantized : Portable;
}

bool is_in_stock_runtime(std::string_view name) {
  return kernel_library_of(name).value_or(KernelLibrary::Llm) < KernelLibrary::Llm;
}

// From the kernels that each release's wheel registers.
Release first_release_with(std::string_view name) {
  static const std::map<std::string_view, Release> kAdded = {
      {"aten::bitwise_left_shift.Tensor_Scalar_out", {1, 1}},
      {"aten::bitwise_left_shift.Tensor_out", {1, 1}},
      {"aten::bitwise_right_shift.Tensor_Scalar_out", {1, 1}},
      {"aten::bitwise_right_shift.Tensor_out", {1, 1}},
      {"aten::grid_sampler_2d.out", {1, 1}},
      {"aten::_conj_physical.out", {1, 2}},
      {"aten::_adaptive_avg_pool2d.out", {1, 3}},
      {"aten::var_mean.correction_out", {1, 3}},
      {"et_copy::_d2h_copy.out", {1, 4}},
      {"et_copy::_h2d_copy.out", {1, 4}},
      {"executorch_prim::sym_int.Scalar", {1, 4}},
      {"executorch_prim::sym_ite.Scalar", {1, 4}},
      {"executorch_prim::sym_not.Scalar", {1, 4}},
      {"llama::channelwise_gated_delta_rule.out", {1, 4}},
      {"llama::gated_delta_rule.out", {1, 5}},
      {"llama::quantized_moe_ffn.out", {1, 5}},
      {"aten::_upsample_bicubic2d_aa.out", {1, 6}},
      {"aten::bucketize.Scalar_out", {1, 6}},
      {"aten::bucketize.Tensor_out", {1, 6}},
      {"aten::cummin.out", {1, 6}},
  };
  const auto found = kAdded.find(name);
  return found != kAdded.end() ? found->second : kOldestRelease;
}

}  // namespace etlens
