#include <random>

#include <etlens/formats/pte/pte_reader.h>
#include <etlens/runtime/module.h>
#include <etlens/runtime/random_inputs.h>

#include "support/testing.h"

namespace etlens {
namespace {

bool is_modest(const Method& method) {
  constexpr uint64_t kLimit = 1 << 20;
  return std::all_of(method.arena_sizes.begin(), method.arena_sizes.end(),
                     [](uint64_t size) { return size < kLimit; }) &&
         std::all_of(method.values.begin(), method.values.end(), [](const ValueSpec& value) {
           const auto* tensor = std::get_if<TensorSpec>(&value);
           return tensor == nullptr || tensor->nbytes() < kLimit;
         });
}

// Any outcome but a result or an Error, such as a sanitizer's report, ends the test program.
TEST(DamagedProgram, RunsOrIsRefused) {
  std::mt19937 random(5);
  size_t ran = 0;
  size_t refused = 0;
  for (const char* name : {"cnn", "transformer", "nested_control", "scan", "dynamic", "stateful"}) {
    const std::string whole(fixture(format("models/{}/model.pte", name)).bytes.text());
    for (int round = 0; round < 400; ++round) {
      std::string bytes = whole;
      for (int i = 0; i < 2; ++i) bytes[random() % bytes.size()] = static_cast<char>(random() % 12);
      const std::string outcome = error_from([&] {
        Module model(read_pte({name, Bytes::copy_of(bytes)}),
                     {.mode = round % 2 == 0 ? Mode::Tuned : Mode::Faithful,
                      .threads = 1,
                      .max_steps = 500});
        const Method& method = model.program().method("forward");
        require(is_modest(method), "too large for a test");
        model.method("forward").run(random_inputs(method, 0));
      });
      ++(outcome == "no error" ? ran : refused);
    }
  }
  EXPECT_GT(ran, 100U);
  EXPECT_GT(refused, 100U);
}

}  // namespace
}  // namespace etlens
