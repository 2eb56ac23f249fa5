// The methods that `show` lists, joined with the record and with their delegate calls opened.
#pragma once

#include <etlens/analysis/inspect/method_attribution.h>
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

/// All methods, if `method` is empty. With an `instruction`, just one method and that one call.
/// `record` may be null. `program` must outlive the result.
std::vector<ShownMethod> methods_to_show(const Program& program, const Record* record,
                                         std::string_view method,
                                         std::optional<size_t> instruction);

}  // namespace etlens
