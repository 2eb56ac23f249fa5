#pragma once

#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/graph/model.h>

namespace etlens::xnnpack {

/// The blob as a graph of ATen operators, for inputs of these types, one for each that it uses.
///
/// Each layer dequantizes its inputs, computes in float32, clamps, and rounds to its result's type.
/// With `keeps_layers`, its last node gives just the blob's value; otherwise transposes may cancel.
Model import_blob(const Blob& blob, const NamedData& named_data,
                  std::span<const TensorType> input_types, bool keeps_layers);

}  // namespace etlens::xnnpack
