// Calls one operator outside any program.
#pragma once

#include <optional>
#include <vector>

#include <etlens/ops/operator.h>

namespace etlens {

using Operand = std::variant<None, bool, int64_t, double, std::string, Tensor, std::vector<int64_t>,
                             std::vector<double>, std::vector<std::optional<Tensor>>>;

struct ResultRequest {
  std::optional<DType> dtype;  // Needed where only an `out` argument says it, as for `full`.
  Dims dim_order;              // Contiguous, when empty.
};

struct Evaluation {
  /// One per result. It may be left empty, unless the results are a list.
  std::vector<ResultRequest> results;
  Kernels kernels = Kernels::Plain;
  Workspace* workspace = nullptr;  // Null for one thread.
  Arithmetic arithmetic = Arithmetic::PyTorch;
};

/// `operands` has one entry for each parameter. They are never changed: what an operator updates in
/// place is copied first, and returned after its results unless it is one of them.
std::vector<Value> evaluate(const Operator& op, const std::vector<Operand>& operands,
                            const Evaluation& how = {});

/// The results' dtypes and shapes, as tensors without data. The operands need none either.
std::vector<Tensor> infer_results(const Operator& op, const std::vector<Operand>& operands,
                                  const std::vector<ResultRequest>& requests = {});

/// For an operator that has a view rule: the view that it would copy.
Tensor evaluate_view(const Operator& op, const std::vector<Operand>& operands);

/// A tensor that a kernel can take: `tensor` itself, or a copy if it lies unaligned in a file.
Tensor aligned(const Tensor& tensor);

}  // namespace etlens
