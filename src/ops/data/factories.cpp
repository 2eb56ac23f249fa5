// Operators that make a tensor from numbers, and those that draw random ones.
#include <cmath>
#include <numbers>

#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>
#include <etlens/ops/promotion.h>

namespace etlens::movement {
namespace {

template <size_t kValue>
void fill_with_argument(const Call& call) {
  fill_elements(call.result(), call.scalar(kValue));
}

void ones_kernel(const Call& call) { fill_elements(call.result(), int64_t{1}); }

// Copies bits, so it also serves the dtypes that have no arithmetic.
void zeros_kernel(const Call& call) {
  const Tensor& result = call.result();
  std::array<std::byte, 2 * sizeof(double)> zero{};
  copy_elements(result, broadcast_to({result.dtype, {}, {}, zero.data()}, result.sizes));
}

void full_shape(const Call& call) {
  call.shape_result(0, dtype_of(call.scalar(1)), call.integers(0));
}

void scalar_tensor_shape(const Call& call) { call.shape_result(0, DType::Float32, {}); }

void fill_with_tensor_shape(const Call& call) {
  const Tensor& value = call.tensor(1);
  if (value.rank() != 0) fail("its value should have no dimensions, but is {}", type_string(value));
  shape_like_self(call);
}

void fill_with_tensor(const Call& call) {
  copy_elements(call.result(), broadcast_to(call.tensor(1), call.result().sizes));
}

struct Progression {
  Scalar start;
  Scalar end;
  Scalar step;

  bool is_integral() const {
    return !std::holds_alternative<double>(start) && !std::holds_alternative<double>(end) &&
           !std::holds_alternative<double>(step);
  }

  int64_t length() const {
    const auto first = scalar_as<double>(start);
    const auto limit = scalar_as<double>(end);
    const auto stride = scalar_as<double>(step);
    const double steps = (limit - first) / stride;
    require(stride != 0 && steps >= 0 && steps < 0x1p56,
            "it cannot count from {} to {} in steps of {}", first, limit, stride);
    return is_integral() ? exact_length() : static_cast<int64_t>(std::ceil(steps));
  }

  // A double cannot tell large integers apart.
  int64_t exact_length() const {
    const bool rises = scalar_as<int64_t>(step) > 0;
    const Scalar& low = rises ? start : end;
    const Scalar& high = rises ? end : start;
    if (scalar_as<int64_t>(high) <= scalar_as<int64_t>(low)) return 0;
    const uint64_t distance = scalar_as<uint64_t>(high) - scalar_as<uint64_t>(low);
    const uint64_t stride = rises ? scalar_as<uint64_t>(step) : 0 - scalar_as<uint64_t>(step);
    return static_cast<int64_t>((distance - 1) / stride + 1);
  }

