// Holds `stock_fault` to ExecuTorch's own kernels, on every recorded call in every dtype.
#include <cmath>
#include <sys/wait.h>
#include <unistd.h>

#include <executorch/runtime/platform/runtime.h>

#include <etlens/ops/elements.h>
#include <etlens/ops/stock_runtime.h>

#include "integrations/stock_call.h"
#include "ops/cases.h"

namespace etlens {
namespace {

enum Outcome { kRight, kRejected, kWrong };

template <class Visit>
void for_each_tensor(std::vector<Operand>& operands, Visit visit) {
  for (Operand& operand : operands) {
    if (auto* tensor = std::get_if<Tensor>(&operand)) visit(*tensor);
    if (auto* list = std::get_if<std::vector<std::optional<Tensor>>>(&operand)) {
      for (std::optional<Tensor>& item : *list) {
        if (item) visit(*item);
      }
    }
  }
}

// The call with `dtype` in place of its float32. Nothing if it has none.
std::optional<Case> retyped(Case call, DType dtype) {
  bool has_changed = false;
  const auto convert = [&](Tensor& tensor) {
    if (tensor.dtype != DType::Float32) return;
    const Tensor converted = Tensor::zeros(dtype, tensor.sizes);
    copy_elements(converted, aligned(tensor));
    tensor = converted;
    has_changed = true;
  };
  for_each_tensor(call.operands, convert);
  if (call.give_dtypes) convert(std::get<Tensor>(call.results[0]));
  return has_changed ? std::optional(call) : std::nullopt;
}

bool are_close(const Value& found, const Value& expected) {
  if (describe(found) != describe(expected)) return false;
  const auto* tensor = std::get_if<Tensor>(&expected);
  if (tensor == nullptr || !is_inexact(tensor->dtype)) return same_bits(found, expected);
  if (is_complex(tensor->dtype))
    return are_close(as_reals(std::get<Tensor>(found)), as_reals(*tensor));
  const double tolerance = tensor->dtype == DType::BFloat16  ? 1.6e-2
                           : tensor->dtype == DType::Float16 ? 2e-3
                                                             : 1e-4;
  return std::ranges::equal(
      std::get<Tensor>(found).to_doubles(), tensor->to_doubles(), [&](double a, double b) {
        return a == b || (std::isnan(a) && std::isnan(b)) ||
               (std::isfinite(b) && std::abs(a - b) <= tolerance * (1 + std::abs(b)));
      });
}

Outcome outcome_on_stock(const Operator& op, const Case& call, const std::vector<Value>& expected) {
  executorch::runtime::runtime_init();
  const auto found = call_on_stock(op, call.operands, expected);
  if (!found) return kRejected;
  const bool is_right =
      !call.compare_values || std::equal(found->begin(), found->end(), expected.begin(), are_close);
  return is_right ? kRight : kWrong;
}

// In a process of its own, since a kernel may reject a call by aborting.
bool is_rejected_on_stock(const Operator& op, const Case& call,
                          const std::vector<Value>& expected) {
  const pid_t child = fork();
  if (child == 0) {
    close(STDERR_FILENO);
    _exit(outcome_on_stock(op, call, expected));
  }
  int status = 0;
  waitpid(child, &status, 0);
  return !WIFEXITED(status) || WEXITSTATUS(status) == kRejected;
}

// Stock strays from PyTorch on these only for NaN or infinity, for a result that overflows or is
// a tie, or for a shift by more bits than there are. Types and literals cannot tell those.
bool differs_on_rare_values(std::string_view name) {
  static const std::vector<std::string_view> kNames = split(
      "aten::_to_copy.out aten::arange.start_out aten::avg_pool2d.out aten::bucketize.Tensor_out "
      "aten::max_pool2d_with_indices.out aten::pow.Tensor_Scalar_out "
      "aten::remainder.Tensor_out aten::bitwise_left_shift.Tensor_out "
      "aten::bitwise_left_shift.Tensor_Scalar_out aten::bitwise_right_shift.Tensor_out "
      "quantized_decomposed::quantize_per_tensor.out",
      ' ');
  return std::ranges::count(kNames, name) > 0;
}

void check_against_stock(const Operator& op, const Case& call) {
  std::vector<Value> expected;
  try {
    expected = evaluate(op, call.operands, {call.requests()});
  } catch (const Error&) {
    return;  // The operator has no meaning for this dtype.
  }
  std::vector<Tensor> results;
  for (const Value& value : expected) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) results.push_back(*tensor);
  }
  const std::optional<StockFault> known = stock_fault(op, call.operands, results);
  const std::string text =
      format("{}({}) -> {}", op.name, describe_operands(call.operands),
             join(expected, ", ", [](const Value& value) { return describe(value); }));
  if (known && known->kind == StockFault::Kind::Rejected) {
    // A kernel may return before its checks when there is nothing to compute.
    const bool is_empty = !results.empty() && results[0].numel() == 0;
    EXPECT_TRUE(is_empty || is_rejected_on_stock(op, call, expected))
        << text << ": " << known->cause;
    return;
  }
  const bool may_differ = differs_on_rare_values(op.name);
  if (!known) {
    const Outcome outcome = outcome_on_stock(op, call, expected);
    EXPECT_TRUE(outcome == kRight || (outcome == kWrong && may_differ)) << text;
  }
  if (op.stock != nullptr && !may_differ) {
    const Evaluation as_stock{.results = call.requests(), .arithmetic = Arithmetic::Stock};
    EXPECT_NE(outcome_on_stock(op, call, evaluate(op, call.operands, as_stock)), kWrong) << text;
  }
}

TEST_P(EachOperator, IsRightOnStockUnlessAFaultIsKnown) {
  using enum DType;
  // Operators that change a tensor's layout or device need more than contiguous operands.
  const bool is_quantized = op().name.starts_with("quantized_decomposed::");
  const bool is_called = is_quantized || op().name.starts_with("aten::");
  for (const Case& call : recorded().cases) {
    if (call.refusal || !is_called || op().is_random || !is_in_stock_runtime(op().name)) continue;
    check_against_stock(op(), call);
    for (const DType dtype : {Bool, UInt8, Int32, Int64, Float16, BFloat16, Float64}) {
      if (is_quantized && !is_floating(dtype)) continue;
      if (const auto variant = retyped(call, dtype)) check_against_stock(op(), *variant);
    }
  }
}

}  // namespace
}  // namespace etlens
