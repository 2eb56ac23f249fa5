// Arithmetic, activations, comparisons with a number, and `where`.
#include <cmath>
#include <limits>

#include <etlens/ops/elements.h>
#include <etlens/ops/families.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/elementwise.h>
#include <etlens/ops/tuned/runs.h>

namespace etlens::tuned {
namespace {

using simd::Formula;
using simd::Function;

constexpr float kUnbounded = std::numeric_limits<float>::infinity();

// An argument as a float32 tensor. A number, or a tensor of no dimensions and another dtype, does
// not affect the dtype of arithmetic with a larger tensor, and so is converted.
class FloatOperand {
 public:
  FloatOperand(const Call& call, size_t index) {
    if (!call.is_tensor(index)) {
      number_ = scalar_as<float>(call.scalar(index));
    } else if (const Tensor& tensor = call.tensor(index); tensor.dtype == DType::Float32) {
      tensor_ = &tensor;
    } else if (tensor.rank() == 0 && call.result().rank() > 0) {
      number_ = static_cast<float>(load_real(tensor, 0));
    } else {
      tensor_ = nullptr;
    }
  }
  FloatOperand(const FloatOperand&) = delete;
  FloatOperand& operator=(const FloatOperand&) = delete;

  /// Null if the argument cannot be taken as float32.
  const Tensor* get() const { return tensor_; }

