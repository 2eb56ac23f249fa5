#include <bpte_generated.h>

#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/versions.h>

namespace etlens {
namespace {

constexpr std::string_view kBpteIdentifier = "BP08";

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

}  // namespace etlens
