// Usage: runner file|mmap PROGRAM FOLDER [WEIGHTS]
//
// Makes one call for each of FOLDER/0, FOLDER/1 and so on, from their input_N to their output_N.
// Such a file holds a rank and sizes, as int32, and then the elements. It links only ExecuTorch, so
// that cross-compiling it takes seconds.
#include <filesystem>
#include <fstream>
#include <iostream>

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

namespace {

namespace fs = std::filesystem;
using executorch::extension::Module;
using executorch::extension::TensorPtr;

TensorPtr read_tensor(const fs::path& path, executorch::aten::ScalarType type) {
  std::ifstream file(path, std::ios::binary);
  int32_t rank = 0;
  file.read(reinterpret_cast<char*>(&rank), sizeof rank);
  std::vector<int32_t> sizes(rank);
  for (int32_t& size : sizes) file.read(reinterpret_cast<char*>(&size), sizeof size);
  std::vector<uint8_t> elements(std::istreambuf_iterator<char>(file), {});
  return executorch::extension::make_tensor_ptr(std::move(sizes), std::move(elements), type);
}

void write_tensor(const fs::path& path, const executorch::aten::Tensor& tensor) {
  std::ofstream file(path, std::ios::binary);
  const auto rank = static_cast<int32_t>(tensor.dim());
  file.write(reinterpret_cast<const char*>(&rank), sizeof rank);
  for (const int32_t size : tensor.sizes()) {
    file.write(reinterpret_cast<const char*>(&size), sizeof size);
  }
  file.write(tensor.const_data_ptr<char>(), static_cast<std::streamsize>(tensor.nbytes()));
}

bool make_call(Module& module, const fs::path& folder) {
  const auto meta = module.method_meta("forward");
  if (!meta.ok()) return false;
  std::vector<TensorPtr> tensors;
  std::vector<executorch::runtime::EValue> inputs;
  for (size_t i = 0; i < meta->num_inputs(); ++i) {
    tensors.push_back(read_tensor(folder / ("input_" + std::to_string(i)),
                                  meta->input_tensor_meta(i)->scalar_type()));
    inputs.emplace_back(*tensors.back());
  }
  const auto outputs = module.forward(inputs);
  if (!outputs.ok()) return false;
  for (size_t i = 0; i < outputs->size(); ++i) {
    write_tensor(folder / ("output_" + std::to_string(i)), outputs->at(i).toTensor());
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto mode = words.at(0) == "mmap" ? Module::LoadMode::Mmap : Module::LoadMode::File;
  const fs::path calls = words.at(2);
  Module module(words.at(1), std::vector(words.begin() + 3, words.end()), mode);
  for (int call = 0; fs::exists(calls / std::to_string(call)); ++call) {
    if (make_call(module, calls / std::to_string(call))) continue;
    std::cerr << "call " << call << " failed\n";
    return 1;
  }
  return 0;
}
