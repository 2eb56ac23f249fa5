#include <random>

#include <etlens/ops/elements.h>
#include <etlens/runtime/inputs.h>
#include <etlens/runtime/random_inputs.h>

namespace etlens {

std::vector<Value> random_inputs(const Method& method, uint32_t seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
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
