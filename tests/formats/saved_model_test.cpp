// Reading whole models, and writing them as records.
#include <etlens/compiler/compile.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/formats/etrecord/etrecord_writer.h>
#include <etlens/formats/pickle/torch_pickle_writer.h>
#include <etlens/formats/pt2/pt2_reader.h>
#include <etlens/formats/saved_model.h>
#include <etlens/formats/zip/zip.h>

#include "support/graph_builder.h"
#include "support/writing_test.h"

namespace etlens {
namespace {

Model exported_model(const std::string& name) {
  return read_pt2(fixture(format("models/{}/model.pt2", name)));
}

void expect_same_data(const Model& found, const Model& expected) {
  ASSERT_EQ(found.weights.size(), expected.weights.size());
  for (const auto& [name, weight] : expected.weights) {
    EXPECT_TRUE(same_bits(found.weights.at(name), weight)) << name;
  }
  ASSERT_EQ(found.sample_inputs.value().size(), expected.sample_inputs.value().size());
  for (size_t i = 0; i < expected.sample_inputs->size(); ++i) {
    EXPECT_TRUE(same_bits(found.sample_inputs->at(i), expected.sample_inputs->at(i)));
  }
}

class SavedModel : public WritingTest {
 protected:
  File written(ZipWriter zip) const {
    OutputFile file(path("a.zip"));
    std::move(zip).finish().write(file);
    file.commit();
    return open_file(path("a.zip"));
  }

  // The mlp's .pt2, without the entries that start with `dropped`.
  static ZipWriter mlp_without(std::initializer_list<std::string_view> dropped) {
    ZipReader original(fixture("models/mlp/model.pt2").bytes);
    original.enter_folder_of(kPt2Marker);
    ZipWriter zip;
    for (const auto& entry : original.entries()) {
      const auto is_dropped = [&](std::string_view start) {
        return entry.first.starts_with(start);
      };
      if (std::any_of(dropped.begin(), dropped.end(), is_dropped)) continue;
      zip.add(entry.first, ByteChain(original.read(entry.first)));
    }
    return zip;
  }

