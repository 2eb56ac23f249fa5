#include <cmath>

#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/tuned/fused_checks.h>
#include <etlens/ops/tuned/panels.h>

namespace etlens::tuned {
namespace {

int32_t checked_level(int64_t level) {
  require(level >= INT8_MIN && level <= INT8_MAX, "its level {} does not fit in int8", level);
  return static_cast<int32_t>(level);
}

}  // namespace

void require_dtype(const Tensor* tensor, DType dtype, std::string_view name) {
  if (tensor != nullptr && tensor->dtype != dtype) {
    fail("its {} is {}, but should be {}", name, type_string(*tensor), name_of(dtype));
  }
}

void shape_result_as(const Call& call, DType dtype, const Dims& sizes) {
  call.shape_result(0, dtype, sizes);
  require_dtype(&call.result(), dtype, "result");
}

void shape_fused_layer(const Call& call, const Dims& sizes, const Dims& packed_sizes,
                       std::string_view packed_name) {
  const DType dtype = is_half(call.tensor(0).dtype) ? call.tensor(0).dtype : DType::Float32;
  require_dtype(&call.tensor(0), dtype, "input");
  require_panel_dtype(call.tensor(1));
  layers::require_sizes(&call.tensor(1), packed_sizes, packed_name);
  layers::require_sizes(call.optional_tensor(3), {sizes[1]}, "bias");
  layers::require_sizes(call.optional_tensor(4), sizes, "residual");
  require_float(call.optional_tensor(3), "bias");
  require_float(call.optional_tensor(4), "residual");
  shape_result_as(call, dtype, sizes);
}

int32_t level_at(const Call& call, size_t index) { return checked_level(call.integer(index)); }

simd::LevelRange level_range_at(const Call& call, size_t index) {
  const Dims range = call.integers(index);
  if (range.size() != 3 || range[1] > range[2]) {
    fail("{} is not a zero point and a range of levels", to_string(range));
  }
  return {checked_level(range[0]), checked_level(range[1]), checked_level(range[2])};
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
