// Checks a finished program without running it.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include <etlens/analysis/memory/evidence.h>
#include <etlens/api/input_files.h>
#include <etlens/ops/stock_runtime.h>
#include <etlens/program/lifetimes.h>
#include <etlens/program/structure.h>

namespace etlens {

struct Finding {
  Problem problem;
  std::optional<Collision> collision;  // For the kind "overlap".
};

struct Verification {
  std::vector<Finding> problems;  // It will fail to load, or give wrong results.
  std::vector<Finding> warnings;
  std::set<KernelLibrary> kernel_libraries;  // That an app must link.
  size_t methods = 0;
  size_t instructions = 0;
};

/// `record` may be null, and the program need not be well formed. All methods, if `method` is
/// empty.
Verification verify(const Program& program, const Record* record, std::string_view method = {});

/// The same, with each method's evidence at hand.
Verification verify(const Program& program, std::span<const MethodEvidence> evidence,
                    std::string_view method = {});

/// Adds what keeps the stock runtime from loading the .pte as a whole. These findings name no
/// method.
void verify_loading(const File& pte, Verification& result);

/// All of that, for the program among `files`.
Verification verify(const InputFiles& files, std::string_view method);

}  // namespace etlens
