#include <cmath>

#include <etlens/ops/elements.h>
#include <etlens/ops/tuned/fused.h>
#include <etlens/ops/views.h>

#include "tuned/trials.h"

namespace etlens {
namespace {

constexpr double kMin = -1;
constexpr double kMax = 3;
constexpr int64_t kNoActivation = 0;

Tensor plus(const Tensor& x, const Operand& addend) {
  return std::holds_alternative<None>(addend) ? x : plain("aten::add.out", {x, addend, 1.0});
}

Tensor activated(const Tensor& x, int64_t activation) {
  switch (static_cast<Activation>(activation)) {
    case Activation::None:
      break;
    case Activation::Clamp:
      return plain("aten::clamp.out", {x, kMin, kMax});
    case Activation::Gelu:
      return plain("aten::gelu.out", {x, std::string("none")});
    case Activation::GeluTanh:
      return plain("aten::gelu.out", {x, std::string("tanh")});
    case Activation::Silu:
      return plain("aten::mul.out", {x, plain("aten::sigmoid.out", {x})});
    case Activation::Hardswish: {
      const Tensor gate =
          plain("aten::clamp.out", {plain("aten::add.Scalar_out", {x, 3.0, 1.0}), 0.0, 6.0});
      return plain("aten::div.Scalar_out", {plain("aten::mul.out", {x, gate}), 6.0});
    }
  }
  return x;
}

TEST(Fused, LinearAgreesWithItsParts) {
  run_trials(80, [](Trial& trial) {
    const int64_t rows = trial.size(trial.coin() ? 9 : 300);
    const int64_t depth = trial.integer(0, 50);
    const int64_t columns = trial.size(130);
    const Tensor input = depth > 0 ? trial.special_tensor({rows, depth}) : trial.tensor({rows, 0});
    const Tensor matrix = trial.tensor({depth, columns});
    const Operand bias = trial.maybe_tensor({columns});
    const Operand residual = trial.maybe_tensor({rows, columns});
    const int64_t activation = trial.integer(0, 5);
    const Tensor packed = plain("etlens::pack_matrix.out", {matrix});
    const Tensor sum = plus(plus(plain("aten::mm.out", {input, matrix}), bias), residual);
    trial.expect_results(built_in("etlens::pack_matrix.out"), {matrix}, {packed});
    trial.expect_results(built_in("etlens::linear.out"),
                         {input, packed, columns, bias, residual, activation, kMin, kMax},
                         {activated(sum, activation)});
  });
}

TEST(Fused, ConvolutionAgreesWithItsParts) {
  run_trials(80, [](Trial& trial) {
    const bool is_depthwise = trial.integer(0, 2) == 0;
    const int64_t groups = is_depthwise ? trial.size(70) : trial.size(2);
    const int64_t inputs = is_depthwise ? 1 : trial.size(12);
    const int64_t outputs = groups * (is_depthwise ? 1 : trial.size(70));
    const int64_t taps = 2 * trial.integer(0, 2) + 1;
    const Integers weight_size = {outputs, inputs, taps, taps};
    const Integers stride = {trial.size(2)};
    const Integers padding = {taps / 2};
    const Integers dilation = {1};
    const Tensor input =
        trial.special_tensor({trial.size(2), groups * inputs, trial.size(9), trial.size(20)});
    const Tensor weight = trial.tensor(Dims::of(weight_size));
    const Operand bias = trial.maybe_tensor({outputs});
    const Tensor sum = plain("aten::convolution.out", {input, weight, bias, stride, padding,
                                                       dilation, false, Integers{0}, groups});
    const Operand residual = trial.maybe_tensor(sum.sizes);
    const int64_t activation = trial.integer(0, 5);
    trial.floor = static_cast<double>(taps);
    trial.expect_results(
        built_in("etlens::convolution.out"),
        {input, plain("etlens::pack_convolution.out", {weight, groups}), weight_size, bias,
         residual, stride, padding, dilation, groups, activation, kMin, kMax},
        {activated(plus(sum, residual), activation)});
  });
}

TEST(Fused, AttentionAgreesWithItsParts) {
  run_trials(48, [](Trial& trial) {
    const int64_t batch = trial.size(2);
    const int64_t heads = trial.size(3);
    const int64_t queries = trial.size(trial.coin() ? 30 : 200);
    const int64_t keys = trial.size(70);
    const Tensor query = trial.tensor({batch, heads, queries, trial.size(20)});
    const Tensor key = trial.tensor({batch, heads, keys, query.sizes[3]});
    const Tensor value = trial.tensor({batch, heads, keys, trial.size(40)});
    const Operand mask =
        trial.coin()
            ? Operand(trial.special_tensor(trial.broadcastable({batch, heads, queries, keys})))
            : None{};
    const auto times = [&](const Tensor& a, const Tensor& b) {
      const auto matrices = [&](const Tensor& x) {
        return *reshaped(x.clone(), {batch * heads, x.sizes[2], x.sizes[3]});
      };
      return *reshaped(plain("aten::bmm.out", {matrices(a), matrices(b)}),
                       {batch, heads, queries, b.sizes[3]});
    };
    const Tensor scores =
        plus(plain("aten::mul.Scalar_out", {times(query, transposed(key, 2, 3)), 0.4}), mask);
    const Tensor sees_any = plain(
        "aten::any.out", {plain("aten::ne.Scalar_out", {scores, -HUGE_VAL}), int64_t{3}, true});
    const Tensor weights = plain(
        "aten::where.self_out",
        {sees_any, plain("aten::_softmax.out", {scores, int64_t{3}, false}), floats({}, {0})});
    trial.expect_results(built_in("etlens::attention.out"), {query, key, value, mask, 0.4},
                         {times(weights, value)});
  });
}

TEST(Fused, AttentionGivesZerosWhereEveryKeyIsMasked) {
  const Tensor vectors = floats({1, 1, 2, 1}, {3, 5});
  const Tensor mask = floats({2, 2}, {-INFINITY, -INFINITY, -INFINITY, 0});
  EXPECT_THAT(plain("etlens::attention.out", {vectors, vectors, vectors, mask, 1.0}).to_doubles(),
              ElementsAre(0, 5));
}

// Expects each operand, put in turn in place of a sound one, to be refused with its message.
void expect_refusals(std::string_view name, const std::vector<Operand>& sound,
                     const std::vector<std::tuple<size_t, Operand, std::string>>& faults) {
  EXPECT_EQ(error_from([&] { plain(name, sound); }), "no error");
  for (const auto& [index, operand, message] : faults) {
    std::vector<Operand> operands = sound;
    operands[index] = operand;
    EXPECT_THAT(error_from([&] { plain(name, operands); }), HasSubstr(message));
  }
}

Tensor zeros(const Dims& sizes) { return Tensor::zeros(DType::Float32, sizes); }

TEST(Fused, RulesRefuseOperandsThatDoNotFit) {
  expect_refusals(
      "etlens::linear.out",
      {zeros({2, 3}), zeros({1, 3, 32}), int64_t{5}, None{}, None{}, kNoActivation, 0.0, 0.0},
      {{0, zeros({2, 4}), "packed matrix"},
       {0, Tensor::zeros(DType::Int8, {2, 3}), "should be float32"},
       {2, int64_t{33}, "packed matrix"},
       {2, int64_t{-1}, "-1 columns"},
       {3, zeros({4}), "bias"},
       {4, zeros({1, 5}), "residual"},
       {5, int64_t{6}, "no activation 6"}});
  const Integers one = {1};
  expect_refusals("etlens::convolution.out",
                  {zeros({1, 2, 3, 3}), zeros({1, 1, 18, 32}), Integers{4, 2, 3, 3}, None{}, None{},
                   one, Integers{0}, one, int64_t{1}, kNoActivation, 0.0, 0.0},
                  {{0, zeros({1, 3, 3, 3}), "3 channels"},
                   {0, zeros({1, 2, 2, 3}), "does not fit"},
                   {2, Integers{4, 2, 3, 2}, "packed weight"},
                   {5, Integers{0}, "stride"},
                   {8, int64_t{3}, "3 groups"}});
  const Tensor vectors = zeros({1, 2, 3, 4});
  expect_refusals("etlens::attention.out", {vectors, vectors, vectors, None{}, 1.0},
                  {{1, zeros({1, 2, 3, 5}), "key"},
                   {2, zeros({1, 2, 2, 4}), "value"},
                   {3, zeros({2, 3}), "broadcast"}});
}

}  // namespace
}  // namespace etlens
