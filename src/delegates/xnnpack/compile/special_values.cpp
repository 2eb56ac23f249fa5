// Some of XNNPACK's kernels are written for finite numbers: exp(NaN) is 0, log(inf) is 88,
// sqrt(inf) and rsqrt(0) are NaN, and on x86 a maximum or a pooling may drop a NaN and -(0) is +0.
// Its float32 clamp, which keeps NaNs, helps to put that right.
#include <numbers>

#include <etlens/delegates/xnnpack/compile/legalize.h>
#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>
#include <etlens/passes/exactness.h>
#include <etlens/passes/layer_weights.h>
#include <etlens/passes/nans.h>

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

// Exactly 2 where x is so large that a kernel's steps could overflow, and otherwise 1.
Term headroom_for(const Term& x) { return (x - 0x1p100).op("clamp", {1, 2}); }

// Keeps `compare` from taking the step for the model's own call of that operator.
Term rescaled(const Term& step) {
  ir::mark_rescaled(*step.lowering()->function()[id_of(step)].producer);
  return step;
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

// The node overflows from 88.4 on, where float32 reaches to 88.7.
Term careful_exp(const Term& x) {
  const Term root = rescaled((x * 0.5).op("exp"));
  return root * root + nans_of(x);
}

// The bounds matter only for infinity and the zeros, whose sign the division keeps.
Term careful_inverse_root(const Term& x) {
  return careful_root(x).op("clamp", {0x1p-64, 0x1p64}) / x;
}

Term careful_log(const Term& x) {
  const Term room = headroom_for(x);
  return rescaled((x / room).op("log")) + (room - 1) * std::numbers::ln2 + excess_of(x);
}

// In float32, or None.
Term careful_call(const CallSite& at) {
  const ir::Op& op = at.op;
  if (op.is("aten::maximum.out")) return careful_extreme(at, true);
  if (op.is("aten::minimum.out")) return careful_extreme(at, false);
  if (op.arguments.size() != 1) return {};
  const Term x = widened(at[0]);
  if (op.is("aten::exp.out")) return careful_exp(x);
  if (op.is("aten::log.out")) return careful_log(x);
  if (op.is("aten::neg.out")) return x * -1;
  if (op.is("aten::sqrt.out")) return careful_root(x);
  if (op.is("aten::rsqrt.out"))
    return has_positive_addend(at, at[0]) ? Term() : careful_inverse_root(x);
  // Where the CPU has float16 arithmetic, these two go wrong on large arguments.
  const bool is_periodic = op.is("aten::sin.out") || op.is("aten::cos.out");
  return is_periodic && at[0].dtype() != x.dtype() ? x.op(op.op->graph_name()) : Term();
}

// The same pooling, of another tensor.
Term pooled(const CallSite& at, const Term& x) {
  List arguments = at.arguments();
  arguments[0] = x;
  return at.emit(at.op.op->graph_name(), arguments).items()[0];
}

// NaN for each window that holds one, and otherwise zero. No other window of numbers from zero up
// has an average of NaN, or of the minus infinity that x86 gives in its place.
Term nans_of_windows(const CallSite& at) {
  const bool is_signed = ir::may_be_negative(at.function, id_of(at[0]));
  const Term x = is_signed ? widened(at[0]).op("relu") : at[0];
  return at.emit("avg_pool2d", {x, at[1], at[2], at[3], at[5], false}).op("clamp", {Term(), 0}) * 0;
}

// No average is dilated. On x86, where the pooling would drop a NaN, `exp` first makes it zero.
Term nans_of_dilated_windows(const CallSite& at) {
  const Term marks = pooled(at, nans_of(widened(at[0])).op("exp") * -1);
  return -1 / marks * 0;
}

Term careful_max_pool(const CallSite& at) {
  const bool is_dilated = product_of(at[4].items()).integer() > 1;
  const Term nans = is_dilated ? nans_of_dilated_windows(at) : nans_of_windows(at);
  return pooled(at, at[0]) - nans.to(at[0].dtype());
}

// A depthwise convolution keeps NaNs at no cost. Its kernels have these counts of taps, and fill up
// any other with neighbors that would spread a NaN.
Term average_as_convolution(const CallSite& at, const Layer& pooling) {
  const Term& x = at[0];
  const auto pair = [&](WindowNumber first) {
    return List{pooling.numbers[first], pooling.numbers[first + 1]};
  };
  const int64_t taps = product_of(pair(kWindowSize)).integer();
  const bool is_padded = std::ranges::max(std::span(pooling.numbers).first(kWindowSize)) > 0;
  if (is_padded || (taps != 4 && taps != 9 && taps != 25) || x.rank() != 4 ||
      !x.size(1).known_integer())
    return {};
  const Term filter = at.full(joined({x.size(1), 1}, pair(kWindowSize)), 1 / Term(taps), x.dtype());
  return x.op("conv2d", {filter, Term(), pair(kStride), 0, 1, x.size(1)});
}

Term careful_average_pool(const CallSite& at, const Layer& pooling) {
  if (Term averages = average_as_convolution(at, pooling); !averages.is_none()) return averages;
  // Where x86 gives minus infinity for NaN, it does so for both signs.
  return (pooled(at, at[0]) - pooled(at, at[0] * -1)) * 0.5;
}

// Offers each call that may be delegated, but not those that `rewrite` adds.
void rewrite_once(ir::Function& function, const compiler::Rewrite& rewrite) {
  const std::unordered_set<const ir::Op*> exact = calls_that_must_be_exact(function);
  std::unordered_set<const ir::Op*> own;
  ir::walk(function.body(), [&](const ir::Op& op) {
    if (!exact.contains(&op)) own.insert(&op);
  });
  compiler::rewrite_calls(function, kept_operators(), [&](const CallSite& at) {
    return own.contains(&at.op) ? rewrite(at) : Term();
  });
}

// A processor with float16 arithmetic flushes its subnormals, of which 1e-5 is one.
void widen_around_subnormals(ir::Function& function) {
  const std::unordered_set<const ir::Op*> tiny = calls_on_subnormals(function, DType::Float16);
  rewrite_once(function, [&](const CallSite& at) {
    const bool computes = tiny.contains(&at.op) && !at.op.op->traits.only_moves_data();
    return computes ? in_float32(at).to(DType::Float16) : Term();
  });
}

}  // namespace

