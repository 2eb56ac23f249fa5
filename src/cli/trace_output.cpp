#include <etlens/cli/console.h>
#include <etlens/cli/trace_output.h>
#include <etlens/core/progress.h>

namespace etlens::cli {

TraceOutput::TraceOutput(std::string trace_path, const std::string& values_path)
    : path_(std::move(trace_path)) {
  if (!values_path.empty()) tracer().set_sink(&values_.emplace(values_path));
}

void TraceOutput::save(const std::string& extra_json) {
  const Phase phase("writing " + path_);
  tracer().set_extra_json(extra_json.c_str());
  write_etdump(tracer(), path_);
  tracer().set_extra_json(nullptr);
  if (values_) values_->commit();
  for (const std::string& warning : describe(losses_of(tracer()))) print_warning(warning);
}

}  // namespace etlens::cli
