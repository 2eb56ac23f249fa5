#include <bpte_generated.h>

#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/formats/bpte/bpte.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/read_checks.h>

namespace etlens {
namespace {

using flatbuffers::FlatBufferBuilder;

constexpr std::string_view kBpteIdentifier = "BP08";
constexpr uint32_t kBundleVersion = 2;  // The newest of the schema, which etlens writes.

Value import_bundled_value(const bpte_fb::Value& source, const Bytes& file) {
  switch (source.content_type()) {
    case bpte_fb::ValueContent::Int:
      return union_member<bpte_fb::Int>(source.content()).value();
    case bpte_fb::ValueContent::Bool:
      return union_member<bpte_fb::Bool>(source.content()).value();
    case bpte_fb::ValueContent::Double:
      return union_member<bpte_fb::Double>(source.content()).value();
    case bpte_fb::ValueContent::Tensor: {
      const auto& tensor = union_member<bpte_fb::Tensor>(source.content());
      const Dims sizes = Dims::of(or_empty(tensor.sizes()));
      const Dims order = Dims::of(or_empty(tensor.dim_order()));
      return Tensor::view(dtype_from_code(tensor.dtype()), sizes,
                          order.empty() ? contiguous_strides(sizes) : dense_strides(sizes, order),
                          bytes_of(tensor.data(), file));
    }
    default:
      fail("a test case has a value of the unknown kind {}",
           static_cast<int>(source.content_type()));
  }
}

TestCase import_test_case(const bpte_fb::TestCase& source, const Bytes& file) {
  TestCase test_case;
  for (const auto* value : or_empty(source.inputs())) {
    test_case.inputs.push_back(import_bundled_value(*value, file));
  }
  for (const auto* value : or_empty(source.expected_outputs())) {
    test_case.expected_outputs.push_back(import_bundled_value(*value, file));
  }
  return test_case;
}

auto aligned_bytes(FlatBufferBuilder& builder, const std::byte* data, size_t size,
                   size_t alignment) {
  if (size + builder.GetSize() + kMebibyte >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    throw Error("a bundle cannot be larger than 2 GiB", "Keep the weights in a .ptd");
  }
  builder.ForceVectorAlignment(size, 1, alignment);
  return builder.CreateVector(reinterpret_cast<const uint8_t*>(data), size);
}

auto export_tensor(FlatBufferBuilder& builder, const Tensor& given) {
  Dims order = identity_order(given.rank());
  if (!given.is_contiguous()) {
    std::ranges::stable_sort(
        order, [&](int64_t a, int64_t b) { return given.strides[a] > given.strides[b]; });
  }
  const bool is_dense = given.is_contiguous() ||
                        dense_strides(given.sizes, order) == given.strides ||
                        given.span_bytes() == given.nbytes();
  const Tensor tensor = is_dense ? given : given.clone();
  if (!is_dense) order = identity_order(given.rank());
  const auto sizes = narrowed_vector<int32_t>(builder, tensor.sizes);
  const auto data = aligned_bytes(builder, tensor.data, tensor.nbytes(), 16);
  const auto dim_order = builder.CreateVector(std::vector<uint8_t>(order.begin(), order.end()));
  return bpte_fb::CreateTensor(builder, static_cast<int8_t>(tensor.dtype), sizes, data, dim_order);
}

auto export_values(FlatBufferBuilder& builder, const std::vector<Value>& values) {
  using Exported = flatbuffers::Offset<bpte_fb::Value>;
  const auto value_of = [&]<class Table>(flatbuffers::Offset<Table> content) {
    return bpte_fb::CreateValue(builder, bpte_fb::ValueContentTraits<Table>::enum_value,
                                content.Union());
  };
  return table_list(builder, values, [&](const Value& value) {
    return match(
        value, [&](const Tensor& tensor) { return value_of(export_tensor(builder, tensor)); },
        [&](int64_t number) { return value_of(bpte_fb::CreateInt(builder, number)); },
        [&](bool flag) { return value_of(bpte_fb::CreateBool(builder, flag)); },
        [&](double real) { return value_of(bpte_fb::CreateDouble(builder, real)); },
        [&](const auto&) -> Exported { fail("a bundle cannot hold {}", describe(value)); });
  });
}

}  // namespace

bool is_bpte(const Bytes& bytes) { return has_identifier_like(bytes, 4, kBpteIdentifier); }

Bundle read_bpte(const File& file) {
  return in_file(file.name, kCopyOrExportAgain, [&] {
    require(is_bpte(file.bytes), "it is not a .bpte bundle");
    require_known_identifier(file.bytes, 4, kBpteIdentifier);
    const auto& root = require_root<bpte_fb::Bundle>(file.bytes);
    require_known_version("the .bpte schema", root.version(), kBundleVersion);
    Bundle bundle{.program = {file.name, bytes_of(root.program(), file.bytes)}};
    require(reinterpret_cast<uintptr_t>(bundle.program.bytes.data()) % sizeof(uint64_t) == 0,
            "damaged: the program inside it is not aligned");
    Copier copy(file.bytes);
    for (const auto* source : or_empty(root.suites())) {
      TestSuite& suite = bundle.suites.emplace_back();
      suite.method = copy.text(source->method());
      for (const auto* test_case : or_empty(source->cases())) {
        suite.cases.push_back(import_test_case(*test_case, file.bytes));
      }
    }
    return bundle;
  });
}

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
