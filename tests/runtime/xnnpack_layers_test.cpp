// Small blobs, with layers in forms that upstream's exporter never writes.
#include <etlens/delegates/compiled_payload.h>
#include <etlens/delegates/registry.h>
#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/delegates/xnnpack/workspace.h>
#include <etlens/delegates/xnnpack/xnnpack_format.h>
#include <etlens/delegates/xnnpack/xnnpack_payload.h>
#include <etlens/ops/elements.h>

#include "support/testing.h"

namespace etlens::xnnpack {
namespace {

using testing::ElementsAre;

// Consecutive numbers from `first`.
Tensor ramp(const Dims& sizes, double first = 0, DType dtype = DType::Float32) {
  Tensor tensor = Tensor::zeros(dtype, sizes);
  for (int64_t i = 0; i < tensor.numel(); ++i) store(tensor, i, first + static_cast<double>(i));
  return tensor;
}

BlobValue floats(const Dims& sizes) { return {Datatype::Float32, sizes}; }

PayloadConstant bytes_of(const Tensor& tensor) {
  return {Bytes::copy_of({reinterpret_cast<const char*>(tensor.data), tensor.nbytes()})};
}

// The layer reads all of `values` but the last. Inputs are dynamic, up to those values' sizes.
Tensor result_of(Layer layer, const std::vector<BlobValue>& values,
                 const std::vector<Value>& inputs) {
  Blob blob{.values = values, .outputs = {values.size() - 1}};
  std::vector<InputShapes> shapes;
  layer.output = blob.outputs[0];
  for (size_t i = 0; i < layer.output; ++i) {
    layer.inputs.emplace_back(i);
    if (values[i].constant) continue;
    blob.inputs.emplace_back(i);
    shapes.push_back({values[i].sizes, true});
  }
  blob.layers = {layer};
  const auto payload = read_payload(format_of(kBackend), write_xnnpack(blob));
  std::vector<Tensor> results;
  for (const Mode mode : {Mode::Faithful, Mode::Tuned}) {
    CompiledPayload compiled(*payload, {}, shapes, {.mode = mode, .threads = 1});
    compiled.start(inputs);
    while (compiled.step()) {
    }
    results.push_back(std::get<Tensor>(compiled.output(0)).clone());
  }
  EXPECT_TRUE(same_bits(results[0], results[1]));
  return results[0];
}

TEST(XnnpackLayers, GlobalAveragePoolingTakesAnyRank) {
  const Tensor dropped =
      result_of({Kind::GlobalAveragePooling}, {floats({2, 3, 2}), floats({2})}, {ramp({2, 2, 2})});
  EXPECT_EQ(dropped.sizes, Dims{2});
  EXPECT_THAT(dropped.to_doubles(), ElementsAre(3, 4));
  const Tensor kept = result_of({.kind = Kind::GlobalAveragePooling, .flags = 0x40},
                                {floats({1, 2, 1, 1, 3, 1}), floats({1, 2, 1, 1, 1, 1})},
                                {ramp({1, 2, 1, 1, 3, 1})});
  EXPECT_EQ(kept.sizes, (Dims{1, 2, 1, 1, 1, 1}));
  EXPECT_THAT(kept.to_doubles(), ElementsAre(1, 4));
}

TEST(XnnpackLayers, ASliceStopsAtTheEnd) {
  const Layer slice{.kind = Kind::Slice, .numbers = {2}, .lists = {{0, 1}, {0, 1000}}};
  const Tensor rest = result_of(slice, {floats({4, 8}), floats({4, 7})}, {ramp({2, 3})});
  EXPECT_EQ(rest.sizes, (Dims{2, 2}));
  EXPECT_THAT(rest.to_doubles(), ElementsAre(1, 2, 4, 5));
}

TEST(XnnpackLayers, MovingIntegersKeepsEveryBit) {
  constexpr double kBeyondFloats = (1 << 30) + 1;
  const Layer reshape{.kind = Kind::Reshape, .numbers = {1}, .lists = {{0}}};
  const Tensor flat =
      result_of(reshape, {{Datatype::PlainInt32, {1, 2}}, {Datatype::PlainInt32, {2}}},
                {ramp({1, 2}, kBeyondFloats, DType::Int32)});
  EXPECT_THAT(flat.to_doubles(), ElementsAre(kBeyondFloats, kBeyondFloats + 1));
}

TEST(XnnpackLayers, BinaryLayersBroadcast) {
  const Tensor sloped = result_of({Kind::Prelu}, {floats({2, 2}), floats({2, 1}), floats({2, 2})},
                                  {ramp({2, 2}, -3), ramp({2, 1}, 2)});
  EXPECT_THAT(sloped.to_doubles(), ElementsAre(-6, -4, -3, 0));
  const Tensor difference = result_of(
      {Kind::Subtract}, {floats({}), floats({1, 3}), floats({1, 3})}, {ramp({}, 5), ramp({1, 2})});
  EXPECT_THAT(difference.to_doubles(), ElementsAre(5, 4));
  const Tensor scalar =
      result_of({Kind::Multiply}, {floats({}), floats({}), floats({})}, {ramp({}, 5), ramp({}, 3)});
  EXPECT_EQ(scalar.rank(), 0);
  EXPECT_THAT(scalar.to_doubles(), ElementsAre(15));
}

TEST(XnnpackLayers, AMatrixProductBroadcastsItsBatches) {
  const Tensor product =
      result_of({.kind = Kind::BatchMatrixMultiply, .flags = 1},
                {floats({2, 1, 2, 1, 2}), floats({2, 1, 4, 2}), floats({2, 2, 2, 1, 4})},
                {ramp({1, 1, 2, 1, 2}), ramp({2, 1, 1, 2})});
  EXPECT_EQ(product.sizes, (Dims{1, 2, 2, 1, 1}));
  EXPECT_THAT(product.to_doubles(), ElementsAre(1, 3, 3, 13));
}

TEST(XnnpackLayers, AWeightOnlyLayerScalesItsBias) {
  const BlobValue filter{Datatype::ChannelInt8,
                         {2, 2},
                         {.scheme = Quantization::Scheme::PerChannel, .scales = {0.5, 2}},
                         bytes_of(ramp({2, 2}, 1, DType::Int8))};
  const BlobValue bias{Datatype::Float32, {2}, {}, bytes_of(ramp({2}, 10))};
  const Tensor result = result_of(
      {Kind::FullyConnected}, {floats({1, 2}), filter, bias, floats({1, 2})}, {ramp({1, 2}, 1)});
  EXPECT_THAT(result.to_doubles(), ElementsAre((5 + 10) * 0.5, (11 + 11) * 2));
}

TEST(XnnpackLayers, AnUnsignedFilterHasAZeroPoint) {
  const auto bytes = [](const Dims& sizes, int32_t zero_point) {
    return BlobValue{Datatype::UInt8, sizes, {Quantization::Scheme::PerTensor, 0.5, zero_point}};
  };
  BlobValue filter = bytes({2, 2}, 201);
  filter.constant = bytes_of(ramp({2, 2}, 200, DType::UInt8));
  const BlobValue bias{Datatype::Int32,
                       {2},
                       {Quantization::Scheme::PerTensor, 0.25},
                       bytes_of(ramp({2}, 4, DType::Int32))};
  const Tensor result =
      result_of({Kind::FullyConnected}, {bytes({1, 2}, 120), filter, bias, bytes({1, 2}, 150)},
                {ramp({1, 2}, 129, DType::UInt8)});
  EXPECT_THAT(result.to_doubles(), ElementsAre(150 - 2, 150 + 17));  // -2.5 rounds to even.
}

TEST(XnnpackWorkspace, CountsWhatIsNeitherInPlaceNorMergedNorTheCallers) {
  const Blob blob{
      .values = std::vector(7, floats({1, 4, 4})),
      .layers = {{Kind::Sigmoid, {0}, 1},
                 {Kind::Tanh, {1}, 2},  // In place.
                 {.kind = Kind::Transpose, .inputs = {2}, .output = 3, .lists = {{0, 2, 1}}},
                 {Kind::BatchMatrixMultiply, {0, 3}, 4},  // It takes the transpose in.
                 {Kind::Exp, {4}, 5},  // Not in place, as its input is read again.
                 {Kind::Add, {4, 5}, 6}},
      .inputs = {0},
      .outputs = {6}};
  std::vector<std::tuple<size_t, size_t, std::optional<size_t>>> found;
  for (const WorkspaceBuffer& buffer : workspace_buffers_of(blob)) {
    EXPECT_EQ(buffer.bytes, 64);
    found.emplace_back(buffer.first_layer, buffer.last_layer, buffer.value);
  }
  EXPECT_EQ(found, (decltype(found){{0, 3, 1}, {3, 3, std::nullopt}, {3, 5, 4}, {4, 5, 5}}));
}

}  // namespace
}  // namespace etlens::xnnpack
