// Arguments come from files, so a kernel must compute with them or throw an Error. Stray accesses
// and overflows show up in the sanitizer build.
#include <cmath>
#include <random>

#include <etlens/ops/elements.h>

#include "ops/cases.h"
#include "support/one_of.h"

namespace etlens {
namespace {

constexpr int kSpoiledCalls = 300;
constexpr int64_t kLargestResult = 1 << 14;

class Spoiler {
 public:
  size_t below(size_t count) { return random_() % count; }

  DType any_dtype() {
    return one_of(random_,
                  {DType::Float32, DType::Float64, DType::Float16, DType::BFloat16, DType::Int8,
                   DType::UInt8, DType::Int32, DType::Int64, DType::Bool, DType::Complex64});
  }

  void spoil(Operand& operand) {
    if (below(8) == 0) {
      operand =
          one_of<Operand>(random_, {None(), true, any_integer(), 0.5, std::string("?"),
                                    any_tensor(any_dtype(), {2}), std::vector<int64_t>{1, 0}});
      return;
    }
    std::visit([this](auto& value) { change(value); }, operand);
  }

 private:
  int64_t any_integer() {
    if (below(3) > 0) return static_cast<int64_t>(below(11)) - 4;
    return one_of<int64_t>(random_,
                           {INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, int64_t{1} << 62, 100});
  }

  Tensor any_tensor(DType dtype, const Dims& sizes) {
    Tensor tensor = Tensor::zeros(dtype, sizes);
    if (size_of(dtype) > 8 || dtype == DType::Complex32 || dtype == DType::Complex64) return tensor;
    const bool is_tame = below(2) == 0;  // So that some get past the checks on indices.
    for (int64_t i = 0; i < tensor.numel(); ++i) {
      store(tensor, i, is_tame ? static_cast<int64_t>(below(2)) : any_integer());
    }
    return tensor;
  }

  void change(None&) {}
  void change(bool& flag) { flag = !flag; }
  void change(int64_t& integer) { integer = any_integer(); }
  void change(double& real) {
    real = one_of<double>(random_, {0, -1, 1e-300, 1e300, NAN, INFINITY});
  }
  void change(std::string& text) { text += '?'; }

  void change(Tensor& tensor) {
    Dims sizes = tensor.sizes;
    const size_t way = below(5);
    if (way == 0) sizes.insert(below(sizes.size() + 1), static_cast<int64_t>(below(3)));
    if (way == 1 && !sizes.empty()) sizes.erase(below(sizes.size()));
    if (way == 2 && !sizes.empty()) sizes[below(sizes.size())] = static_cast<int64_t>(below(6));
    tensor = any_tensor(way == 3 ? any_dtype() : tensor.dtype, sizes);
  }

  void change(std::optional<Tensor>& tensor) {
    if (tensor && below(4) > 0) return change(*tensor);
    tensor = tensor ? std::nullopt : std::optional(any_tensor(DType::Int64, {2}));
  }

  template <class T>
  void change(std::vector<T>& items) {
    const size_t way = below(5);
    if (items.empty() || way == 0) return items.push_back(items.empty() ? T() : items.front());
    if (way == 1) return items.pop_back();
    change(items[below(items.size())]);
  }

  std::mt19937_64 random_;
};

void evaluate_if_small(const Operator& op, const std::vector<Operand>& operands,
                       const Evaluation& how) {
  try {
    if (op.shape != nullptr) {
      for (const Tensor& result : infer_results(op, operands, how.results)) {
        if (result.numel() > kLargestResult) return;
      }
    }
    evaluate(op, operands, how);
  } catch (const Error& error) {
    EXPECT_NE(error.cause(), "");
  }
}

TEST_P(EachOperator, ComputesOrThrowsAnErrorOnBadArguments) {
  const Operator& tested = op();
  Spoiler spoiler;
  for (int i = 0; i < kSpoiledCalls; ++i) {
    const Case& call = recorded().cases[spoiler.below(recorded().cases.size())];
    std::vector<Operand> operands = call.operands;
    for (size_t changes = 1 + spoiler.below(2); changes > 0; --changes) {
      spoiler.spoil(operands[spoiler.below(operands.size())]);
    }
    Evaluation how{call.requests(), i % 2 == 0 ? Kernels::Plain : Kernels::Tuned};
    for (ResultRequest& request : how.results) {
      if (spoiler.below(8) == 0) request.dtype = spoiler.any_dtype();
    }
    EXPECT_NO_THROW(evaluate_if_small(tested, operands, how)) << describe_operands(operands);
  }
}

}  // namespace
}  // namespace etlens
