#include <etlens/cli/shared_options.h>

namespace etlens::cli {

void declare_format(Options& options, std::string& format, std::vector<std::string> others) {
  others.insert(others.begin(), {"table", "json"});
  options.choice("--format", others, format, "(default: table)");
}

std::vector<std::string> time_unit_names() { return {"ns", "us", "ms", "s", "cycles"}; }

void declare_source_unit(Options& options, std::string& unit, const std::string& names) {
  options.choice(names, time_unit_names(), unit,
                 "What the device's clock counts (default: what the trace says, or ns)");
}

}  // namespace etlens::cli
