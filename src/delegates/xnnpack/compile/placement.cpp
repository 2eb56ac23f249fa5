// Which calls go to XNNPACK.
#include <unordered_map>

#include <etlens/compiler/decompose/rewrite.h>
#include <etlens/delegates/xnnpack/compile/filters.h>
#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/ops/views.h>
#include <etlens/passes/exactness.h>
#include <etlens/passes/partition.h>
#include <etlens/targets/portable/portable.h>

namespace etlens::xnnpack {
namespace {

using ir::Side;

constexpr size_t kMostCallArguments = 4096;

// A call is cheap if a portable kernel would take about as long over it as entering XNNPACK does,
// or a hundredth of the time of the method's products.
constexpr double kFewElements = 4096;
constexpr double kFlopsPerCheapElement = 1e4;

double flops_of_products(const ir::Function& function) {
  double flops = 0;
  ir::walk(function.body(), [&](const ir::Op& op) {
    if (op.op == nullptr || !op.op->traits.is_product()) return;
    std::vector<Dims> operands;
    op.for_each_operand([&](ir::Id id) { operands.push_back(function.type(id).bounds); });
    flops += op.op->traits.count_flops(operands, function.type(op.result()).bounds);
  });
  return flops;
}

class Placer {
 public:
  Placer(const ir::Function& function, Release oldest)
      : function_(function),
        oldest_(oldest),
        exact_(calls_that_must_be_exact(function)),
        on_subnormals_(calls_on_subnormals(function, DType::Float32)),
        product_flops_(flops_of_products(function)) {
    ir::walk(function.body(), [&](const ir::Op& op) { place(op); });
  }

  Side side_of(const ir::Op& op) const { return sides_.at(&op); }

  // For a call that is not delegated.
  std::string reason_for(const ir::Op& op) const {
    const Selection selection = select(op);
    if (!selection.node) return selection.obstacle;
    const Release since = facts_of(selection.node->layer.kind).since;
    if (since > kOldestRelease)
      return format("its node needs ExecuTorch {}, and would save little", to_string(since));
    return "it is too little work for a delegate call of its own";
  }

 private:
  Selection select(const ir::Op& op) const {
    Selection selection = select_node(function_, op);
    if (!selection.node) return selection;
    if (on_subnormals_.contains(&op)) return {{}, "XNNPACK would take a tiny constant for zero"};
    if (exact_.contains(&op)) return {{}, "an index or a condition depends on its exact result"};
    const Release since = facts_of(selection.node->layer.kind).since;
    if (since > oldest_) return {{}, format("its node needs ExecuTorch {}", to_string(since))};
    return selection;
  }

  bool is_cheap(const ir::Op& op) const {
    if (product_flops_ == 0 || op.op->traits.is_product()) return false;
    const int64_t elements = std::max(element_count(function_.type(op.result()).bounds),
                                      element_count(function_.type(first_operand(op)).bounds));
    return static_cast<double>(elements) <=
           std::max(kFewElements, product_flops_ / kFlopsPerCheapElement);
  }

  static ir::Id first_operand(const ir::Op& op) {
    const auto* items = op.arguments[0].get_if<ir::Argument::List>();
    return items != nullptr ? *items->front().get_if<ir::Id>() : op.operand(0);
  }

  void place(const ir::Op& op) {
    if (sides_.contains(&op)) return;
    const std::optional<SelectedNode> node = select(op).node;
    Side& side = sides_[&op] = Side::Portable;
    if (!node) return;
    for (const ir::Op* call : node->before) sides_[call] = Side::WithUsers;
    if (node->precision == Precision::Static) {
      side = Side::WithUsers;
      for (const ir::Op* call : node->after) sides_[call] = Side::WithUsers;
      sides_[node->after.back()] = Side::Delegate;
    } else if (op.is(ir::kReshape)) {
      side = Side::WithOperands;
    } else if (!is_cheap(op)) {
      side = Side::Delegate;
    } else {
      side = facts_of(node->layer.kind).since > kOldestRelease ? Side::LastResort : Side::Either;
    }
  }

  const ir::Function& function_;
  Release oldest_;
  std::unordered_set<const ir::Op*> exact_;
  std::unordered_set<const ir::Op*> on_subnormals_;
  double product_flops_;
  std::unordered_map<const ir::Op*, Side> sides_;
};

// The stock runtime's portable kernels lack what was kept whole for XNNPACK.
void decompose_kept(ir::Function& function, const std::function<bool(const ir::Op&)>& is_portable) {
  bool has_changed = false;
  compiler::rewrite_calls(function, portable_target(), [&](const compiler::CallSite& at) {
    const bool is_left = kept_operators().keeps(at.op.op->name) && is_portable(at.op);
    has_changed |= is_left;
    return is_left ? at.decomposed() : compiler::Term();
  });
  if (has_changed) ir::fold_small_constants(function);
  function.erase_removed();
}

// A filter that was computed here would otherwise be in memory twice while the program is written.
void arrange_filter(ir::Function& function, const ir::Op& op) {
  const Tensor* filter =
      op.is("aten::convolution.out") ? function.constant(op.arguments[1]) : nullptr;
  if (filter == nullptr || !op.is_delegated()) return;
  const Dims order =
      filter_order(select_node(function, op).node.value().layer.kind, filter->rank());
  Dims back = order;
  for (size_t dim = 0; dim < order.size(); ++dim) back[order[dim]] = static_cast<int64_t>(dim);
  function[op.operand(1)].constant = permuted(dense(function, permuted(*filter, order)), back);
}

// Views and arithmetic on sizes take no time, and need no reason unless they cut a call.
bool needs_reason(const ir::Function& function, const ir::Op& op) {
  if (op.op == nullptr || op.is_delegated()) return false;
  if (op.results.empty() || !function.type(op.result()).is_tensor()) return false;
  if (!op.is(ir::kReshape)) return true;
  const ir::Op* source = function.producer(op.arguments[0]);
  return source != nullptr && source->is_delegated() && !select_node(function, op).node;
}

}  // namespace

void partition(ir::Function& function, Release oldest) {
  ir::infer_quantization(function);
  separate_fused_calls(function);
  function.erase_removed();
  const Placer first(function, oldest);
  decompose_kept(function, [&](const ir::Op& op) { return first.side_of(op) == Side::Portable; });
  ir::choose_fast_forms(function);
  function.erase_removed();

  const Placer placer(function, oldest);
  ir::partition(
      function, [&](const ir::Op& op) { return placer.side_of(op); }, kMostCallArguments);
  decompose_kept(function, [](const ir::Op& op) { return !op.is_delegated(); });
  ir::walk(function.body(), [&](ir::Op& op) {
    arrange_filter(function, op);
    if (!needs_reason(function, op)) return;
    check_invariant(op.op->kernel != nullptr, "{} is neither delegated nor decomposed",
                    op.op->name);
    Origin origin = op.origin ? *op.origin : Origin();
    origin.undelegated_reason = placer.reason_for(op);
    op.origin = std::make_shared<const Origin>(std::move(origin));
  });
}

}  // namespace etlens::xnnpack