 private:
  float number_ = 0;
  Tensor converted_{DType::Float32, {}, {}, reinterpret_cast<std::byte*>(&number_)};
  const Tensor* tensor_ = &converted_;
};

bool apply_unary(const Call& call, const Formula& formula) {
  if (!are_floats({&call.tensor(0), &call.result()})) return false;
  map(call.workspace(), formula, call.result(), {&call.tensor(0)});
  return true;
}

bool apply_binary(const Call& call, const Formula& formula) {
  if (!are_floats({&call.result()})) return false;
  const FloatOperand x(call, 0);
  const FloatOperand y(call, 1);
  if (x.get() == nullptr || y.get() == nullptr ||
      (call.result().rank() == 0 && call.tensor(0).dtype != DType::Float32)) {
    return false;
  }
  map(call.workspace(), formula, call.result(), {x.get(), y.get()});
  return true;
}

template <Function kFunction>
bool unary(const Call& call) {
  return apply_unary(call, {kFunction});
}

template <Function kFunction>
bool binary(const Call& call) {
  return apply_binary(call, {kFunction});
}

float float_at(const Call& call, size_t index) { return static_cast<float>(call.real(index)); }

bool tuned_add(const Call& call) {
  return apply_binary(call, {Function::AddScaled, float_at(call, 2)});
}
bool tuned_sub(const Call& call) {
  return apply_binary(call, {Function::AddScaled, -float_at(call, 2)});
}
bool tuned_relu(const Call& call) { return apply_unary(call, {Function::Clamp, 0, kUnbounded}); }

bool tuned_leaky_relu(const Call& call) {
  return apply_unary(call, {Function::LeakyRelu, float_at(call, 1)});
}

bool tuned_clamp(const Call& call) {
  const float min = call.is_none(1) ? -kUnbounded : float_at(call, 1);
  const float max = call.is_none(2) ? kUnbounded : float_at(call, 2);
  return !std::isnan(min) && !std::isnan(max) && apply_unary(call, {Function::Clamp, min, max});
}

bool tuned_gelu(const Call& call) {
  return apply_unary(call, {call.text(1) == "tanh" ? Function::GeluTanh : Function::Gelu});
}

bool tuned_pow(const Call& call) {
  constexpr std::pair<double, Function> kPowers[] = {{2, Function::Square},
                                                     {3, Function::Cube},
                                                     {0.5, Function::Sqrt},
                                                     {-0.5, Function::Rsqrt},
                                                     {-1, Function::Reciprocal}};
  for (const auto& [exponent, function] : kPowers) {
    if (call.real(1) == exponent) return apply_unary(call, {function});
  }
  return false;
}

uint8_t* bytes_of(std::byte* address) { return reinterpret_cast<uint8_t*>(address); }

bool gives_bools(const Call& call) {
  const Tensor& result = call.result();
  return result.dtype == DType::Bool && result.numel() > 0 && Runs::suit(result);
}

template <bool kWhenEqual>
bool tuned_compare(const Call& call) {
  if (!are_floats({&call.tensor(0)}) || !gives_bools(call)) return false;
  const float value = float_at(call, 1);
  const Runs runs(call.workspace(), call.result(), {&call.tensor(0)}, 1);
  runs.for_each(1, [&](const Loops::Pointers& at, int64_t count) {
    kernels().compare(runs.input(at, 0).data, value, kWhenEqual, bytes_of(at[0]), count);
  });
  return true;
}

bool tuned_logical_not(const Call& call) {
  if (call.tensor(0).dtype != DType::Bool || !gives_bools(call)) return false;
  const Runs runs(call.workspace(), call.result(), {&call.tensor(0)}, 1);
  runs.for_each(1, [&](const Loops::Pointers& at, int64_t count) {
    kernels().negate(bytes_of(at[1]), bytes_of(at[0]), count);
  });
  return true;
}

bool tuned_where(const Call& call) {
  if (call.tensor(0).dtype != DType::Bool || !are_floats({&call.result()}) ||
      !Runs::suit(call.result())) {
    return false;
  }
  const FloatOperand chosen(call, 1);
  const FloatOperand other(call, 2);
  if (chosen.get() == nullptr || other.get() == nullptr) return false;
  const Runs runs(call.workspace(), call.result(), {&call.tensor(0), chosen.get(), other.get()}, 1);
  runs.for_each(1, [&](const Loops::Pointers& at, int64_t count) {
    kernels().select(bytes_of(at[1]), runs.input(at, 1), runs.input(at, 2),
                     reinterpret_cast<float*>(at[0]), count);
  });
  return true;
}

}  // namespace

void map(Workspace& workspace, const Formula& formula, const Tensor& result,
         std::initializer_list<const Tensor*> inputs) {
  const auto map_run = kernels().map;
  const int64_t cost = formula.function >= Function::Reciprocal ? 4 : 1;
  Runs::write(workspace, result, [&](const Tensor& target) {
    const Runs runs(workspace, target, inputs);
    runs.for_each(cost, [&](const Loops::Pointers& at, int64_t count) {
      const simd::Run operands[] = {runs.input(at, 0), runs.input(at, 1), runs.input(at, 2)};
      map_run(formula, operands, reinterpret_cast<float*>(at[0]), count);
    });
  });
}

void tune_elementwise(OperatorTable& table) {
  constexpr std::pair<std::string_view, TunedKernel> kKernels[] = {
      {"aten::add.out", tuned_add},
      {"aten::add.Scalar_out", tuned_add},
      {"aten::sub.out", tuned_sub},
      {"aten::sub.Scalar_out", tuned_sub},
      {"aten::mul.out", binary<Function::Multiply>},
      {"aten::mul.Scalar_out", binary<Function::Multiply>},
      {"aten::div.out", binary<Function::Divide>},
      {"aten::div.Scalar_out", binary<Function::Divide>},
      {"aten::minimum.out", binary<Function::Minimum>},
      {"aten::maximum.out", binary<Function::Maximum>},
      {"aten::pow.Tensor_Scalar_out", tuned_pow},
      {"aten::relu.out", tuned_relu},
      {"aten::hardtanh.out", tuned_clamp},
      {"aten::clamp.out", tuned_clamp},
      {"aten::leaky_relu.out", tuned_leaky_relu},
      {"aten::gelu.out", tuned_gelu},
      {"aten::tanh.out", unary<Function::Tanh>},
      {"aten::sigmoid.out", unary<Function::Sigmoid>},
      {"aten::exp.out", unary<Function::Exp>},
      {"aten::erf.out", unary<Function::Erf>},
      {"aten::sqrt.out", unary<Function::Sqrt>},
      {"aten::rsqrt.out", unary<Function::Rsqrt>},
      {"aten::reciprocal.out", unary<Function::Reciprocal>},
      {"aten::neg.out", unary<Function::Negate>},
      {"aten::eq.Scalar_out", tuned_compare<true>},
      {"aten::ne.Scalar_out", tuned_compare<false>},
      {"aten::logical_not.out", tuned_logical_not},
      {"aten::where.self_out", tuned_where},
  };
  for (const auto& [name, kernel] : kKernels) table.tune(name, kernel);
}

}  // namespace etlens::tuned
