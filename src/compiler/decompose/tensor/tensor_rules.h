// The families of tensor rules, and the steps that they share.
#pragma once

#include <etlens/compiler/decompose/rules.h>
#include <etlens/core/error.h>
#include <etlens/ops/promotion.h>

namespace etlens::compiler::tensor_rules {

void add_view_rules(Rules& rules);
void add_piece_rules(Rules& rules);
void add_factory_rules(Rules& rules);
void add_indexing_rules(Rules& rules);
void add_arithmetic_rules(Rules& rules);
void add_function_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_running_rules(Rules& rules);
void add_product_rules(Rules& rules);

using List = Term::List;
using Axes = std::vector<int64_t>;

/// Whether it is a literal of that value.
bool equals(const Term& term, double number);

// Dtypes.

/// `torch.result_type` of tensors and numbers. Nones do not count.
DType common_dtype(const List& operands);

/// A tensor or a number, as a tensor of `dtype`.
Term as_tensor(const Site& at, const Term& operand, DType dtype);

inline Term as_floating(const Term& x) { return x.to(floating_dtype(x.dtype())); }

// Shapes.

/// 0, 1, ... up to `count`.
Axes first_axes(int64_t count);
List broadcast_sizes(const List& a, const List& b);
List with_size(const Term& x, int64_t dim, const Term& size);

/// With sizes of 1 in front, if it has fewer dimensions.
Term with_rank(const Term& x, int64_t rank);
inline Term flattened(const Term& x) { return x.reshape({x.numel()}); }

/// 0, 1, ... up to `count`, along the dimension that has `trailing` others after it.
Term positions(const Site& at, const Term& count, int64_t trailing);

inline Term concatenate(const Site& at, const List& tensors, int64_t dim) {
  return at.call("cat", {Term(tensors), dim});
}
inline Term choose(const Term& condition, const Term& yes, const Term& no) {
  return condition.op("where.self", {yes, no});
}
inline Term sum_over(const Term& x, const Term& dims, const Term& keep = false) {
  return x.op("sum.dim_IntList", {dims, keep});
}

}  // namespace etlens::compiler::tensor_rules
