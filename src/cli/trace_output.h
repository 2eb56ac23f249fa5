// The trace and the debug buffer that `run` writes.
#pragma once

#include <optional>
#include <string>

#include <etlens/api/recording.h>
#include <etlens/formats/etdump/etdump_writer.h>

namespace etlens::cli {

class TraceOutput {
 public:
  /// `values_path` may be empty.
  TraceOutput(std::string trace_path, const std::string& values_path);

  tracer::Tracer& tracer() { return recording_.tracer(); }

  /// Writes both files, and warns of anything that was lost.
  void save(const std::string& extra_json);

 private:
  std::string path_;
  Recording recording_;
  std::optional<ValuesFile> values_;
};

}  // namespace etlens::cli
