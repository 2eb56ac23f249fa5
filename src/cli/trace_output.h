// The trace and the debug buffer that `run` writes.
#pragma once

#include <optional>
#include <string>

#include <etlens/formats/etdump/etdump_writer.h>

namespace etlens::cli {

class TraceOutput {
 public:
  /// `values_path` may be empty.
  TraceOutput(std::string trace_path, const std::string& values_path);

  tracer::Tracer& tracer() { return tracer_; }

  /// Writes both files, and warns of anything that was lost.
  void save(const std::string& extra_json);

 private:
  // Pages that no event reaches cost nothing.
  static constexpr size_t kBufferBytes = size_t{256} << 20;

  std::string path_;
  std::shared_ptr<std::byte> buffer_ = allocate_zeroed(kBufferBytes);
  tracer::Tracer tracer_{buffer_.get(), kBufferBytes};
  std::optional<ValuesFile> values_;
};

}  // namespace etlens::cli
