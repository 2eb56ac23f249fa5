// The methods that `show` lists, joined with the record and with their delegate calls opened.
#pragma once

#include <etlens/analysis/inspect/attributor.h>
#include <etlens/analysis/join/delegate_layers.h>
#include <etlens/delegates/registry.h>

namespace etlens {

struct ShownCall : CallPayload {
  std::vector<LinkedLayer> linked;  // One for each layer.
};

struct ShownMethod {
  const Method* method = nullptr;
  MethodAttribution attribution;
  std::map<size_t, ShownCall> calls;  // By instruction, those whose format has layers.
};

struct ShownProgram {
  std::vector<ShownMethod> methods;
  std::optional<size_t> instruction;  // Just this one is shown, in detail.
  bool has_record = false;
};

/// All methods if `method` is empty. `record` may be null. `program` must outlive the result.
ShownProgram shown_program(const Program& program, const Record* record = nullptr,
                           std::string_view method = {}, std::optional<size_t> instruction = {});

}  // namespace etlens
