// The short way in:
//
//     etlens::Module model = etlens::load("model.pte");
//     std::vector<etlens::Value> outputs = model.method("forward").run({image});
#pragma once

#include <string>
#include <vector>

#include <etlens/runtime/module.h>

namespace etlens {

/// Opens a .pte, or the program in a .bpte, with the .ptd files that hold its weights.
Module load(const std::string& path, RunOptions options = {},
            const std::vector<std::string>& weight_paths = {});

}  // namespace etlens
