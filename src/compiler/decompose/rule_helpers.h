// The steps that decomposition rules share.
#pragma once

#include <etlens/compiler/decompose/rules.h>
#include <etlens/core/error.h>
#include <etlens/ops/promotion.h>

namespace etlens::compiler::decompositions {

using List = Term::List;
using Axes = std::vector<int64_t>;

// Makers of rules.

/// The rule `decompose(at, rest...)`, as C++23's std::bind_back would give it.
template <class Function, class... Rest>
Rule::Decompose bind_back(Function decompose, Rest... rest) {
  return [=](const Site& at) -> Term { return decompose(at, rest...); };
}

/// The rule that passes its arguments, and then `extra`, to another operator.
Rule::Decompose same_as(std::string_view op, const List& extra = {});

/// The rule that passes its arguments to `Site::emit`.
Rule::Decompose emitted_as(std::string_view op);

// Literals and dtypes.

/// Whether it is a literal of that value.
bool equals(const Term& term, double number);

/// A layer's setting, such as a stride, which may be given once for all `count` dimensions.
List per_dimension(const Term& setting, int64_t count);

/// `torch.result_type` of tensors and numbers. Nones do not count.
DType common_dtype(const List& operands);

/// A tensor or a number, as a tensor of `dtype`.
Term as_tensor(const Site& at, const Term& operand, DType dtype);

/// Converts `x` unless `dtype` is None.
Term in_dtype(const Term& x, const Term& dtype);

/// As `in_dtype`, but integers add up in 64 bits unless a dtype is asked for.
Term as_summand(const Term& x, const Term& dtype);

inline Term as_floating(const Term& x) { return x.to(floating_dtype(x.dtype())); }

/// In float32, unless it is in float64.
inline Term widened(const Term& x) {
  return x.dtype() == DType::Float64 ? x : x.to(DType::Float32);
}

// Dimensions and sizes.

/// 0, 1, ... up to `count`.
Axes first_axes(int64_t count);
Term last_dims(const Term& x, int64_t count);
Term dims_except(const Term& x, int64_t dim);
int64_t dims_after(const Term& x, int64_t dim);  // How many there are.

/// The sizes before `dim`, and those from it on.
List sizes_before(const Term& x, int64_t dim);
List sizes_from(const Term& x, int64_t dim);

List broadcast_sizes(const List& a, const List& b);
List with_size(const Term& x, int64_t dim, const Term& size);

// Reshaping.

/// `x` with the dimensions before `dim`, or those from it on, reshaped to `sizes`.
Term reshape_before(const Term& x, int64_t dim, const List& sizes);
Term reshape_from(const Term& x, int64_t dim, const List& sizes);

/// `x` with one dimension reshaped to `sizes`.
Term unflatten(const Term& x, int64_t dim, const List& sizes);
inline Term flattened(const Term& x) { return x.reshape({x.numel()}); }

/// With sizes of 1 in front, if it has fewer dimensions.
Term with_rank(const Term& x, int64_t rank);

/// A vector with one number for each channel, shaped so that it broadcasts over `x`.
Term per_channel(const Term& vector, const Term& x);

// Computing.

/// 0, 1, ... up to `count`, along the dimension that has `trailing` others after it.
Term positions(const Site& at, const Term& count, int64_t trailing);

/// Either of `weight` and `bias` may be None.
Term scale_and_shift(const Term& x, const Term& weight, const Term& bias);

/// Takes the elements at `positions`, whose dimensions replace `dim`.
Term pick(const Term& x, int64_t dim, const Term& positions);

/// As `pick`, but that dimension may be empty, which the stock index_select rejects.
Term pick_any(const Term& x, int64_t dim, const Term& positions);

/// Adds zeros to one dimension, or crops it where an amount is negative.
Term pad_dimension(const Term& x, int64_t dim, const Term& before, const Term& after);

/// Replaces `carried` with `step(k, carried)` for each k from 0 up to `count`, which is a number
/// or a tensor of no dimensions. k is such a tensor. Only a few steps are unrolled.
List repeated(const Site& at, const Term& count, List carried,
              const std::function<List(const Term& k, const List& carried)>& step);

inline Term concatenate(const Site& at, const List& tensors, int64_t dim) {
  return at.call("cat", {Term(tensors), dim});
}
inline Term choose(const Term& condition, const Term& yes, const Term& no) {
  return condition.op("where.self", {yes, no});
}
inline Term sum_over(const Term& x, const Term& dims, const Term& keep = false) {
  return x.op("sum.dim_IntList", {dims, keep});
}

}  // namespace etlens::compiler::decompositions
