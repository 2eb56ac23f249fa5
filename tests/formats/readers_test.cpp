#include <random>

#include <etlens/formats/bpte/bpte.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/formats/ptd/ptd.h>
#include <etlens/formats/pte/pte_reader.h>
#include <etlens/program/structure.h>

#include "support/testing.h"

namespace etlens {
namespace {

TEST(Readers, AProgramsConstantsAreItsRecordsWeights) {
  const Program program = read_pte(fixture("models/mlp/model.pte"));
  const Record record(fixture("models/mlp/model.etrecord"));
  const TensorsByName weights = record.weights(record.methods().at(0).graph_name);
  ASSERT_FALSE(weights.empty());
  for (const auto& [name, weight] : weights) {
    bool is_found = false;
    for (const ValueSpec& value : program.method("forward").values) {
      const auto* spec = std::get_if<TensorSpec>(&value);
      is_found |= spec != nullptr && spec->data &&
                  same_bits(weight, Tensor::view(spec->dtype, spec->sizes,
                                                 contiguous_strides(spec->sizes), *spec->data));
    }
    EXPECT_TRUE(is_found) << name;
  }
}

TEST(Readers, ExternalWeightsAreFoundByName) {
  const NamedData data = read_ptd(fixture("models/external_weights/model.ptd"));
  const Record record(fixture("models/external_weights/model.etrecord"));
  const TensorsByName weights = record.weights(record.methods().at(0).graph_name);
  ASSERT_EQ(data.entries.size(), weights.size());
  for (const auto& [name, entry] : data.entries) {
    const Dims& sizes = entry.layout.value().sizes;
    EXPECT_TRUE(same_bits(weights.at(name), Tensor::view(entry.layout->dtype, sizes,
                                                         contiguous_strides(sizes), entry.bytes)));
  }
}

TEST(Readers, ABundleAndItsRecordAgreeOnTheTestCases) {
  const Bundle bundle = read_bpte(fixture("models/bundled/model.bpte"));
  const Record record(fixture("models/bundled/model.etrecord"));
  const std::vector<TestCase>& cases = bundle.suites.at(0).cases;
  ASSERT_EQ(cases.size(), 2U);
  EXPECT_TRUE(same_bits(cases[0].inputs.at(0), record.representative_inputs().value().at(0)));
  EXPECT_TRUE(
      same_bits(cases[1].expected_outputs.at(0), record.reference_outputs("forward").at(1).at(0)));
  EXPECT_EQ(read_pte(bundle.program).methods.size(), 1U);
}

TEST(Readers, ALoneMethodKeepsItsRealName) {
  EXPECT_EQ(Record(fixture("models/encode_only/model.etrecord")).methods().at(0).name, "encode");
}

// Any outcome but an Error or a result, such as a sanitizer's report, ends the test program.
template <class Read>
void expect_damage_is_survived(const std::string& path, Read read) {
  const std::string whole(fixture(path).bytes.text());
  const auto outcome = [&](std::string_view bytes) {
    return error_from([&] { read(File{"damaged", Bytes::copy_of(bytes)}); });
  };
  ASSERT_EQ(outcome(whole), "no error");
  for (size_t size = 0; size + 64 < whole.size(); size += whole.size() / 97) {
    EXPECT_THAT(outcome(whole.substr(0, size)), ::testing::StartsWith("damaged: ")) << size;
  }
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 3; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    EXPECT_THAT(outcome(bytes), ::testing::AnyOf("no error", ::testing::StartsWith("damaged: ")));
  }
}

TEST(Readers, SurviveTruncationAndFlippedBytes) {
  expect_damage_is_survived("models/cond/run.etdp", read_etdump);
  expect_damage_is_survived("models/external_weights/model.ptd", read_ptd);
  expect_damage_is_survived("models/mlp/model.pte",
                            [](const File& file) { require_well_formed(read_pte(file)); });
  expect_damage_is_survived("models/mlp/model.bpte",
                            [](const File& file) { read_pte(read_bpte(file).program); });
  expect_damage_is_survived("models/bundled/model.etrecord", [](const File& file) {
    const Record record(file);
    record.graph(record.methods()[0].graph_name);
    record.weights(record.methods()[0].graph_name);
    record.reference_outputs("forward");
  });
}

}  // namespace
}  // namespace etlens
