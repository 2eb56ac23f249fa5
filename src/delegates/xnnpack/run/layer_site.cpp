#include <cmath>
#include <utility>

#include <etlens/core/error.h>
#include <etlens/delegates/xnnpack/run/constants.h>
#include <etlens/delegates/xnnpack/run/layer_site.h>

namespace etlens::xnnpack {

size_t LayerSite::input(size_t position) const {
  require(position < layer.inputs.size() && layer.inputs[position], "it lacks an input");
  return *layer.inputs[position];
}

bool LayerSite::is_int8(size_t count) const {
  const auto has_levels = [](const BlobValue& value) {
    const Quantization& how = value.quantization;
    return value.datatype == Datatype::Int8 && how.scheme == Quantization::Scheme::PerTensor &&
           std::isnormal(how.scale) && how.scale > 0 && std::in_range<int8_t>(how.zero_point);
  };
  for (size_t position = 0; position < count; ++position) {
    if (!has_levels(spec(position))) return false;
  }
  return has_levels(output());
}

Dims LayerSite::common_order() const {
  Dims order = identity_order(output().sizes.size());
  int64_t largest = -1;
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    const int64_t count = element_count(spec(i).sizes);
    if (spec(i).constant || spec(i).sizes.size() != order.size() || count <= largest) continue;
    order = graph.stored(input(i)).order;
    largest = count;
  }
  return order;
}

Argument LayerSite::filter() const {
  // The tuned mode packs a filter straight from the blob, and keeps it in half precision.
  const DType dtype = dtype_of(spec(1).datatype);
  if (spec(1).constant && is_floating(dtype) && layer.kind != Kind::TransposedConvolution) {
    Argument filter = graph.constant(stored_constant(spec(1), named_data));
    if (const Dims order = torch_filter_order(layer); order != plain_order(1)) {
      filter = graph.call("permute_copy", {filter, integer_list(order)});
    }
    return dtype == DType::Float32 ? filter : graph.call("to.dtype", {filter, {DType::Float32}});
  }
  if (spec(1).constant) {
    return graph.constant(torch_filter(real_constant(spec(1), named_data), blob, layer));
  }
  require(layer.kind == Kind::FullyConnected, "its filter is not a constant");
  return graph.real(input(1), torch_filter_order(layer));
}

Argument LayerSite::bias() const {
  if (!layer.inputs[2]) return {};
  if (!scales_its_bias(blob, layer)) return plain(2);
  return graph.constant(scaled_bias(blob, layer, named_data));
}

}  // namespace etlens::xnnpack
