// A format that only this test knows is served by the commands as a built-in one is.
#include <deque>

#include <etlens/analysis/inspect/profile.h>
#include <etlens/analysis/overview/overview_of_files.h>
#include <etlens/api/load.h>
#include <etlens/api/recording.h>
#include <etlens/delegates/registry.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/views/program_view.h>

#include "support/tracing.h"
#include "support/writing_test.h"

namespace etlens {
namespace {

using ::testing::Contains;
using ::testing::Not;
using ::testing::Pair;

constexpr std::string_view kToyMagic = "TOY1";
constexpr int64_t kToyWidth = 256;
constexpr LayerKind kToyScale = {"Scale", "mul"};
constexpr LayerKind kToyRectify = {"Rectify", "relu", LayerKind::Clamp};

// relu(x * weight). The blob is the magic and then the weight.
class ToyPayload final : public Payload {
 public:
  ToyPayload(const DelegateFormat& toy, const Bytes& blob) : Payload(toy) {
    require(blob.has_at(0, kToyMagic), "it is no toy");
    values.assign(4, {.type_name = "real", .sizes = {kToyWidth}});
    values[1].constant = {blob.slice(kToyMagic.size(), kToyWidth * sizeof(float), "its weight")};
    layers = {{&kToyScale, {0, 1}, 2, 1}, {&kToyRectify, {2}, 3, 2}};
    inputs = {0};
    outputs = {3};
    sections = {{"headers", blob.slice(0, kToyMagic.size(), "its magic")}};
  }

  Model to_graph(const NamedData&, std::span<const TensorType> input_types, bool) const override {
    const auto named = [](const char* name) { return Argument{ValueName{name}}; };
    Model model;
    Graph& graph = model.exported.graph;
    graph.inputs = {named("x"), named("weight")};
    graph.tensor_types["x"] = input_types[0];
    graph.tensor_types["weight"] = static_type(DType::Float32, {kToyWidth});
    model.exported.input_roles = {{}, {PortRole::Kind::Parameter, "weight"}};
    model.weights["weight"] =
        Tensor::view(DType::Float32, {kToyWidth}, {1}, values[1].constant->bytes).clone();
    graph.nodes = {{.name = "scaled",
                    .op = "aten.mul.Tensor",
                    .inputs = {{"", named("x")}, {"", named("weight")}},
                    .outputs = {named("scaled")},
                    .origin = {.layer = 0}},
                   {.name = "y",
                    .op = "aten.relu.default",
                    .inputs = {{"", named("scaled")}},
                    .outputs = {named("y")},
                    .origin = {.layer = 1}}};
    graph.outputs = {named("y")};
    model.exported.output_roles = {{}};
    return model;
  }
};

class ToyFormat final : public DelegateFormat {
 public:
  ToyFormat()
      : DelegateFormat({.backend = "ToyBackend",
                        .name = "Toy",
                        .kinds = {&kToyScale, &kToyRectify},
                        .tail_padding = 8,
                        .can_run = true}) {}

  std::unique_ptr<const Payload> read(const Delegate& delegate) const override {
    return std::make_unique<ToyPayload>(*this, delegate.blob);
  }

 private:
  // Its own events are named like "toy_mul/7".
  DelegateEvent parse_backend_event(std::string_view name) const override {
    DelegateEvent event{name.substr(0, name.find('/')), name.starts_with("toy_")};
    if (event.title == "toy_mul") event.kinds = {&kToyScale};
    if (event.title == "toy_max") event.kinds = {&kToyRectify};
    return event;
  }
};

Bytes toy_blob(float weight) {
  const std::vector<float> weights(kToyWidth, weight);
  return Bytes::copy_of(
      format("{}{}", kToyMagic, Bytes::copy_of(weights.data(), kToyWidth * sizeof(float)).text()));
}

// One call for each blob, in a chain.
Program toy_program(const std::vector<Bytes>& blobs, const std::string& backend = "ToyBackend") {
  Method method{.name = "forward", .arena_sizes = {0, 0}};
  const auto add_tensor = [&] {
    method.values.emplace_back(TensorSpec{
        DType::Float32, {kToyWidth}, {0}, Dynamism::Static, Placement{1, method.arena_sizes[1]}});
    method.arena_sizes[1] += kToyWidth * sizeof(float);
    return static_cast<ValueId>(method.values.size() - 1);
  };
  method.inputs = method.outputs = {add_tensor()};
  for (const Bytes& blob : blobs) {
    const ValueId input = std::exchange(method.outputs[0], add_tensor());
    method.instructions.emplace_back(
        DelegateCall{static_cast<int32_t>(method.delegates.size()), {input, method.outputs[0]}});
    method.delegates.push_back({backend, blob});
  }
  return {.methods = {std::move(method)}};
}

// Logs as a device's backend would, and computes nothing.
class LoggingBackend final : public Backend {
 public:
  explicit LoggingBackend(std::vector<const char*> events) : events_(std::move(events)) {}

