#include <unordered_map>

#include <etlens/compiler/decompose/rewrite.h>
#include <etlens/compiler/decompose/rule_helpers.h>
#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>

namespace etlens::xnnpack {
namespace {

using compiler::CallSite;
using compiler::Term;
using namespace compiler::decompositions;

bool is_weight(const CallSite& at, const Term& x) { return at.function.is_weight(x.argument()); }

// The operand before it was expanded, unless that grew one of its last `fixed_dims` dimensions.
Term unexpanded(const CallSite& at, const Term& x, int64_t fixed_dims) {
  const ir::Op* expand = at.producer(x, "aten::expand_copy.out");
  if (expand == nullptr) return x;
  const Term source = at.term(expand->arguments[0]);
  const ir::Shape& from = at.type(source).sizes;
  const bool keeps_last =
      source.rank() >= fixed_dims &&
      std::equal(from.end() - fixed_dims, from.end(), at.type(x).sizes.end() - fixed_dims);
  return keeps_last ? with_rank(source, x.rank()) : x;
}

// a @ b + bias, which may be None.
Term canonical_product(const CallSite& at, const Term& a, const Term& b, const Term& bias) {
  if (b.rank() != 2 || !is_weight(at, b)) return scale_and_shift(a.op("matmul", {b}), {}, bias);
  const bool takes_bias = !bias.is_none() && is_weight(at, bias) &&
                          at.type(bias).sizes == ir::Shape{at.type(b).sizes[1]};
  const Term product = at.emit("linear", {a, b.transpose(0, 1), takes_bias ? bias : Term()});
  return scale_and_shift(product, {}, takes_bias ? Term() : bias);
}

Term from_addmm(const CallSite& at) {
  if (equals(at[3], 1) && equals(at[4], 1)) return canonical_product(at, at[1], at[2], at[0]);
  const Term product = canonical_product(at, at[1], at[2], {}) * at[4];
  return equals(at[3], 0) ? product : product + at[0] * at[3];
}

Term from_matmul(const CallSite& at) {
  const Term& a = at[0];
  const Term& b = at[1];
  if (b.rank() == 1) return a.op("matmul", {b.unsqueeze(1)}).op("squeeze.dim", {-1});
  if (a.rank() == 1) return a.unsqueeze(0).op("matmul", {b}).op("squeeze.dim", {-2});
  if (equals(a.size(-1), 1)) return a * b;
  return b.rank() == 2 && is_weight(at, b) ? canonical_product(at, a, b, {}) : Term();
}

// For an input that is not contiguous, PyTorch decomposes a linear layer into a bmm with an
// expanded weight, and an addition.
Term from_bmm(const CallSite& at) {
  if (!is_weight(at, at[1]) && at.producer(at[1], "aten::expand_copy.out") == nullptr) return {};
  const Tensor* folded = at.function.constant(at[1].argument());
  Term weight = unexpanded(at, at[1], 2);
  if (folded != nullptr && folded->strides[0] == 0) weight = weight.slice(0, 0, 1);
  if (!equals(weight.size(0), 1)) return {};
  const ir::Op* lifted = at.producer(weight, ir::kReshape);
  const bool was_matrix =
      lifted != nullptr && at.term(lifted->arguments[0]).rank() == 2 &&
      at.type(at.term(lifted->arguments[0])).sizes[1] == at.type(weight).sizes[2];
  weight = was_matrix ? at.term(lifted->arguments[0]) : weight.op("squeeze.dim", {0});
  return is_weight(at, weight) ? canonical_product(at, at[0], weight, {}) : Term();
}

Term with_bias(const CallSite& at) {
  const ir::Op* linear = at.producer(at[0], "aten::linear.out");
  if (linear == nullptr || !linear->arguments[2].is_none() || !equals(at[2], 1) ||
      at.function.only_user(linear->result()) == nullptr || !is_weight(at, at[1]) ||
      at.type(at[1]).sizes != ir::Shape{at.type(at[0]).sizes.back()}) {
    return {};
  }
  return at.emit("linear", {at.term(linear->arguments[0]), at.term(linear->arguments[1]), at[1]});
}

Term from_linear(const CallSite& at) {
  if (is_weight(at, at[1]) && is_weight(at, at[2])) return {};
  return canonical_product(at, at[0], at[1].transpose(0, 1), at[2]);
}

// Decomposition folds the leading dimensions of a product into one, and a reshape restores them.
// With that reshape on the operands instead, it cancels the one that they came by.
Term with_restored_rank(const CallSite& at) {
  const ir::Op* product = at.function.producer(at[0].argument());
  if (product == nullptr || at.function.only_user(product->result()) == nullptr) return {};
  const bool is_linear = product->is("aten::linear.out");
  const int64_t own_dims = is_linear ? 1 : 2;
  const ir::Shape& from = at.type(at[0]).sizes;
  const ir::Shape& to = at.result_type().sizes;
  if ((!is_linear && !product->is("aten::bmm.out")) || to.size() <= from.size() ||
      !std::equal(from.end() - own_dims, from.end(), to.end() - own_dims)) {
    return {};
  }
  List batch = at[1].items();
  batch.resize(batch.size() - own_dims);
  const auto operand = [&](size_t index) { return at.term(product->arguments[index]); };
  const Term left = reshape_before(operand(0), -own_dims, batch);
  if (is_linear) return at.emit("linear", {left, operand(1), operand(2)});
  return left.op("matmul", {reshape_before(operand(1), -own_dims, batch)});
}

// Computes on what was expanded, and expands the result. Most often the next call does so too, or
// the result is large enough already.
Term with_late_expand(const CallSite& at) {
  const bool is_product = at.op.is("aten::matmul.out");
  const bool is_any = at.op.is("aten::any.out") && at[0].rank() > 0 && at[2].flag() &&
                      at[0].wrap(at[1].integer()) == at[0].rank() - 1;
  const int64_t fixed_dims = is_product ? 2 : is_any ? 1 : 0;
  const Traits& traits = at.op.op->traits;
  if (fixed_dims == 0 && !traits.is_elementwise() && !traits.is(Family::Cast)) return {};
  List arguments = at.arguments();
  bool has_changed = false;
  for (Term& argument : arguments) {
    if (!argument.is_tensor()) continue;
    const ir::Id before = id_of(argument);
    argument = unexpanded(at, argument, fixed_dims);
    has_changed |= id_of(argument) != before;
  }
  if (!has_changed || !at.op.is_pure()) return {};
  List batch;
  for (const Term& argument : at.arguments()) {
    if (!argument.is_tensor()) continue;
    batch = broadcast_sizes(batch, sizes_before(argument, argument.rank() - fixed_dims));
  }
  const Term result = is_product
                          ? arguments[0].op("matmul", {arguments[1]})
                          : at.emit(at.op.op->graph_name(), arguments, {at.result_type().dtype});
  return result.expand(joined(batch, sizes_from(result, result.rank() - fixed_dims)));
}

Term canonical_call(const CallSite& at) {
  if (at.op.is(ir::kReshape)) return with_restored_rank(at);
  if (at.op.is("aten::add.out")) return with_bias(at);
  if (!at.op.op->traits.is(Family::Product) || !is_floating(at.result_type().dtype)) return {};
  if (at.op.is("aten::linear.out")) return from_linear(at);
  if (at.op.is("aten::addmm.out")) return from_addmm(at);
  if (at.op.is("aten::bmm.out")) return from_bmm(at);
  if (at.op.is("aten::mm.out")) return canonical_product(at, at[0], at[1], {});
  return at.op.is("aten::matmul.out") ? from_matmul(at) : Term();
}

// A composite has no kernel to fold it with.
Term decomposed_if_constant(const CallSite& at) {
  const bool is_constant =
      at.op.op->kernel == nullptr && !at.op.op->traits.is(Family::Dequantize) &&
      std::ranges::all_of(at.arguments(), [&](const Term& x) { return is_weight(at, x); });
  return is_constant ? at.decomposed() : Term();
}

// XNNPACK packs a filter anew for each node, and an unrolled recurrence has one for each step. As
// an operand of a matrix product, the weight is in memory once.
void unpack_repeated_weights(ir::Function& function) {
  constexpr size_t kMostCopies = 32;
  constexpr size_t kMostPackedBytes = 16 << 20;
  const auto weight_of = [&](const ir::Op& op) {
    return op.is("aten::linear.out") ? function.constant(op.arguments[1]) : nullptr;
  };
  std::unordered_map<const std::byte*, size_t> uses;
  ir::walk(function.body(), [&](const ir::Op& op) {
    if (const Tensor* weight = weight_of(op)) ++uses[weight->data];
  });
  compiler::rewrite_calls(function, kept_operators(), [&](const CallSite& at) {
    const Tensor* weight = weight_of(at.op);
    const size_t copies = weight != nullptr ? uses[weight->data] : 0;
    if (copies <= kMostCopies || copies * weight->nbytes() <= kMostPackedBytes) return Term();
    return scale_and_shift(at[0].op("matmul", {at[1].transpose(0, 1)}), {}, at[2]);
  });
}

// A convolution that cuts an image into patches reads only a few channels at a time, and takes
// three times as long as a linear layer on the patches.
Term linear_layer_on_patches(const CallSite& at) {
  constexpr int64_t kMostChannels = 4;
  if (!at.op.is("aten::convolution.out") || !is_node_float(at.result_type().dtype)) return {};
  const Tensor* filter = at.function.constant(at[1].argument());
  if (filter == nullptr || filter->rank() != 4 || filter->sizes[1] > kMostChannels ||
      at[6].flag() || !equals(at[8], 1) || at.result_type().dynamic_size_count() > 1) {
    return {};
  }
  const Dims& n = filter->sizes;
  const auto is_everywhere = [&](size_t setting, int64_t number) {
    return std::ranges::all_of(at[setting].integers(), [&](int64_t x) { return x == number; });
  };
  if (Term(per_dimension(at[3], 2)).integers() != std::vector{n[2], n[3]} || n[2] * n[3] == 1 ||
      !is_everywhere(4, 0) || !is_everywhere(5, 1)) {
    return {};
  }
  const Term batch = at[0].size(0);
  const int64_t rows = at[0].size(2).integer() / n[2];
  const int64_t columns = at[0].size(3).integer() / n[3];
  const Term patches = at[0]
                           .slice(2, 0, rows * n[2])
                           .slice(3, 0, columns * n[3])
                           .reshape({batch, n[1], rows, n[2], columns, n[3]})
                           .permute({0, 2, 4, 1, 3, 5})
                           .reshape({batch, rows, columns, n[1] * n[2] * n[3]});
  return at.emit("linear", {patches, at[1].reshape({n[0], -1}), at[2]}).permute({0, 3, 1, 2});
}

}  // namespace

void canonicalize_products(ir::Function& function) {
  compiler::rewrite_calls(function, portable_target(), decomposed_if_constant);
  ir::fold_small_constants(function);
  compiler::rewrite_calls(function, kept_operators(), canonical_call);
  ir::simplify(function);
  compiler::rewrite_calls(function, kept_operators(), with_late_expand);
  ir::fold_small_constants(function);
  unpack_repeated_weights(function);
}

void patches_as_rows(ir::Function& function) {
  compiler::rewrite_calls(function, kept_operators(), linear_layer_on_patches);
}

}  // namespace etlens::xnnpack
