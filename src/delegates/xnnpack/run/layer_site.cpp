#include <etlens/core/error.h>
#include <etlens/delegates/xnnpack/run/constants.h>
#include <etlens/delegates/xnnpack/run/layer_site.h>

namespace etlens::xnnpack {

size_t LayerSite::input(size_t position) const {
  require(position < layer.inputs.size() && layer.inputs[position], "it lacks an input");
  return *layer.inputs[position];
}

bool LayerSite::is_int8(size_t position) const {
  return spec(position).datatype == Datatype::Int8 && !spec(position).constant;
}

bool LayerSite::is_integer_product() const {
  return facts_of(layer.kind).has_filter() && is_int8(0) && spec(1).constant &&
         output().datatype == Datatype::Int8 &&
         (!layer.inputs[2] || dtype_of(spec(2).datatype) == DType::Int32);
}

Argument LayerSite::operand(size_t position, const Dims& order) const {
  if (!is_integer_product()) return graph.real(input(position), order);
  if (position > 0) return graph.constant(levels_of(spec(position), named_data));
  return graph.reordered(graph.levels(input(position)), order);
}

Argument LayerSite::filter() const {
  if (spec(1).constant) {
    const Tensor stored =
        is_integer_product() ? levels_of(spec(1), named_data) : real_constant(spec(1), named_data);
    return graph.constant(torch_filter(stored, blob, layer));
  }
  require(layer.kind == Kind::FullyConnected, "its filter is not a constant");
  return graph.real(input(1), has_transposed_weights(layer) ? Dims{1, 0} : Dims{0, 1});
}

Argument LayerSite::bias() const {
  if (!layer.inputs[2]) return {};
  if (!scales_its_bias(blob, layer)) return plain(2);
  return graph.constant(scaled_bias(blob, layer, named_data));
}

}  // namespace etlens::xnnpack
