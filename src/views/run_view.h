// What `run` reports.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/output_check.h>
#include <etlens/views/table.h>

namespace etlens {

struct CallReport {
  std::string method;
  std::vector<Value> outputs;
  std::optional<OutputCheck> check;  // For a bundle's test case.
};

struct RunReport {
  std::vector<CallReport> calls;
  std::vector<double> latencies_ms;
  double load_ms = 0;
  std::string mode;              // In effect, which may be more cautious than the one asked for.
  std::string inputs;            // Their source: "given", "bundle", "example", "random" or "none".
  std::optional<uint64_t> seed;  // Of random inputs.
};

std::string run_text(const RunReport& report, const Terminal& terminal);
std::string run_json(const RunReport& report);

}  // namespace etlens