  Record recorded(const compiler::Compiled& compiled) const {
    write_etrecord(compiled.lowered, compiled.debug_maps, path("a.etrecord"));
    return Record(open_file(path("a.etrecord")));
  }
};

TEST_F(SavedModel, AnExportsWeightsAreViewsOfItsFileAndEqualItsRecords) {
  const File file = fixture("models/mlp/model.pt2");
  const Model model = read_pt2(file);
  ASSERT_FALSE(model.weights.empty());
  for (const auto& entry : model.weights) EXPECT_EQ(entry.second.owner, file.bytes.owner());
  const Record record(fixture("models/mlp/model.etrecord"));
  expect_same_data(record.model(record.methods().at(0)), model);
}

TEST_F(SavedModel, WeightsMayBePickledTogether) {
  const Model model = exported_model("mlp");
  TorchPickleWriter pickle;
  pickle.dict([&] {
    for (const auto& entry : model.weights) {
      pickle.value(entry.first);
      pickle.parameter(entry.second);
    }
  });
  ZipWriter zip = mlp_without({"data/weights/", "data/constants/"});
  zip.add("data/weights/model.pt", std::move(pickle).finish());
  expect_same_data(read_pt2(written(std::move(zip))), model);
}

TEST_F(SavedModel, UnreadableSampleInputsAreNoError) {
  ZipWriter zip = mlp_without({"data/sample_inputs/"});
  const Model without = read_pt2(written(zip));
  EXPECT_FALSE(without.sample_inputs);
  EXPECT_EQ(without.missing_example_reason, "");
  zip.add("data/sample_inputs/model.pt", "not a pickle");
  const Model damaged = read_pt2(written(zip));
  EXPECT_FALSE(damaged.sample_inputs);
  EXPECT_THAT(damaged.missing_example_reason, HasSubstr("its pickle has opcode"));
}

TEST_F(SavedModel, UnalignedWeightsThatShareBytesStillDo) {
  const Tensor whole = floats({2, 2}, {1, 2, 3, 4});
  const std::string_view elements(reinterpret_cast<const char*>(whole.data), whole.nbytes());
  const Bytes storage = Bytes::copy_of("x" + std::string(elements));
  const TensorsByName weights = {{"kv", Tensor::view(DType::Float32, {2, 2}, {2, 1}, storage, 1)},
                                 {"v", Tensor::view(DType::Float32, {2}, {1}, storage, 9)}};
  GraphBuilder g;
  g.input("kv", f32({2, 2}));
  g.input("v", f32({2}));
  ExportedGraph graph = g.model({"v"}).exported;
  graph.input_roles = {{PortRole::Kind::Buffer, "kv"}, {PortRole::Kind::Buffer, "v"}};

  const Model model = model_with_weights(graph, weights);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(model.weights.at("kv").data) % sizeof(float), 0U);
  EXPECT_EQ(model.weights.at("v").data, model.weights.at("kv").data + 8);
  EXPECT_THAT(model.weights.at("v").to_doubles(), ElementsAre(3, 4));
}

TEST_F(SavedModel, AMissingWeightIsNamed) {
  EXPECT_THAT(error_from([&] { read_pt2(written(mlp_without({"data/weights/"}))); }),
              HasSubstr("it has no data for the weight "));
}

TEST_F(SavedModel, AZipOfVeryManyEntriesTurnsZip64) {
  ZipWriter zip;
  for (int i = 0; i <= UINT16_MAX; ++i) zip.add(std::to_string(i), std::to_string(-i));
  const File file = written(std::move(zip));
  EXPECT_TRUE(file.bytes.has_at(file.bytes.size() - 42, "PK\x06\x07"));
  EXPECT_EQ(ZipReader(file.bytes).read("65535").text(), "-65535");
}

TEST_F(SavedModel, ARecordGivesBackTheLoweredModel) {
  for (const char* name : {"mlp", "containers", "stateful", "cond", "scan", "nested_control"}) {
    SCOPED_TRACE(name);
    const compiler::Compiled compiled = compiler::compile({exported_model(name)});
    const Record record = recorded(compiled);
    const Model copy = record.model(record.methods().at(0));
    expect_same_data(copy, compiled.lowered[0]);

    std::vector<const Node*> nodes;
    const Graph& top = compiled.lowered[0].exported.graph;
    top.for_each_node([&](const Node& node, const Graph&) { nodes.push_back(&node); });
    size_t count = 0;
    copy.exported.graph.for_each_node([&](const Node& node, const Graph& graph) {
      if (node.name.starts_with("literal_output_")) return;
      const Node& original = *nodes.at(count++);
      EXPECT_EQ(OpName(node.op).base, OpName(original.op).base);
      EXPECT_EQ(node.origin.debug_handle, original.origin.debug_handle);
      EXPECT_EQ(value_names(node.outputs).size(), original.outputs.size());
      for (const Node::Input& input : node.inputs) {
        for (const std::string_view used : value_names({&input.argument, 1})) {
          EXPECT_TRUE(graph.type_of(used) != nullptr ||
                      graph.scalar_types.contains(std::string(used)));
        }
      }
    });
    EXPECT_EQ(count, nodes.size());

    const DebugMap& map = record.methods()[0].debug_map;
    ASSERT_EQ(map.instructions.size(), compiled.debug_maps[0].instructions.size());
    for (const auto& [index, mapped] : compiled.debug_maps[0].instructions) {
      EXPECT_EQ(map.instructions.at(index).handles, mapped.handles);
    }
  }
}

TEST_F(SavedModel, ARecordSpellsOutWhatALoweredGraphLeavesImplicit) {
  GraphBuilder g;
  g.input("x", f32({2}));
  g.graph().scalar_types = {{"n", {ScalarType::Kind::Int, {9, "?"}}},
                            {"m", {ScalarType::Kind::Int, {10, "?"}}},
                            {"real", {ScalarType::Kind::Float}}};
  g.node({}, "aten.sym_size.int", {{"self", "x"}, {"dim", 0}}).outputs = {Arg("n")};
  g.node({}, "executorch_prim.add.Scalar", {{"a", "n"}, {"b", 1}}).outputs = {Arg("m")};
  g.node({}, "executorch_prim.truediv.Scalar", {{"a", "m"}, {"b", 2.0}}).outputs = {Arg("real")};
  const TensorType type{DType::Int32, {{10, "?"}, {3}}};
  g.node("y", type, "aten.full.default",
         {{"size", list_of({"m", 3})}, {"fill_value", -std::numeric_limits<double>::infinity()}});

  const Record record = recorded({.lowered = {g.model({"y"})}, .debug_maps = {{}}});
  const ExportedGraph copy = record.graph(record.methods().at(0).graph_name);
  EXPECT_EQ(text_of(copy.graph),
            "n = aten.sym_size.int(x, 0)\nm = _operator.add(n, 1)\n"
            "real = executorch_prim.truediv.Scalar(m, 2)\n"
            "y = aten.full.default([m, 3], -inf, i32)\nreturn y\n");
  EXPECT_NE(copy.graph.nodes[2].inputs[1].argument.get_if<double>(), nullptr);
  EXPECT_EQ(copy.graph.scalar_types.at("real").kind, ScalarType::Kind::Float);
  EXPECT_EQ(copy.symbol_ranges.at(copy.graph.type_of("y")->sizes[0].expression).max, 10);
}

}  // namespace
}  // namespace etlens
