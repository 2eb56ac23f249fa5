// Calls a program's forward method on input_0.npy and so on, and writes output_0.npy and so on.
#include <iostream>

#include <etlens/api/load.h>
#include <etlens/core/error.h>
#include <etlens/formats/npy/npy_folder.h>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "Usage: run_model MODEL.pte INPUT_FOLDER OUTPUT_FOLDER\n";
    return 2;
  }
  try {
    etlens::Module model = etlens::load(argv[1]);
    const std::vector<etlens::Value> inputs = etlens::read_npy_folder(argv[2], "input");
    const std::vector<etlens::Value> outputs = model.method("forward").run(inputs);
    for (const etlens::Value& output : outputs) std::cout << etlens::describe(output) << '\n';
    etlens::write_npy_folder(argv[3], "output", outputs);
  } catch (const etlens::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
