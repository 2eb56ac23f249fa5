#include <cmath>
#include <ptd_generated.h>
#include <pte_generated.h>

#include <etlens/core/overloaded.h>
#include <etlens/formats/ptd/ptd.h>
#include <etlens/formats/pte/pte_reader.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/formats/tree_spec_text.h>

#include "support/method_builder.h"
#include "support/writing_test.h"

namespace etlens {
namespace {

using PteWriter = WritingTest;

std::string spelled(const ValueSpec& value) {
  return match(
      value, [](None) { return std::string(); },
      [](const TensorSpec& tensor) {
        const Placement place = tensor.placement.value_or(Placement());
        return format("{} {} {} {}+{} {} {}", type_string(tensor.dtype, tensor.sizes),
                      to_string(tensor.dim_order), static_cast<int>(tensor.dynamism), place.arena,
                      place.offset, tensor.is_external ? tensor.name : "",
                      tensor.data ? tensor.data->text() : "no data");
      },
      [](const IntList& list) { return join(list.items); },
      [](const TensorList& list) { return format("{} {}", list.is_optional, join(list.items)); },
      []<class T>(const std::vector<T>& items) { return join(items); },
      [](const auto& literal) { return format("{}", literal); });
}

std::string spelled(const Instruction& instruction) {
  return match(
      instruction,
      [](const KernelCall& call) { return format("{}({})", call.op, join(call.args)); },
      [](const DelegateCall& call) {
        return format("delegate {}({})", call.delegate, join(call.args));
      },
      [](const MoveCall& call) { return format("move {} {}", call.from, call.to); },
      [](const JumpFalseCall& call) {
        return format("jump {} {}", call.condition, call.destination);
      },
      [](const FreeCall& call) { return format("free {}", call.value); });
}

std::vector<std::string> lines_of(const Program& program) {
  std::vector<std::string> lines;
  for (const Method& method : program.methods) {
    lines.push_back(format("{}: {}; {}; {}", method.name, join(method.inputs), join(method.outputs),
                           join(method.arena_sizes)));
    for (const auto& tree : {method.input_tree, method.output_tree}) {
      lines.push_back(tree ? tree_spec_json(*tree) : "");
    }
    for (const ValueSpec& value : method.values) {
      lines.push_back(format("{}: {}", value.index(), spelled(value)));
    }
    for (const Instruction& step : method.instructions) lines.push_back(spelled(step));
    for (const OperatorName& op : method.operators) lines.push_back(op.full());
    for (const Delegate& each : method.delegates) {
      lines.push_back(format("{} {}", each.backend, each.blob.text()));
    }
  }
  for (const auto& [key, entry] : program.named_data.entries) {
    lines.push_back(format("{} {}", key, entry.bytes.text()));
  }
  return lines;
}

TensorSpec filled_constant(const std::string& name, const Dims& sizes, char byte) {
  return {.dtype = DType::UInt8,
          .sizes = sizes,
          .dim_order = identity_order(sizes.size()),
          .data = Bytes::copy_of(std::string(element_count(sizes), byte)),
          .name = name};
}

Program program_of(const std::vector<std::vector<ValueSpec>>& values_by_method) {
  Program program;
  for (const std::vector<ValueSpec>& values : values_by_method) {
    MethodBuilder builder;
    builder.method.name = format("method_{}", program.methods.size());
    builder.method.values = values;
    program.methods.push_back(builder.returning(0));
  }
  return program;
}

TEST_F(PteWriter, EveryRealProgramComesBackAsItWas) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/fixtures/models")) {
    if (entry.path().extension() != ".pte") continue;
    const Program original = read_pte(open_file(entry.path().string()));
    write_pte(original, path("a.pte"));
    const Program copy = read_pte(open_file(path("a.pte")));
    EXPECT_EQ(lines_of(copy), lines_of(original)) << entry.path();
    write_pte(copy, path("b.pte"));
    EXPECT_TRUE(open_file(path("a.pte")).bytes.text() == open_file(path("b.pte")).bytes.text());
    ++count;
  }
  EXPECT_GT(count, 20U);
}

