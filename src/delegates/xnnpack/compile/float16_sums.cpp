// Where the processor has float16 arithmetic, a product keeps its running total in float16. That
// loses 1% over 1,024 terms of one sign, and 10% over 4,096.
#include <etlens/delegates/xnnpack/compile/legalize.h>
#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>

namespace etlens::xnnpack {
namespace {

using namespace compiler::decompositions;

constexpr int64_t kMostHalfTerms = 1024;

// The sum of one layer for each block of the input's channels.
Term layer_in_blocks(const CallSite& at, Kind kind) {
  const Term& weight = at[1];
  const int64_t input_dim = kind == Kind::FullyConnected ? -1 : 1;
  const int64_t weight_dim = kind == Kind::TransposedConvolution ? 0 : 1;
  const int64_t channels = weight.size(weight_dim).integer();
  const int64_t taps = product_of(sizes_from(weight, 1)).integer() / weight.size(1).integer();
  const int64_t widest = std::max<int64_t>(kMostHalfTerms / taps, 1);
  const int64_t blocks = (channels + widest - 1) / widest;
  if (blocks == 1) return {};
  Term sum;
  List arguments = at.arguments();
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = channels * block / blocks;
    const int64_t end = channels * (block + 1) / blocks;
    arguments[0] = at[0].slice(input_dim, first, end);
    arguments[1] = weight.slice(weight_dim, first, end);
    sum = scale_and_shift(at.emit(at.op.op->graph_name(), arguments), {}, sum);
    arguments[2] = Term();  // The bias counts once.
  }
  return sum;
}

Term with_short_sums(const CallSite& at) {
  if (!at.op.op->traits.is_product() || at.result_type().dtype != DType::Float16) return {};
  if (kind_for(at.op) == Kind::BatchMatrixMultiply) {
    return at[0].largest_size(-1) > kMostHalfTerms ? in_float32(at).to(DType::Float16) : Term();
  }
  if (at.function.constant(at[1].argument()) == nullptr) return {};
  const std::optional<SelectedNode> node = select_node(at.function, at.op).node;
  if (!node) return {};
  const Kind kind = node->layer.kind;
  const bool has_groups = kind != Kind::FullyConnected && node->layer.numbers[kGroups] > 1;
  return has_groups ? Term() : layer_in_blocks(at, kind);
}

}  // namespace

void shorten_float16_sums(ir::Function& function) {
  bool has_changed = false;
  compiler::rewrite_calls(function, kept_operators(), [&](const CallSite& at) {
    Term result = with_short_sums(at);
    has_changed |= !result.is_none();
    return result;
  });
  if (has_changed) ir::fold_small_constants(function);
}

}  // namespace etlens::xnnpack
