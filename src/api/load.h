// The short way in:
//
//     etlens::Module model = etlens::load("model.pte");
//     std::vector<etlens::Value> outputs = model.method("forward").run({image});
#pragma once

#include <string>
#include <vector>

#include <etlens/api/input_files.h>
#include <etlens/runtime/module.h>

namespace etlens {

constexpr size_t kMostThreads = 1024;

/// With the backends that etlens has, where the options name none of their own for those.
RunOptions with_built_in_backends(RunOptions options);

/// `mode` is "tuned", "faithful", or "plain" for the faithful mode on the plain kernels. The
/// other two keep their defaults where they are absent.
RunOptions run_options_for(std::string_view mode, std::optional<size_t> threads,
                           std::optional<size_t> max_steps);

/// Opens a .pte, or the program in a .bpte, with the .ptd files that hold its weights.
Module load(const std::string& path, RunOptions options = {},
            const std::vector<std::string>& weight_paths = {});
Module load(const InputFiles& files, RunOptions options = {});

}  // namespace etlens
