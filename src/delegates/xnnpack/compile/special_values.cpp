// Some of XNNPACK's kernels are written for finite numbers: exp(NaN) is 0, log(inf) is 88,
// sqrt(inf) and rsqrt(0) are NaN, and on x86 a maximum may drop a NaN. Its clamp, which keeps NaNs,
// helps to put that right.
#include <etlens/delegates/xnnpack/compile/legalize.h>
#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>

namespace etlens::xnnpack {
namespace {

using namespace compiler::decompositions;

constexpr double kLargestFloat16 = 65504;

// NaN where x is, and otherwise zero.
Term nans_of(const Term& x) {
  const Term finite = x.op("clamp", {-1, 1});
  return finite - finite;
}

// NaN or plus infinity where x is, and otherwise zero.
Term excess_of(const Term& x) {
  const double largest =
      x.dtype() == DType::Float16 ? kLargestFloat16 : std::numeric_limits<float>::max();
  return x.op("clamp", {largest}) - largest;
}

// As the mean square of a norm is, to which an epsilon was added.
bool has_positive_addend(const CallSite& at, const Term& x) {
  const ir::Op* add = at.producer(x, "aten::add.out");
  return add != nullptr && at.function.known_number(add->arguments[1]) > 0;
}

Term careful_extreme(const CallSite& at, bool is_maximum) {
  for (const size_t side : {0, 1}) {
    const double bound = at.function.known_number(at[side].argument()).value_or(NAN);
    if (std::isnan(bound)) continue;
    return at[1 - side].op("clamp", is_maximum ? List{bound} : List{Term(), bound});
  }
  return at.emit(at.op.op->graph_name(), at.arguments()) + nans_of(at[0]) + nans_of(at[1]);
}

Term careful_call(const CallSite& at) {
  const Term& x = at[0];
  // Where the CPU has float16 arithmetic, these lose large arguments.
  if (at.op.is("aten::sin.out") || at.op.is("aten::cos.out")) {
    return x.dtype() == DType::Float16 ? widened(x).op(at.op.op->graph_name()).to(x.dtype())
                                       : Term();
  }
  if (at.op.is("aten::exp.out")) return x.op("exp") + nans_of(x);
  if (at.op.is("aten::log.out")) {
    const Term wide = widened(x);
    return (wide.op("log") + excess_of(wide)).to(x.dtype());
  }
  if (at.op.is("aten::sqrt.out")) return careful_root(x);
  if (at.op.is("aten::rsqrt.out")) return has_positive_addend(at, x) ? Term() : 1 / careful_root(x);
  if (at.op.is("aten::maximum.out")) return careful_extreme(at, true);
  return at.op.is("aten::minimum.out") ? careful_extreme(at, false) : Term();
}

}  // namespace

Term careful_root(const Term& x) {
  const double largest = x.dtype() == DType::Float16 ? kLargestFloat16 : 0x1p126;
  return x.op("clamp", {Term(), largest}).op("sqrt") + excess_of(x);
}

void keep_special_values(ir::Function& function) {
  const std::unordered_set<const ir::Op*> exact = calls_that_must_be_exact(function);
  std::unordered_set<const ir::Op*> own;  // And not those that the rewrite adds.
  ir::walk(function.body(), [&](const ir::Op& op) {
    if (!exact.contains(&op) && select_node(function, op).node) own.insert(&op);
  });
  compiler::rewrite_calls(function, kept_operators(), [&](const CallSite& at) {
    return own.contains(&at.op) ? careful_call(at) : Term();
  });
}

}  // namespace etlens::xnnpack