TEST_F(PteWriter, KeepsTheValuesThatAreEasilyLost) {
  TensorSpec state = filled_constant("cache", {3}, 's');
  state.placement = Placement{1, uint64_t{5} << 32 | 16};
  const Program program =
      program_of({{-0.0, std::vector<bool>{true, false}, std::vector<double>(),
                   TensorList{{-1}, true}, filled_constant("", {0}, 0), state}});
  write_pte(program, path("a.pte"));
  const Program copy = read_pte(open_file(path("a.pte")));
  EXPECT_EQ(lines_of(copy), lines_of(program));
  EXPECT_TRUE(std::signbit(std::get<double>(copy.methods[0].values[0])));
  EXPECT_EQ(copy.methods[0].tensor(5)->name, "cache");
}

TEST_F(PteWriter, StoresEqualConstantsOnceAcrossMethods) {
  write_pte(program_of({{filled_constant("a", {10'000}, 'x'), filled_constant("b", {10'000}, 'y')},
                        {filled_constant("c", {100, 100}, 'x')}}),
            path("a.pte"));
  const File file = open_file(path("a.pte"));
  const Program copy = read_pte(file);
  EXPECT_LT(file.bytes.size(), 22'000U);
  EXPECT_EQ(copy.methods[0].tensor(0)->data->data(), copy.methods[1].tensor(0)->data->data());
  EXPECT_EQ(copy.methods[0].tensor(1)->data->text(), std::string(10'000, 'y'));
}

TEST_F(PteWriter, GivesEachExternalTensorAKeyOfItsOwn) {
  const Program program = program_of({{filled_constant("w", {4}, 'x')},
                                      {filled_constant("w", {4}, 'y')},
                                      {filled_constant("w", {2, 2}, 'x')},
                                      {filled_constant("w", {4}, 'x')}});
  write_pte(program, path("a.pte"), path("a.ptd"));
  const Program copy = read_pte(open_file(path("a.pte")));
  const NamedData weights = read_ptd(open_file(path("a.ptd")));
  ASSERT_EQ(weights.entries.size(), 3U);
  for (size_t i = 0; i < program.methods.size(); ++i) {
    const TensorSpec& tensor = *copy.methods[i].tensor(0);
    EXPECT_TRUE(tensor.is_external && !tensor.data);
    const NamedData::Entry& entry = weights.entries.at(tensor.name);
    EXPECT_EQ(entry.bytes.text(), program.methods[i].tensor(0)->data->text());
    EXPECT_EQ(entry.layout.value().sizes, tensor.sizes);
  }
  EXPECT_EQ(weights.entries.at("w").bytes.data(), weights.entries.at("w#3").bytes.data());
}

// A table that is also a delegate's weight, between two other constants.
Program program_with_tied_table() {
  Program program =
      program_of({{filled_constant("first", {40}, 'f'), filled_constant("table", {10'000}, 't'),
                   filled_constant("last", {32}, 'l')}});
  program.methods[0].delegates = {{"Toy", Bytes::copy_of("blob")}, {"Toy", Bytes()}};
  program.named_data.entries = {{"bias", {Bytes::copy_of("bias")}},
                                {"head", {Bytes::copy_of(std::string(10'000, 't'))}},
                                {"last", {Bytes::copy_of("not the constant")}}};
  return program;
}

TEST_F(PteWriter, StoresNamedDataThatIsAlsoAConstantOnce) {
  const Program program = program_with_tied_table();
  const File file{"a.pte", pte_bytes(program)};
  const Program copy = read_pte(file);
  EXPECT_EQ(lines_of(copy), lines_of(program));
  EXPECT_LT(file.bytes.size(), 12'000U);
  EXPECT_EQ(copy.named_data.entries.at("head").bytes.data(),
            copy.methods[0].tensor(1)->data->data());
  const auto& segments = *pte_fb::GetProgram(file.bytes.data())->segments();
  for (uint32_t i = 1; i < segments.size(); ++i) {
    EXPECT_LE(segments[i - 1]->offset(), segments[i]->offset());
  }
}

TEST_F(PteWriter, MovesNamedDataToTheWeightsFile) {
  const Program program = program_with_tied_table();
  write_pte(program, path("a.pte"), path("a.ptd"));
  const Program copy = read_pte(open_file(path("a.pte")));
  const NamedData weights = read_ptd(open_file(path("a.ptd")));
  EXPECT_TRUE(copy.named_data.entries.empty());
  for (const auto& [key, entry] : program.named_data.entries) {
    EXPECT_EQ(weights.entries.at(key).bytes.text(), entry.bytes.text());
  }
  EXPECT_EQ(weights.entries.at("head").bytes.data(), weights.entries.at("table").bytes.data());
  EXPECT_EQ(copy.methods[0].tensor(2)->name, "last#2");
  EXPECT_EQ(weights.entries.at("last#2").bytes.text(), std::string(32, 'l'));
}

TEST_F(PteWriter, LeavesRoomForADelegateToReadPastAConstant) {
  Program program = program_of({{filled_constant("w", {32}, 'w')}});
  const auto segment_sizes = [&] {
    const Bytes pte = pte_bytes(program);
    const pte_fb::Program& root = *pte_fb::GetProgram(pte.data());
    write_pte(program, path("a.pte"), path("a.ptd"));
    const Bytes ptd = open_file(path("a.ptd")).bytes;
    return std::vector{root.segments()->Get(root.constants()->segment())->size(),
                       ptd_fb::GetWeights(ptd.data())->segments()->Get(0)->size()};
  };
  EXPECT_THAT(segment_sizes(), testing::ElementsAre(32, 32));
  program.methods[0].delegates = {{"Toy", Bytes::copy_of("blob")}};
  EXPECT_THAT(segment_sizes(), testing::ElementsAre(48, 48));
}

TEST_F(PteWriter, AlignsSmallNamedDataTo16BytesOnly) {
  Program program = program_of({{filled_constant("w", {4}, 'w')}});
  for (char byte = 'a'; byte < 'd'; ++byte) {
    program.named_data.entries[{byte}] = {Bytes::copy_of(std::string(20, byte))};
  }
  const Program copy = read_pte({"a.pte", pte_bytes(program)});
  const std::byte* first = copy.named_data.entries.at("a").bytes.data();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % 16, 0U);
  EXPECT_EQ(copy.named_data.entries.at("c").bytes.data() - first, 64);
}

TEST_F(PteWriter, RefusesMoreTablesThanTheStockRuntimeLoads) {
  Program program{.methods = {{.name = "forward"}}};
  program.methods[0].values.resize(500'000);  // Two tables each.
  EXPECT_THAT(error_from([&] { write_pte(program, path("a.pte")); }),
              HasSubstr("more than 1,000,000 FlatBuffers tables"));
  EXPECT_TRUE(has_no_files());
}

TEST_F(PteWriter, LeavesNoFileWhenItFails) {
  const Program program = program_of({{filled_constant("w", {4}, 'x')}});
  EXPECT_THAT(error_from([&] { write_pte(program, path("a.pte"), path("absent/a.ptd")); }),
              HasSubstr("a.ptd: cannot write it"));
  EXPECT_THAT(error_from([&] { write_pte(program, path("absent/a.pte"), path("a.ptd")); }),
              HasSubstr("a.pte: cannot write it"));
  const TensorSpec huge{DType::UInt8, {int64_t{1} << 31}, {0}};
  EXPECT_THAT(error_from([&] { write_pte(program_of({{huge}}), path("a.pte"), path("a.ptd")); }),
              HasSubstr("too large"));
  EXPECT_TRUE(has_no_files());
}

}  // namespace
}  // namespace etlens
