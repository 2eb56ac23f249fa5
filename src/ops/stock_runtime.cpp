#include <set>

#include <etlens/ops/operator_table.h>
#include <etlens/ops/stock_runtime.h>

namespace etlens {

// The table follows upstream's, so only the differences are listed.
bool is_in_stock_runtime(std::string_view name) {
  static const std::set<std::string_view> kOnlyOurs = {
      "aten::_adaptive_avg_pool3d.out", "aten::adaptive_max_pool2d.out",
      "aten::adaptive_max_pool3d.out", "aten::avg_pool3d.out", "aten::max_pool3d_with_indices.out"};
  static const std::set<std::string_view> kOnlyTheirs = {
      "aten::_fft_c2r.out", "aten::_fft_r2c.out", "aten::convolution_backward.out",
      "aten::max_pool2d_with_indices_backward.grad_input"};
  // Upstream keeps the LLM operators in a library of their own.
  if (name.starts_with("etlens::") || name.starts_with("llama::") || kOnlyOurs.contains(name)) {
    return false;
  }
  return kOnlyTheirs.contains(name) || OperatorTable::built_in().find(name) != nullptr;
}

}  // namespace etlens
