// Some of XNNPACK's kernels are written for finite numbers: exp(NaN) is 0, log(inf) is 88,
// sqrt(inf) and rsqrt(0) are NaN, and on x86 a maximum may drop a NaN and -(0) is +0. Its float32
// clamp, which keeps NaNs, helps to put that right.
#include <etlens/delegates/xnnpack/compile/legalize.h>
#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>
#include <etlens/passes/exactness.h>

namespace etlens::xnnpack {
namespace {

using namespace compiler::decompositions;

// NaN where x is, and otherwise zero.
Term nans_of(const Term& x) { return x.op("clamp", {-1, 1}) * 0; }

// NaN or plus infinity where x is, and otherwise zero.
Term excess_of(const Term& x) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return x.op("clamp", {kLargest}) - kLargest;
}

// As the mean square of a norm has, to which an epsilon was added.
bool has_positive_addend(const CallSite& at, const Term& x) {
  const ir::Op* add = at.producer(x, "aten::add.out");
  return add != nullptr && at.function.known_number(add->arguments[1]) > 0;
}

Term careful_extreme(const CallSite& at, bool is_maximum) {
  const List both = {widened(at[0]), widened(at[1])};
  for (const size_t side : {0, 1}) {
    const double bound = at.function.known_number(at[side].argument()).value_or(NAN);
    if (std::isnan(bound)) continue;
    return both[1 - side].op("clamp", is_maximum ? List{bound} : List{Term(), bound});
  }
  return at.emit(at.op.op->graph_name(), both) + nans_of(both[0]) + nans_of(both[1]);
}

// In float32, or None.
Term careful_call(const CallSite& at) {
  const ir::Op& op = at.op;
  if (op.is("aten::maximum.out")) return careful_extreme(at, true);
  if (op.is("aten::minimum.out")) return careful_extreme(at, false);
  if (!op.op->traits.is_elementwise() || op.arguments.size() != 1) return {};
  const Term x = widened(at[0]);
  if (op.is("aten::exp.out")) return x.op("exp") + nans_of(x);
  if (op.is("aten::log.out")) return x.op("log") + excess_of(x);
  if (op.is("aten::neg.out")) return x * -1;
  if (op.is("aten::sqrt.out")) return careful_root(x);
  if (op.is("aten::rsqrt.out"))
    return has_positive_addend(at, at[0]) ? Term() : 1 / careful_root(x);
  // Where the CPU has float16 arithmetic, these two go wrong on large arguments.
  const bool is_periodic = op.is("aten::sin.out") || op.is("aten::cos.out");
  return is_periodic && at[0].dtype() != x.dtype() ? x.op(op.op->graph_name()) : Term();
}

}  // namespace

Term careful_root(const Term& x) {
  return x.op("clamp", {Term(), 0x1p126}).op("sqrt") + excess_of(x);
}

void keep_special_values(ir::Function& function) {
  const std::unordered_set<const ir::Op*> exact = calls_that_must_be_exact(function);
  std::unordered_set<const ir::Op*> own;  // And not those that the rewrite adds.
  ir::walk(function.body(), [&](const ir::Op& op) {
    if (!exact.contains(&op) && select_node(function, op).node) own.insert(&op);
  });
  compiler::rewrite_calls(function, kept_operators(), [&](const CallSite& at) {
    const Term result = own.contains(&at.op) ? careful_call(at) : Term();
    return result.is_none() ? Term() : result.to(at.result_type().dtype);
  });
}

}  // namespace etlens::xnnpack
