// What `compare` must know of an operator to judge its result.
#pragma once

#include <span>

#include <etlens/graph/graph.h>
#include <etlens/ops/operator_table.h>

namespace etlens::comparing {

Rounding arithmetic_of(const Node& node);

/// A matrix product or a convolution.
bool is_product(const Node& node);

/// How many terms an accumulating operator adds up for each element of `result`.
int64_t reduction_length(const Node& node, std::span<const Value> operands, const Tensor& result);

/// Its result is random, uninitialized or in any order, so that no two runs need agree.
bool is_unrepeatable(const Node& node);

/// It only picks or rearranges elements of its operands, and so may leave some out.
bool is_selection(const Node& node);

/// It takes each element from one operand or another, as a condition says.
bool is_choice(const Node& node);

/// It converts its operand to another dtype or layout.
bool is_cast(const Node& node);

/// It is how models get rid of a NaN or an infinity: `where`, `isnan`, `clamp` and the like.
bool is_guard(const Node& node);

/// It tells which of two numbers is the greater, or the sign of one.
bool is_ordering(const Node& node);

/// To it, minus infinity means "masked".
bool takes_masks(const Node& node);

bool is_quantize(const Node& node);
bool is_dequantize(const Node& node);
bool quantizes(const Graph& graph);

/// Whether two results of topk, argmax or the like differ only in which of equal elements of
/// `source` they point at.
bool pick_equal_elements(const Node& node, const Tensor& source, const Tensor& a, const Tensor& b);

/// An argument that is a literal number.
std::optional<double> number_argument(const Node& node, std::string_view name);

}  // namespace etlens::comparing
