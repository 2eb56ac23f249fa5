// The activations that have parameters.
#include <numbers>

#include <etlens/ops/families.h>
#include <etlens/ops/math/elementwise.h>
#include <etlens/ops/views.h>

namespace etlens {
namespace {

template <class Formula>
void activate(const Call& call, Formula formula) {
  map_terms_as<double, 1>(call, working_dtype(call, 1, Domain::ToFloat), formula);
}

void gelu_shape(const Call& call) {
  const std::string_view approximate = call.text(1);
  require(approximate == "none" || approximate == "tanh",
          "approximate is \"{}\", but should be \"none\" or \"tanh\"", approximate);
  elementwise_shape<1, Domain::Floats>(call);
}

void gelu_kernel(const Call& call) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  if (call.text(1) == "none") {
    return activate(call, [](double x) { return x / 2 * (1 + std::erf(x / sqrt2)); });
  }
  activate(call, [](double x) {
    return x / 2 * (1 + std::tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)));
  });
}

void elu_kernel(const Call& call) {
  const double alpha = call.real(1);
  const double scale = call.real(2);
  const double input_scale = call.real(3);
  activate(call,
           [&](double x) { return scale * (x > 0 ? x : alpha * std::expm1(x * input_scale)); });
}

void leaky_relu_kernel(const Call& call) {
  const double slope = call.real(1);
  activate(call, [&](double x) { return x > 0 ? x : x * slope; });
}

void logit_kernel(const Call& call) {
  // Near 1 the result is sensitive to how the bound is rounded.
  const DType dtype = working_dtype(call, 1, Domain::ToFloat);
  const double low = rounded_to(dtype, call.optional_real(1).value_or(-1));
  const double high = rounded_to(dtype, 1 - low);
  activate(call, [&](double x) {
    if (low >= 0) x = x < low ? low : least_of(x, high);
    return std::log(x / (1 - x));
  });
}

void glu_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  require_floating(self.dtype);
  Dims sizes = self.sizes;
  int64_t& halved = sizes[existing_dim(call.integer(1), self.rank())];
  require(halved % 2 == 0, "it cannot halve a dimension of size {}", halved);
  halved /= 2;
  call.shape_result(0, self.dtype, sizes);
}

void glu_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Tensor& out = call.result();
  const size_t dim = existing_dim(call.integer(1), self.rank());
  const Tensor values = narrowed(self, dim, 0, out.sizes[dim]);
  const Tensor gates = narrowed(self, dim, out.sizes[dim], out.sizes[dim]);
  for_each_offset<3>({&out, &values, &gates}, [&](const auto& at) {
    store(out, at[0], load_real(values, at[1]) * sigmoid_of(load_real(gates, at[2])));
  });
}

}  // namespace

void add_activation_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kApproximated)
      .add({
          {"aten::gelu.out", "default", "Tensor self, str approximate='none' -> Tensor", gelu_shape,
           gelu_kernel},
          {"aten::elu.out", "default",
           "Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1 -> Tensor",
           elementwise_shape<1, Domain::Floats>, elu_kernel},
          {"aten::logit.out", "default", "Tensor self, float? eps=None -> Tensor",
           elementwise_shape<1, Domain::ToFloat>, logit_kernel},
      });
  table.group(kArithmetic)
      .add({"aten::leaky_relu.out", "default", "Tensor self, Scalar negative_slope=0.01 -> Tensor",
            elementwise_shape<1, Domain::Floats>, leaky_relu_kernel});
  table.group(kOther).add(
      {"aten::glu.out", "default", "Tensor self, int dim=-1 -> Tensor", glu_shape, glu_kernel});
}

}  // namespace etlens
