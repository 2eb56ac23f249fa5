// The faithful mode gives the stock runtime's numbers, and the tuned mode PyTorch's.
#include <cmath>

#include <etlens/ops/elements.h>
#include <etlens/runtime/module.h>

#include "support/method_builder.h"
#include "support/testing.h"

namespace etlens {
namespace {

Tensor filled_with(const Dims& sizes, const std::vector<double>& numbers) {
  Tensor tensor = Tensor::zeros(DType::Float32, sizes);
  for (size_t i = 0; i < numbers.size(); ++i) store(tensor, static_cast<int64_t>(i), numbers[i]);
  return tensor;
}

std::vector<double> result_in(Mode mode, const Method& method, const std::vector<Value>& inputs) {
  Module module({"hand-built", {method}}, {.mode = mode, .threads = 1});
  return std::get<Tensor>(module.method("forward").run(inputs).at(0)).to_doubles();
}

TEST(StockArithmetic, ScalesHaveAFloor) {
  MethodBuilder b;
  const ValueId x = b.input(0);
  const ValueId scale = b.add(TensorSpec{DType::Float64, {1}, {0}, {}, Placement{1, 64}});
  const ValueId zero = b.add(TensorSpec{DType::Int64, {1}, {0}, {}, Placement{1, 128}});
  b.method.operators.push_back({"quantized_decomposed::choose_qparams", "Tensor_out"});
  b.emit(KernelCall{0,
                    {x, b.add(int64_t{-128}), b.add(int64_t{127}), b.add(1e-9), b.add(int64_t{1}),
                     scale, zero, b.add(TensorList{{scale, zero}})}});
  const Method method = b.returning(scale);
  const Tensor small = filled_with({4}, {0, 1e-4, 2.55e-4, 0});
  EXPECT_NEAR(result_in(Mode::Tuned, method, {small})[0], 1e-6, 1e-12);
  EXPECT_NEAR(result_in(Mode::Faithful, method, {small})[0], 6.1e-5, 1e-11);
}

TEST(StockArithmetic, AWhollyMaskedRowIsNaN) {
  MethodBuilder b;
  const ValueId x = b.method.inputs.emplace_back(b.tensor(0, {1, 2, 1, 1}));
  const ValueId mask = b.method.inputs.emplace_back(b.tensor(64, {2, 2}));
  const Method method = b.returning(
      b.call("llama::custom_sdpa", {x, x, x, b.add(int64_t{0}), mask, b.add(0.0), b.add(false),
                                    b.add(None()), b.tensor(128, {1, 2, 1, 1})}));
  const std::vector<Value> inputs = {filled_with({1, 2, 1, 1}, {3, 5}),
                                     filled_with({2, 2}, {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, 0})};
  EXPECT_THAT(result_in(Mode::Tuned, method, inputs), testing::ElementsAre(0, 5));
  EXPECT_THAT(result_in(Mode::Faithful, method, inputs), testing::ElementsAre(testing::IsNan(), 5));
}

}  // namespace
}  // namespace etlens
