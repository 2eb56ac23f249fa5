// Operators that draw random numbers.
#include <cmath>
#include <numbers>

#include <etlens/ops/data/movement.h>
#include <etlens/ops/data/random.h>
#include <etlens/ops/families.h>

namespace etlens {
namespace {

using namespace movement;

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

void seed_random_operators(uint64_t seed) { random_state = seed; }

void add_random_operators(OperatorTable& table) {
  using namespace traits;
  const auto add = [&](Traits traits, Operator op) {
    op.is_random = true;
    table.group(traits).add(std::move(op));
  };
  add(kFactory,
      {"aten::rand.out", "default", "int[] size -> Tensor", shape_from_size, rand_kernel});
  add(kFactory,
      {"aten::randn.out", "default", "int[] size -> Tensor", shape_from_size, randn_kernel});
  add({Family::Dropout},
      {"aten::native_dropout.out", "default",
       "Tensor input, float p, bool? train -> Tensor, Tensor", dropout_shape, dropout_kernel});
}

}  // namespace etlens
