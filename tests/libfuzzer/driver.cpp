// Usage: etlens-fuzzer [--target=NAME [--seeds=DIR] [libFuzzer's arguments]]
// Without a target it lists them. With --seeds it first fills that folder.
#include <cstdlib>

#include <etlens/core/text.h>

#include "fuzz/targets.h"
#include "libfuzzer/mutations.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace etlens::fuzz {
namespace {

const Target* chosen_target = nullptr;

std::string_view option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return {};
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** values) {
  const std::span<char*> arguments(*values, *count);
  for (const Target& target : targets()) {
    if (target.name == option(arguments, "--target=")) chosen_target = &target;
  }
  if (chosen_target == nullptr) {
    for (const Target& target : targets()) fmt::print("{}\n", target.name);
    std::exit(arguments.size() > 1 ? 2 : 0);
  }
  if (const std::string_view folder = option(arguments, "--seeds="); !folder.empty()) {
    size_t number = 0;
    for (const std::string& seed : chosen_target->seeds()) {
      write_file(format("{}/seed-{}", folder, number++), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosen_target->accepts({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  Random random(seed);
  if (chosen_target->shape == Shape::Stream || random() % 20 == 0) {
    return LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(data), size, max_size);
  }
  if (chosen_target->shape == Shape::Offsets) {
    mutate_in_place({data, size}, random);
    return size;
  }
  std::string text(data, size);
  mutate_words(text, random);
  return text.size() <= max_size ? text.copy(data, text.size()) : size;
}

}  // namespace etlens::fuzz
