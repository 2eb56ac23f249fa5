// The runner for `etlens run --on`, without the options that need the rest of etlens.
#include <cstdio>
#include <string_view>

#include "../serve.h"

int main(int argc, char** argv) {
  if (argc == 3 && std::string_view(argv[1]) == "--serve") {
    etlens::serve(argv[2]);
    return 0;
  }
  std::puts("Pass this file to etlens as --runner. etlens starts it with --serve FOLDER.");
  return 1;
}
