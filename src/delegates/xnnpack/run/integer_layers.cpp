#include <cmath>

#include <etlens/core/error.h>
#include <etlens/delegates/xnnpack/run/constants.h>
#include <etlens/delegates/xnnpack/run/layers.h>
#include <etlens/ops/elements.h>

namespace etlens::xnnpack {

bool is_integer_sum(const LayerSite& at) {
  return (at.layer.kind == Kind::Add || at.layer.kind == Kind::Subtract) && at.is_int8(0) &&
         at.is_int8(1) && at.output().datatype == Datatype::Int8;
}

// Its factors have 21 bits, and it rounds halves up.
Held integer_sum(const LayerSite& at) {
  const float left = at.spec(0).quantization.scale / at.output().quantization.scale;
  const float right = at.spec(1).quantization.scale / at.output().quantization.scale;
  require(std::isnormal(left) && std::isnormal(right), "its scales make no sense");
  const int shift = 20 - std::ilogb(std::max(left, right));
  const Dims order = at.spec(0).sizes.size() == at.output().sizes.size()
                         ? at.graph.stored(at.input(0)).order
                         : identity_order(at.output().sizes.size());
  const auto term = [&](size_t position, double factor) {
    const Argument levels = at.graph.reordered(at.graph.levels(at.input(position)), order);
    return at.graph.call("mul.Scalar",
                         {at.graph.call("to.dtype", {levels, {DType::Float64}}),
                          {std::ldexp(std::rint(std::ldexp(factor, shift)), -shift)}});
  };
  const Argument sum = at.graph.call(
      "add.Tensor", {term(0, left), term(1, at.layer.kind == Kind::Add ? right : -right)});
  const Argument rounded = at.graph.call("floor", {at.graph.call("add.Scalar", {sum, {0.5}})});
  return {at.graph.call("to.dtype", {rounded, {DType::Float32}}), order};
}

Held requantized(const LayerSite& at, const Held& sums) {
  const std::vector<double> scales = scales_of(at.spec(1), at.named_data);
  const Tensor factors = Tensor::zeros(DType::Float32, {std::ssize(scales)});
  for (int64_t i = 0; i < std::ssize(scales); ++i) {
    const float factor = at.spec(0).quantization.scale * static_cast<float>(scales[i]) /
                         at.output().quantization.scale;
    store(factors, i, double{factor});
  }
  const Argument by_channel = at.graph.reordered({at.graph.constant(factors), {0}}, sums.order);
  return {at.graph.call("mul.Tensor", {sums.tensor, by_channel}), sums.order};
}

}  // namespace etlens::xnnpack