  // As in PyTorch, an integer result truncates the start and the step, and not each term.
  Scalar term(int64_t index, DType dtype) const {
    if (is_floating(dtype)) {
      return scalar_as<double>(start) + scalar_as<double>(step) * static_cast<double>(index);
    }
    return static_cast<int64_t>(scalar_as<uint64_t>(start) + scalar_as<uint64_t>(step) * index);
  }
};

Progression from_zero(const Call& call) { return {int64_t{0}, call.scalar(0), int64_t{1}}; }

Progression from_start(const Call& call) {
  return {call.scalar(0), call.scalar(1), call.scalar(2)};
}

template <Progression (*kRead)(const Call&)>
void arange_shape(const Call& call) {
  const Progression progression = kRead(call);
  call.shape_result(0, progression.is_integral() ? DType::Int64 : DType::Float32,
                    {progression.length()});
}

template <Progression (*kRead)(const Call&)>
void arange_kernel(const Call& call) {
  const Progression progression = kRead(call);
  const Tensor& result = call.result();
  for (int64_t i = 0; i < result.sizes[0]; ++i) {
    store(result, i * result.strides[0], progression.term(i, result.dtype));
  }
}

thread_local uint64_t random_state = 0;

// SplitMix64. The standard library's distributions differ from one platform to another.
uint64_t random_bits() {
  uint64_t bits = random_state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

int significand_bits(DType dtype) {
  if (dtype == DType::BFloat16) return 8;
  if (dtype == DType::Float16) return 11;
  return dtype == DType::Float32 ? 24 : 53;
}

// In [0, 1), and exact in `dtype`, so that storing it cannot round it up to 1.
double draw_uniform(DType dtype = DType::Float64) {
  const int bits = significand_bits(dtype);
  return std::ldexp(static_cast<double>(random_bits() >> (64 - bits)), -bits);
}

// The Box-Muller transform.
double draw_normal() {
  const double radius = std::sqrt(-2 * std::log(1 - draw_uniform()));
  return radius * std::cos(2 * std::numbers::pi * draw_uniform());
}

void rand_kernel(const Call& call) {
  const Tensor& result = call.result();
  for_each_offset<1>({&result},
                     [&](const auto& at) { store(result, at[0], draw_uniform(result.dtype)); });
}

void randn_kernel(const Call& call) {
  const Tensor& result = call.result();
  for_each_offset<1>({&result}, [&](const auto& at) { store(result, at[0], draw_normal()); });
}

void dropout_shape(const Call& call) {
  const double probability = call.real(1);
  require(probability >= 0 && probability <= 1, "{} is not a probability", probability);
  shape_like_self(call);
  call.shape_result(1, DType::Bool, call.tensor(0).sizes);
}

void dropout_kernel(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Tensor& result = call.result(0);
  const Tensor& mask = call.result(1);
  if (!call.is_none(2) && !call.flag(2)) {
    copy_elements(result, input);
    return fill_elements(mask, true);
  }
  const double kept_share = 1 - call.real(1);
  for_each_offset<3>({&input, &result, &mask}, [&](const auto& at) {
    const bool is_kept = draw_uniform() < kept_share;
    store(result, at[1], load_real(input, at[0]) * (is_kept ? 1 / kept_share : 0));
    store(mask, at[2], Scalar(is_kept));
  });
}

}  // namespace

void add_factory_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kFactory).add({
      {"aten::full.out", "default", "int[] size, Scalar fill_value -> Tensor", full_shape,
       fill_with_argument<1>},
      {"aten::scalar_tensor.out", "default", "Scalar s -> Tensor", scalar_tensor_shape,
       fill_with_argument<0>},
      {"aten::ones.out", "default", "int[] size -> Tensor", shape_from_size, ones_kernel},
      {"aten::zeros.out", "default", "int[] size -> Tensor", shape_from_size, zeros_kernel},
      {"aten::arange.out", "default", "Scalar end -> Tensor", arange_shape<from_zero>,
       arange_kernel<from_zero>},
      {"aten::arange.start_out", "start_step", "Scalar start, Scalar end, Scalar step=1 -> Tensor",
       arange_shape<from_start>, arange_kernel<from_start>},
  });
  table.group(kFactoryLike)
      .add({"aten::full_like.out", "default",
            "Tensor self, Scalar fill_value, MemoryFormat? memory_format=None -> Tensor",
            shape_like_self, fill_with_argument<1>});
  table.group(kScatter).add({
      {"aten::fill.Scalar_out", "Scalar", "Tensor self, Scalar value -> Tensor", shape_like_self,
       fill_with_argument<1>},
      {"aten::fill.Tensor_out", "Tensor", "Tensor self, Tensor value -> Tensor",
       fill_with_tensor_shape, fill_with_tensor},
  });
  table.group(kEmpty).add({
      // An empty tensor holds zeros, so that no run depends on what its memory held before.
      {"aten::empty.out", "memory_format", "int[] size, MemoryFormat? memory_format=None -> Tensor",
       shape_from_size, zeros_kernel},
      {"dim_order_ops::_empty_dim_order.out", "default",
       "int[] size, int[]? dim_order=None -> Tensor", shape_from_size, zeros_kernel},
  });
  const auto add_random = [&](Traits traits, Operator op) {
    op.is_random = true;
    table.group(traits).add(std::move(op));
  };
  add_random(kFactory,
             {"aten::rand.out", "default", "int[] size -> Tensor", shape_from_size, rand_kernel});
  add_random(kFactory,
             {"aten::randn.out", "default", "int[] size -> Tensor", shape_from_size, randn_kernel});
  add_random({Family::Dropout}, {"aten::native_dropout.out", "default",
                                 "Tensor input, float p, bool? train -> Tensor, Tensor",
                                 dropout_shape, dropout_kernel});
}

void seed_random_operators(uint64_t seed) { random_state = seed; }

}  // namespace etlens::movement