Term careful_root(const Term& x) {
  const Term room = headroom_for(x);
  const Term reduced = (x / (room * room)).op("clamp", {Term(), 0x1p126});
  return rescaled(reduced.op("sqrt")) * room + excess_of(x);
}

void keep_special_values(ir::Function& function) {
  widen_around_subnormals(function);
  // On x86 a float16 clamp drops NaNs, but so has any product before it.
  const std::unordered_set<ir::Id> after_products = values_after_products(function);
  rewrite_once(function, [&](const CallSite& at) -> Term {
    if (!at.op.op->traits.is_elementwise() || !select_node(function, at.op).node) return {};
    const DType dtype = at.result_type().dtype;
    const bool widens = kind_for(at.op) == Kind::Clamp && dtype == DType::Float16 &&
                        !after_products.contains(at.op.result());
    const Term result = widens ? in_float32(at) : careful_call(at);
    return result.is_none() ? Term() : result.to(dtype);
  });
}

void carry_nans_past_pools(ir::Function& function) {
  rewrite_once(function, [&](const CallSite& at) -> Term {
    const bool is_max = kind_for(at.op) == Kind::MaxPooling;
    if (!is_max && kind_for(at.op) != Kind::AveragePooling) return {};
    const std::optional<SelectedNode> node = select_node(function, at.op).node;
    if (!node || !ir::may_hold_nan(function, id_of(at[0]))) return {};
    return is_max ? careful_max_pool(at) : careful_average_pool(at, node->layer);
  });
}

}  // namespace etlens::xnnpack
