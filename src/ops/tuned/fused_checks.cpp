#include <cmath>

#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/tuned/fused_checks.h>

namespace etlens::tuned {

void require_float(const Tensor* tensor, std::string_view name) {
  if (tensor != nullptr && tensor->dtype != DType::Float32) {
    fail("its {} is {}, but should be float32", name, type_string(*tensor));
  }
}

void require_fused_operands(const Call& call, const Dims& sizes, const Dims& packed_sizes,
                            std::string_view packed_name) {
  layers::require_sizes(&call.tensor(1), packed_sizes, packed_name);
  layers::require_sizes(call.optional_tensor(3), {sizes[1]}, "bias");
  layers::require_sizes(call.optional_tensor(4), sizes, "residual");
  require_float(&call.tensor(0), "input");
  require_float(&call.tensor(1), packed_name);
  require_float(call.optional_tensor(3), "bias");
  require_float(call.optional_tensor(4), "residual");
}

void shape_float_result(const Call& call, const Dims& sizes) {
  call.shape_result(0, DType::Float32, sizes);
  require_float(&call.result(), "result");
}

simd::Epilogue activation_at(const Call& call, size_t index) {
  const int64_t code = call.integer(index);
  require(code >= 0 && code <= static_cast<int64_t>(Activation::Hardswish),
          "there is no activation {}", code);
  const simd::Epilogue epilogue{.activation = static_cast<Activation>(code),
                                .min = static_cast<float>(call.real(index + 1)),
                                .max = static_cast<float>(call.real(index + 2))};
  require(!std::isnan(epilogue.min) && !std::isnan(epilogue.max),
          "its bounds are {} and {}, but should be numbers", epilogue.min, epilogue.max);
  return epilogue;
}

}  // namespace etlens::tuned
