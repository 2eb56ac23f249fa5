#include <cmath>
#include <random>

#include <etlens/ops/elements.h>
#include <etlens/runtime/inputs.h>
#include <etlens/runtime/random_inputs.h>

namespace etlens {
namespace {

// Marsaglia's polar method. Each library's std::normal_distribution gives other numbers, and a seed
// should mean the same on every system.
class NormalNumbers {
 public:
  double operator()(std::mt19937& random) {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    while (true) {
      const double x = signed_uniform(random);
      const double y = signed_uniform(random);
      const double square = x * x + y * y;
      if (square > 1 || square == 0) continue;
      const double factor = std::sqrt(-2 * std::log(square) / square);
      spare_ = x * factor;
      return y * factor;
    }
  }

 private:
  static double signed_uniform(std::mt19937& random) {
    const auto low = static_cast<double>(random());
    return (low + static_cast<double>(random()) * 0x1p32) * 0x1p-63 - 1;
  }

  std::optional<double> spare_;
};

}  // namespace

std::vector<Value> random_inputs(const Method& method, uint32_t seed) {
  std::mt19937 random(seed);
  NormalNumbers normal;
  std::vector<Value> inputs;
  for (const ValueId id : method.inputs) {
    const TensorSpec* spec = method.tensor(id);
    if (spec == nullptr) {
      inputs.push_back(exported_scalar(method.values[id]).value_or(None()));
      continue;
    }
    const Tensor tensor = Tensor::zeros(spec->dtype, spec->sizes);
    const Tensor reals = as_reals(tensor);
    for (int64_t i = 0, count = reals.numel(); i < count; ++i) {
      store(reals, i,
            is_floating(reals.dtype) ? normal(random) : static_cast<double>(random() % 2));
    }
    inputs.emplace_back(tensor);
  }
  return inputs;
}

}  // namespace etlens
