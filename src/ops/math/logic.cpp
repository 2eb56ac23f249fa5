// Elementwise comparisons, logical and bitwise operators, and the operators whose result is one of
// their terms.
#include <functional>

#include <etlens/ops/families.h>
#include <etlens/ops/math/elementwise.h>

namespace etlens {
namespace {

template <class Choose>
Operator choice_of_two(std::string_view name, Choose) {
  return {format("aten::{}.out", name), "default", kTwoTensors, elementwise_shape<2, Domain::All>,
          elementwise_kernel<2, Domain::All, Choose>};
}

// The argument, if it is a scalar that would wrap around in `dtype`.
std::optional<int64_t> overflowing_scalar(const Call& call, size_t index, DType dtype) {
  if (call.is_tensor(index) || is_floating(dtype) || dtype == DType::Bool) return std::nullopt;
  const auto value = scalar_as<int64_t>(call.scalar(index));
  return rounded_to(dtype, value) != value ? std::optional(value) : std::nullopt;
}

constexpr size_t kLowBound = 1;
constexpr size_t kHighBound = 2;

// A bound beyond the dtype's range holds either for every element or, which is an error, for none.
bool is_binding(const Call& call, size_t bound, DType dtype) {
  if (call.is_none(bound)) return false;
  const std::optional<int64_t> beyond = overflowing_scalar(call, bound, dtype);
  if (beyond && (*beyond < 0) != (bound == kLowBound)) {
    fail("no {} lies within the bound {}", name_of(dtype), *beyond);
  }
  return !beyond;
}

void shape_between_bounds(const Call& call, DType dtype) {
  is_binding(call, kLowBound, dtype);
  is_binding(call, kHighBound, dtype);
  shape_broadcast_result(call, 3, dtype);
}

void keep_between_bounds(const Call& call, DType dtype) {
  const bool has_low = is_binding(call, kLowBound, dtype);
  const bool has_high = is_binding(call, kHighBound, dtype);
  map_terms<3>(call, dtype, [&](auto x, auto low, auto high) {
    if (has_low) x = greatest_of(x, low);
    return has_high ? least_of(x, high) : x;
  });
}

DType clamp_dtype(const Call& call) {
  require(!call.is_none(1) || !call.is_none(2), "it needs a min or a max, but both are None");
  Promotion promotion;
  promotion.add(call.tensor(0));
  for (const size_t bound : {kLowBound, kHighBound}) {
    if (!call.is_none(bound)) add_term(promotion, call, bound);
  }
  return promotion.dtype();
}

void clamp_shape(const Call& call) { shape_between_bounds(call, clamp_dtype(call)); }
void clamp_kernel(const Call& call) { keep_between_bounds(call, clamp_dtype(call)); }

// Unlike clamp's, its bounds do not promote.
void hardtanh_shape(const Call& call) {
  shape_between_bounds(call, working_dtype(call, 1, Domain::Numbers));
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
  const DType dtype = call.tensor(0).dtype;
  // PyTorch lets -1 stand for 255.
  const std::optional<int64_t> filler = overflowing_scalar(call, 2, dtype);
  if (filler && !(dtype == DType::UInt8 && *filler < 0 && *filler >= -255)) {
    fail("the value {} does not fit {}", *filler, name_of(dtype));
  }
  shape_broadcast_result(call, 3, dtype);
}

void masked_fill_kernel(const Call& call) {
  map_terms<3>(call, call.tensor(0).dtype,
               [](auto x, auto is_masked, auto filler) { return is_masked != 0 ? filler : x; });
}

template <class Test>
void add_comparison(OperatorTable::Group group, std::string_view name, Test) {
  add_tensor_and_scalar_forms(group, name, predicate_shape<2>,
                              elementwise_kernel<2, Domain::All, Test>);
}

template <class Test>
void add_logical(OperatorTable& table, std::string_view name, Test) {
  table.group(traits::kPredicate)
      .add({format("aten::{}.out", name), "default", kTwoTensors, predicate_shape<2>,
            elementwise_kernel<2, Domain::All, Test>});
}

template <class Formula>
void add_bitwise(OperatorTable& table, std::string_view name, Formula,
                 std::string_view scalar_overload = "Scalar") {
  add_tensor_and_scalar_forms(table.group(traits::kExactArithmetic), name,
                              elementwise_shape<2, Domain::Bits>,
                              elementwise_kernel<2, Domain::Bits, Formula>, scalar_overload);
}

// A negative count, like one that is too large, shifts every bit out.
bool shifts_all_out(int64_t count) { return count < 0 || count >= 64; }
constexpr auto kShiftLeft = [](int64_t x, int64_t n) { return shifts_all_out(n) ? 0 : x << n; };
constexpr auto kShiftRight = [](int64_t x, int64_t n) { return x >> (shifts_all_out(n) ? 63 : n); };

}  // namespace

void add_logic_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kExactArithmetic)
      .add({
          choice_of_two("minimum", [](auto a, auto b) { return least_of(a, b); }),
          {"aten::hardtanh.out", "default",
           "Tensor self, Scalar min_val=-1, Scalar max_val=1 -> Tensor", hardtanh_shape,
           hardtanh_kernel},
      });
  table.group(kExactArithmetic.with(NonFinite::Masked))
      .add(choice_of_two("maximum", [](auto a, auto b) { return greatest_of(a, b); }));
  table.group(kClamp).add({
      {"aten::clamp.out", "default", "Tensor self, Scalar? min=None, Scalar? max=None -> Tensor",
       clamp_shape, clamp_kernel},
      {"aten::clamp.Tensor_out", "Tensor",
       "Tensor self, Tensor? min=None, Tensor? max=None -> Tensor", clamp_shape, clamp_kernel},
  });
  table.group(kChoice).add({
      {"aten::where.self_out", "self", "Tensor condition, Tensor self, Tensor other -> Tensor",
       where_shape, where_kernel},
      {"aten::masked_fill.Scalar_out", "Scalar", "Tensor self, Tensor mask, Scalar value -> Tensor",
       masked_fill_shape, masked_fill_kernel},
  });
  add_comparison(table.group(kEquality), "eq", std::equal_to<>());
  add_comparison(table.group(kEquality), "ne", std::not_equal_to<>());
  add_comparison(table.group(kInequality), "lt", std::less<>());
  add_comparison(table.group(kInequality), "le", std::less_equal<>());
  add_comparison(table.group(kInequality), "gt", std::greater<>());
  add_comparison(table.group(kInequality), "ge", std::greater_equal<>());
  add_logical(table, "logical_and", [](auto a, auto b) { return a != 0 && b != 0; });
  add_logical(table, "logical_or", [](auto a, auto b) { return a != 0 || b != 0; });
  add_logical(table, "logical_xor", [](auto a, auto b) { return (a != 0) != (b != 0); });
  add_bitwise(table, "bitwise_and", std::bit_and<>());
  add_bitwise(table, "bitwise_or", std::bit_or<>());
  add_bitwise(table, "bitwise_xor", std::bit_xor<>());
  add_bitwise(table, "bitwise_left_shift", kShiftLeft, "Tensor_Scalar");
  add_bitwise(table, "bitwise_right_shift", kShiftRight, "Tensor_Scalar");
}

}  // namespace etlens
