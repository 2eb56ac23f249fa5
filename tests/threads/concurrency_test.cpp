// What runs on several threads at once. `./dev test --threads` runs it under ThreadSanitizer.
#include <future>

#include <etlens/api/load.h>
#include <etlens/api/models.h>
#include <etlens/api/recording.h>
#include <etlens/compiler/compile.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/runtime/random_inputs.h>

#include "support/testing.h"

namespace etlens {
namespace {

constexpr size_t kThreads = 3;

template <class Work>
auto on_each_thread(const Work& work) {
  std::vector<std::future<decltype(work(0))>> futures;
  for (size_t i = 0; i < kThreads; ++i) futures.push_back(std::async(std::launch::async, work, i));
  std::vector<decltype(work(0))> results;
  results.reserve(kThreads);
  for (auto& future : futures) results.push_back(future.get());
  return results;
}

Tensor first_output(Executable& method) {
  return std::get<Tensor>(method.run(random_inputs(method.method(), 1)).at(0));
}

TEST(Concurrency, ModulesRunAndTraceSideBySide) {
  for (const char* name : {"cnn", "cnn/xnnpack", "transformer", "nested_control", "stateful"}) {
    const std::vector<Tensor> outputs = on_each_thread([&](size_t) {
      Recording recording;
      Module module = load(format("tests/fixtures/models/{}/model.pte", name),
                           {.threads = 2, .tracer = &recording.tracer()});
      Tensor output = first_output(module.method("forward"));
      EXPECT_FALSE(read_etdump(recording.dump("")).runs.empty());
      return output;
    });
    for (const Tensor& output : outputs) EXPECT_TRUE(same_bits(output, outputs[0])) << name;
  }
}

TEST(Concurrency, MethodsOfOneModuleLoadAndRunSideBySide) {
  const Model model = read_models(fixture("models/transformer/model.pt2")).at(0);
  std::vector<Model> models(kThreads, model);
  for (size_t i = 0; i < kThreads; ++i) models[i].name = format("method_{}", i);
  Module module(compiler::compile(models).program, {.threads = 2});
  const std::vector<Tensor> outputs =
      on_each_thread([&](size_t i) { return first_output(module.method(models[i].name)); });
  for (const Tensor& output : outputs) EXPECT_TRUE(same_bits(output, outputs[0]));
}

TEST(Concurrency, OneRecordCompilesOnSeveralThreads) {
  const Record record(fixture("models/cnn/model.etrecord"));
  const std::vector<size_t> counts = on_each_thread([&](size_t) {
    return compiler::compile({record.model(record.methods().at(0))})
        .program.methods.at(0)
        .instructions.size();
  });
  EXPECT_THAT(counts, ::testing::Each(::testing::AllOf(::testing::Gt(0U), counts[0])));
}

}  // namespace
}  // namespace etlens