  std::unique_ptr<LoadedDelegate> load(const Delegate&, const NamedData&) override {
    auto loaded = std::make_unique<Loaded>();
    loaded->events = events_;
    return loaded;
  }

 private:
  struct Loaded final : LoadedDelegate {
    void call(std::span<Slot* const>, Workspace&, tracer::Tracer* tracer) override {
      for (const char* event : events) {
        const uint64_t now = tracer->now();
        tracer->log_delegate_span(tracer::DelegateId::named(event), now, now);
      }
    }

    std::vector<const char*> events;
  };

  std::vector<const char*> events_;
};

std::string listing_of(const Program& program) {
  return program_text(shown_program(program), /*with_memory=*/false, {});
}

Tensor toy_input(float element) { return floats({kToyWidth}, std::vector(kToyWidth, element)); }

Inspection inspection_of_call(const Program& program, RunOptions options = {}) {
  Recording recording;
  options.tracer = &recording.tracer();
  Module(program, with_built_in_backends(options)).method("forward").run({toy_input(1)});
  static std::deque<Trace> traces;  // An inspection points into its trace.
  return inspect(traces.emplace_back(trace_of(recording.tracer())), nullptr, &program);
}

std::map<std::string, std::optional<size_t>> layers_by_event(const Inspection& inspection) {
  std::map<std::string, std::optional<size_t>> layers;
  for (const InspectedEvent& event : inspection.blocks.back().events) {
    if (event.merged.site.in_delegate()) layers[event.merged.name] = event.attribution.layer;
  }
  return layers;
}

std::vector<std::string> operator_rows(const Inspection& inspection) {
  const Profile profile = profiles_of(inspection, {GroupBy::Op}).at(0);
  std::vector<std::string> names(profile.rows.size());
  std::ranges::transform(profile.rows, names.begin(), &ProfileRow::name);
  return names;
}

class DelegateFormats : public WritingTest {
 protected:
  static void SetUpTestSuite() {
    if (!format_of("ToyBackend").has_layers()) {
      register_delegate_format(std::make_unique<ToyFormat>());
    }
  }

