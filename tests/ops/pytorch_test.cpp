// Each operator against what PyTorch declares and computes.
#include <cmath>
#include <set>

#include "ops/cases.h"

namespace etlens {
namespace {

double tolerance_for(DType dtype) {
  if (dtype == DType::Float64) return 1e-11;
  if (dtype == DType::Float32) return 1e-5;
  if (dtype == DType::Float16) return 2e-3;
  return dtype == DType::BFloat16 ? 1.6e-2 : 0;
}

// Empty if there is none.
std::string difference(const Value& actual, const Value& expected, const Case& call) {
  if (describe(actual) != describe(expected)) {
    return format("{} should be {}", describe(actual), describe(expected));
  }
  if (!call.compare_values || same_bits(actual, expected)) return "";
  const auto* tensor = std::get_if<Tensor>(&expected);
  if (tensor == nullptr) return "the numbers differ in their type or their last digits";
  if (is_complex(tensor->dtype)) {
    return difference(as_reals(std::get<Tensor>(actual)), as_reals(*tensor), call);
  }
  const double tolerance = tolerance_for(tensor->dtype);
  const std::vector<double> ours = std::get<Tensor>(actual).to_doubles();
  const std::vector<double> theirs = tensor->to_doubles();
  for (size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    const double allowed = tolerance * (1 + std::abs(theirs[i]));
    if (std::isfinite(theirs[i]) && std::abs(ours[i] - theirs[i]) <= allowed) continue;
    return format("element {} is {}, and should be {}", i, ours[i], theirs[i]);
  }
  return is_floating(tensor->dtype) || tolerance > 0 ? "" : "the elements differ in their low bits";
}

// Which of equal elements topk takes, and its order if unsorted, depend on the C++ library, in
// PyTorch too. The cases were recorded with libstdc++.
#if defined(__GLIBCXX__)
constexpr bool kTiesAsRecorded = true;
#else
constexpr bool kTiesAsRecorded = false;
#endif

std::string fault_in_any_top(const std::vector<Value>& results, const Case& call) {
  const auto& source = std::get<Tensor>(call.operands[0]);
  const auto& top = std::get<Tensor>(results[0]);
  if (describe(results[0]) != describe(call.results[0])) return "it has another shape";
  if (source.rank() == 0 || top.numel() == 0) return difference(top, call.results[0], call);
  const auto dim = (std::get<int64_t>(call.operands[2]) + source.rank()) % source.rank();
  const int64_t length = source.sizes[dim];
  const int64_t k = top.sizes[dim];
  const int64_t step = contiguous_strides(top.sizes)[dim];
  const std::vector<double> all = source.to_doubles();
  const std::vector<double> ours = top.to_doubles();
  const std::vector<double> places = std::get<Tensor>(results[1]).to_doubles();
  const std::vector<double> theirs = std::get<Tensor>(call.results[0]).to_doubles();
  const auto text = [](double x) { return std::isnan(x) ? "nan" : format("{}", x + 0.0); };
  for (int64_t lane = 0; lane < top.numel() / k; ++lane) {
    std::vector<std::string> found;
    std::vector<std::string> expected;
    std::set<int64_t> used;
    for (int64_t i = 0; i < k; ++i) {
      const int64_t at = (lane / step * k + i) * step + lane % step;
      const auto place = static_cast<int64_t>(places[at]);
      found.push_back(text(ours[at]));
      expected.push_back(text(theirs[at]));
      if (!used.insert(place).second ||
          text(all.at((lane / step * length + place) * step + lane % step)) != found.back()) {
        return format("the position at {} is wrong", at);
      }
    }
    const bool is_sorted = std::get<bool>(call.operands[4]);
    if (is_sorted ? found != expected : !std::ranges::is_permutation(found, expected)) {
      return format("it gives {}, and should give {}", join(found), join(expected));
    }
  }
  return "";
}

std::string fault_in(const Operator& op, const Case& call, const Evaluation& how) {
  std::vector<Value> results;
  try {
    results = evaluate(op, call.operands, how);
  } catch (const Error& error) {
    return call.refusal ? "" : error.what();
  }
  if (call.refusal) return "PyTorch refuses it: " + *call.refusal;
  if (results.size() != call.results.size()) {
    return format("it gives {} values, and should give {}", results.size(), call.results.size());
  }
  if (!kTiesAsRecorded && op.name == "aten::topk.values") return fault_in_any_top(results, call);
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string found = difference(results[i], call.results[i], call);
    if (!found.empty()) return format("result {}: {}", i, found);
  }
  return "";
}

enum class ResultOrder { RowMajor, ColumnMajor };

void check_cases(const Operator& op, Kernels kernels, ResultOrder order) {
  static Workspace workspace(2);
  const std::vector<Case>& cases = recorded_operators().at(op.name).cases;
  for (size_t number = 0; number < cases.size(); ++number) {
    const Case& call = cases[number];
    Evaluation how{call.requests(), kernels, &workspace};
    for (size_t i = 0; order == ResultOrder::ColumnMajor && i < call.result_count; ++i) {
      if (const auto* tensor = std::get_if<Tensor>(&call.results[i])) {
        Dims& dims = how.results[i].dim_order = identity_order(tensor->rank());
        std::reverse(dims.begin(), dims.end());
      }
    }
    if (const std::string fault = fault_in(op, call, how); !fault.empty()) {
      ADD_FAILURE() << format("case {}, {}({}): {}", number, op.name,
                              describe_operands(call.operands), fault);
    }
  }
}

std::vector<Operand> without_elements(std::vector<Operand> operands) {
  const auto strip = [](Tensor& tensor) { tensor = {tensor.dtype, tensor.sizes, tensor.strides}; };
  for (Operand& operand : operands) {
    if (auto* tensor = std::get_if<Tensor>(&operand)) strip(*tensor);
    if (auto* list = std::get_if<std::vector<std::optional<Tensor>>>(&operand)) {
      for (std::optional<Tensor>& item : *list) {
        if (item) strip(*item);
      }
    }
  }
  return operands;
}

// So that "1e-5" equals "1e-05", and "0" equals "0.0".
std::string canonical_default(std::string_view text) {
  const std::string copy(text);
  char* end = nullptr;
  const double number = std::strtod(copy.c_str(), &end);
  return !copy.empty() && *end == '\0' ? format("{}", number) : copy;
}

TEST_P(EachOperator, PlainKernelAgreesWithPyTorch) {
  check_cases(op(), Kernels::Plain, ResultOrder::RowMajor);
}

TEST_P(EachOperator, TunedKernelAgreesWithPyTorch) {
  check_cases(op(), Kernels::Tuned, ResultOrder::RowMajor);
}

TEST_P(EachOperator, WritesResultsInAnyDimOrder) {
  check_cases(op(), Kernels::Plain, ResultOrder::ColumnMajor);
  check_cases(op(), Kernels::Tuned, ResultOrder::ColumnMajor);
}

TEST_P(EachOperator, InfersResultsWithoutElements) {
  for (const Case& call : recorded().cases) {
    if (call.refusal) continue;
    SCOPED_TRACE(describe_operands(call.operands));
    const auto infer = [&] {
      return infer_results(op(), without_elements(call.operands), call.requests());
    };
    if (op().shape == nullptr) {
      EXPECT_THAT(error_from(infer), HasSubstr("gives no tensor"));
      continue;
    }
    const std::vector<Tensor> inferred = infer();
    ASSERT_EQ(inferred.size(), call.result_count);
    for (size_t i = 0; i < inferred.size(); ++i) {
      const auto& expected = std::get<Tensor>(call.results[i]);
      if (call.shape_from_values) {
        EXPECT_EQ(name_of(inferred[i].dtype), name_of(expected.dtype));
        EXPECT_EQ(inferred[i].rank(), expected.rank());
      } else {
        EXPECT_EQ(type_string(inferred[i]), type_string(expected));
      }
    }
  }
}

TEST_P(EachOperator, HasPyTorchsSignature) {
  const auto outline = [](std::string_view name, std::string_view value, bool is_mutated) {
    return format("{}{}={}", name, is_mutated ? "!" : "", canonical_default(value));
  };
  EXPECT_EQ(join(Signature(op().signature).parameters, " ",
                 [&](const auto& p) { return outline(p.name, p.default_text, p.is_mutated()); }),
            join(recorded().parameters, " ",
                 [&](const auto& p) { return outline(p.name, p.default_text, p.is_mutated); }))
      << recorded().schema;
  EXPECT_EQ(op().graph_overload, recorded().graph_overload);
}

}  // namespace
}  // namespace etlens
