#include <bpte_generated.h>

#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/bpte/bpte_writer.h>
#include <etlens/formats/flatbuffer.h>

namespace etlens {
namespace {

using flatbuffers::FlatBufferBuilder;

auto aligned_bytes(FlatBufferBuilder& builder, const std::byte* data, size_t size,
                   size_t alignment) {
  if (size + builder.GetSize() + kMebibyte >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    throw Error("a bundle cannot be larger than 2 GiB", "Keep the weights in a .ptd");
  }
  builder.ForceVectorAlignment(size, 1, alignment);
  return builder.CreateVector(reinterpret_cast<const uint8_t*>(data), size);
}

flatbuffers::Offset<void> export_tensor(FlatBufferBuilder& builder, const Tensor& given) {
  Dims order = identity_order(given.rank());
  if (!given.is_contiguous()) {
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return given.strides[a] > given.strides[b]; });
  }
  const bool is_dense = given.is_contiguous() ||
                        dense_strides(given.sizes, order) == given.strides ||
                        given.span_bytes() == given.nbytes();
  const Tensor tensor = is_dense ? given : given.clone();
  if (!is_dense) order = identity_order(given.rank());
  const auto sizes = narrowed_vector<int32_t>(builder, tensor.sizes);
  const auto data = aligned_bytes(builder, tensor.data, tensor.nbytes(), 16);
  const auto dim_order = builder.CreateVector(std::vector<uint8_t>(order.begin(), order.end()));
  return bpte_fb::CreateTensor(builder, static_cast<int8_t>(tensor.dtype), sizes, data, dim_order)
      .Union();
}

auto export_values(FlatBufferBuilder& builder, const std::vector<Value>& values) {
  using Kind = bpte_fb::ValueContent;
  using Content = std::pair<Kind, flatbuffers::Offset<void>>;
  std::vector<flatbuffers::Offset<bpte_fb::Value>> offsets;
  for (const Value& value : values) {
    const Content content = match(
        value,
        [&](const Tensor& tensor) { return Content(Kind::Tensor, export_tensor(builder, tensor)); },
        [&](int64_t number) {
          return Content(Kind::Int, bpte_fb::CreateInt(builder, number).Union());
        },
        [&](bool flag) { return Content(Kind::Bool, bpte_fb::CreateBool(builder, flag).Union()); },
        [&](double real) {
          return Content(Kind::Double, bpte_fb::CreateDouble(builder, real).Union());
        },
        [&](const auto&) -> Content { fail("a bundle cannot hold {}", describe(value)); });
    offsets.push_back(bpte_fb::CreateValue(builder, content.first, content.second));
  }
  return builder.CreateVector(offsets);
}

}  // namespace

void write_bpte(const Bundle& bundle, const std::string& path) {
  FlatBufferBuilder builder;
  in_file(path, "Test a method whose inputs and outputs are tensors and numbers", [&] {
    const Bytes& bytes = bundle.program.bytes;
    const auto program = aligned_bytes(builder, bytes.data(), bytes.size(), 32);
    std::vector<flatbuffers::Offset<bpte_fb::TestSuite>> suites;
    for (const TestSuite& suite : bundle.suites) {
      std::vector<flatbuffers::Offset<bpte_fb::TestCase>> cases;
      for (const TestCase& test_case : suite.cases) {
        const auto inputs = export_values(builder, test_case.inputs);
        const auto outputs = export_values(builder, test_case.expected_outputs);
        cases.push_back(bpte_fb::CreateTestCase(builder, inputs, outputs));
      }
      suites.push_back(bpte_fb::CreateTestSuiteDirect(builder, suite.method.c_str(), &cases));
    }
    bpte_fb::FinishBundleBuffer(
        builder,
        bpte_fb::CreateBundle(builder, kBundleVersion, builder.CreateVector(suites), program));
  });
  OutputFile file(path);
  file.write(builder.GetBufferPointer(), builder.GetSize());
  file.commit();
}

}  // namespace etlens