  Overview overview_of_program(const Program& program) {
    write_pte(program, path("toy.pte"));
    return overview_of_files(
        CompareFiles({.files = {path("toy.pte")}}, CompareFiles::Needs::Anything));
  }
};

TEST_F(DelegateFormats, ABackendHasOneFormat) {
  EXPECT_THAT(error_from([] { register_delegate_format(std::make_unique<ToyFormat>()); }),
              HasSubstr("has a format already"));
}

TEST_F(DelegateFormats, ShowListsTheLayers) {
  const std::string text = listing_of(toy_program({toy_blob(2)}));
  EXPECT_THAT(text, HasSubstr("inside instruction 0: (v0: real[256]) -> (v3: real[256])"));
  EXPECT_THAT(text, HasSubstr("v2: real[256] = Scale(v0, const real[256])"));
  EXPECT_THAT(text, HasSubstr("v3: real[256] = Rectify(v2)"));
}

TEST_F(DelegateFormats, ADamagedBlobGetsAMessage) {
  const Program program = toy_program({Bytes::copy_of("junk")});
  EXPECT_THAT(listing_of(program), HasSubstr("inside instruction 0: it is no toy"));
  EXPECT_THAT(verify(program, nullptr).warnings.at(0).problem.message, HasSubstr("it is no toy"));
}

TEST_F(DelegateFormats, SizeCountsWeightsAndSections) {
  const Overview overview = overview_of_program(toy_program({toy_blob(2)}));
  std::map<std::string, uint64_t> bytes;
  for (const SizePart& part : overview.sizes.value().parts) bytes[part.kind] += part.bytes;
  EXPECT_THAT(bytes, Contains(Pair("Toy weights (float32)", 1024)));
  EXPECT_THAT(bytes, Contains(Pair("Toy headers", 4)));
}

TEST_F(DelegateFormats, TheReportDrawsTheLayers) {
  const Overview overview = overview_of_program(toy_program({toy_blob(2)}));
  EXPECT_EQ(join(overview.methods.at(0).nodes, " ", [](const auto& node) { return node.op; }),
            "input toy.Scale toy.Rectify output");
}

TEST_F(DelegateFormats, RunComputesTheGraph) {
  Module module(toy_program({toy_blob(2), toy_blob(5)}), with_built_in_backends({}));
  const auto first_result = [&](float input) {
    return std::get<Tensor>(module.method("forward").run({toy_input(input)})[0]).to_doubles()[0];
  };
  EXPECT_EQ(first_result(3), 30);
  EXPECT_EQ(first_result(-3), 0);
}

TEST_F(DelegateFormats, InspectGivesEmulatedEventsTheirLayers) {
  const Inspection inspection = inspection_of_call(toy_program({toy_blob(2)}));
  EXPECT_THAT(layers_by_event(inspection), ElementsAre(Pair("Rectify [node 1, handle 2]", 1),
                                                       Pair("Scale [node 0, handle 1]", 0)));
  EXPECT_THAT(operator_rows(inspection), Contains("Scale"));
}

TEST_F(DelegateFormats, InspectAlignsTheBackendsOwnEvents) {
  RunOptions options;
  options.backends["ToyBackend"] =
      std::make_shared<LoggingBackend>(std::vector{"toy_mul/7", "toy_max/8"});
  const Inspection inspection = inspection_of_call(toy_program({toy_blob(2)}), options);
  EXPECT_THAT(layers_by_event(inspection), ElementsAre(Pair("toy_max/8", 1), Pair("toy_mul/7", 0)));
  EXPECT_THAT(operator_rows(inspection), Contains("toy_mul"));
}

TEST_F(DelegateFormats, AnUnknownBackendsEventsAreNotReadAsAnothers) {
  RunOptions options;
  options.backends["NpuBackend"] = std::make_shared<LoggingBackend>(std::vector{"Add (ND) #2"});
  const Inspection inspection =
      inspection_of_call(toy_program({toy_blob(2)}, "NpuBackend"), options);
  EXPECT_THAT(layers_by_event(inspection), ElementsAre(Pair("Add (ND) #2", std::nullopt)));
  EXPECT_THAT(inspection.notes, Not(Contains(HasSubstr("XNNPACK"))));
}

TEST_F(DelegateFormats, EachBackendHasItsOwnPadding) {
  const auto padding = [](const std::string& backend) {
    return tail_padding_for(toy_program({toy_blob(2)}, backend).methods[0]);
  };
  EXPECT_EQ(padding("ToyBackend"), 8U);
  EXPECT_EQ(padding("XnnpackBackend"), 64U);
  EXPECT_EQ(padding("NpuBackend"), 0U);
}

TEST_F(DelegateFormats, DoctorGivesNoOtherBackendsAdvice) {
  // Equal blobs would be stored once.
  const Bytes longer = Bytes::copy_of(format("{}.", toy_blob(2).text()));
  const Overview overview = overview_of_program(toy_program({toy_blob(2), longer}));
  std::map<std::string, std::string> remedies;
  for (const Advice& advice : overview.diagnosis.findings) remedies[advice.kind] = advice.remedy;
  EXPECT_EQ(remedies["duplicate_weights"],
            "Each delegate call or method has a copy. Have one call read it.");
  EXPECT_TRUE(remedies.contains("needs_linking"));
}

}  // namespace
}  // namespace etlens
