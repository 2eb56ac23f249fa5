// The elementwise operators whose result is one of their terms.
#include <etlens/ops/math/elementwise.h>
#include <etlens/ops/math/math_families.h>

namespace etlens {
namespace {

template <class Choose>
Operator choice_of_two(std::string_view name, Choose) {
  return {format("aten::{}.out", name), "default", kTwoTensors, elementwise_shape<2, Domain::All>,
          elementwise_kernel<2, Domain::All, Choose>};
}

// A bound or a filler that wrapped around would quietly give other numbers than were meant.
void require_scalar_fits(const Call& call, size_t index, DType dtype) {
  if (call.is_none(index) || call.is_tensor(index)) return;
  if (is_floating(dtype) || dtype == DType::Bool) return;
  const auto value = scalar_as<int64_t>(call.scalar(index));
  // PyTorch lets -1 stand for 255.
  const int64_t tested = dtype == DType::UInt8 && value < 0 ? negative_of(value) : value;
  if (rounded_to(dtype, tested) != tested) fail("{} does not fit {}", value, name_of(dtype));
}

void shape_between_bounds(const Call& call, DType dtype) {
  require_scalar_fits(call, 1, dtype);
  require_scalar_fits(call, 2, dtype);
  shape_broadcast_result(call, 3, dtype);
}

void keep_between_bounds(const Call& call, DType dtype) {
  const bool has_low = !call.is_none(1);
  const bool has_high = !call.is_none(2);
  map_terms<3>(call, dtype, [&](auto x, auto low, auto high) {
    if (has_low) x = greatest_of(x, low);
    return has_high ? least_of(x, high) : x;
  });
}

DType clamp_dtype(const Call& call) {
  require(!call.is_none(1) || !call.is_none(2), "it needs a min or a max, but both are None");
  Promotion promotion;
  promotion.add(call.tensor(0));
  for (const size_t bound : {1, 2}) {
    if (!call.is_none(bound)) add_term(promotion, call, bound);
  }
  return promotion.dtype();
}

void clamp_shape(const Call& call) { shape_between_bounds(call, clamp_dtype(call)); }
void clamp_kernel(const Call& call) { keep_between_bounds(call, clamp_dtype(call)); }

// Unlike clamp's, its bounds do not promote.
void hardtanh_shape(const Call& call) {
  const DType dtype = working_dtype(call, 1, Domain::Numbers);
  require(dtype != DType::UInt8 || (call.real(1) > -1 && call.real(2) > -1),
          "an unsigned tensor cannot have the bounds {} and {}", call.real(1), call.real(2));
  shape_between_bounds(call, dtype);
}

void hardtanh_kernel(const Call& call) { keep_between_bounds(call, call.tensor(0).dtype); }

void require_mask(const Tensor& mask) {
  if (mask.dtype != DType::Bool && mask.dtype != DType::UInt8) {
    fail("its condition should be of bool, but is {}", type_string(mask));
  }
}

DType where_dtype(const Call& call) {
  return Promotion().add(call.tensor(1)).add(call.tensor(2)).dtype();
}

void where_shape(const Call& call) {
  require_mask(call.tensor(0));
  shape_broadcast_result(call, 3, where_dtype(call));
}

void where_kernel(const Call& call) {
  map_terms<3>(call, where_dtype(call),
               [](auto holds, auto a, auto b) { return holds != 0 ? a : b; });
}

void masked_fill_shape(const Call& call) {
  require_mask(call.tensor(1));
  require_scalar_fits(call, 2, call.tensor(0).dtype);
  shape_broadcast_result(call, 3, call.tensor(0).dtype);
}

void masked_fill_kernel(const Call& call) {
  map_terms<3>(call, call.tensor(0).dtype,
               [](auto x, auto is_masked, auto filler) { return is_masked != 0 ? filler : x; });
}

}  // namespace

void add_choice_operators(OperatorTable& table) {
  table.add({
      choice_of_two("minimum", [](auto a, auto b) { return least_of(a, b); }),
      choice_of_two("maximum", [](auto a, auto b) { return greatest_of(a, b); }),
      {"aten::clamp.out", "default", "Tensor self, Scalar? min=None, Scalar? max=None -> Tensor",
       clamp_shape, clamp_kernel},
      {"aten::clamp.Tensor_out", "Tensor",
       "Tensor self, Tensor? min=None, Tensor? max=None -> Tensor", clamp_shape, clamp_kernel},
      {"aten::hardtanh.out", "default",
       "Tensor self, Scalar min_val=-1, Scalar max_val=1 -> Tensor", hardtanh_shape,
       hardtanh_kernel},
      {"aten::where.self_out", "self", "Tensor condition, Tensor self, Tensor other -> Tensor",
       where_shape, where_kernel},
      {"aten::masked_fill.Scalar_out", "Scalar", "Tensor self, Tensor mask, Scalar value -> Tensor",
       masked_fill_shape, masked_fill_kernel},
  });
}

}  // namespace etlens
