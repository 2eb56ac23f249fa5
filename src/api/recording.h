// A tracer for a host, where memory is plentiful.
#pragma once

#include <optional>
#include <string>

#include <etlens/core/file.h>
#include <etlens/tracer/tracer.h>

namespace etlens {

class Recording {
 public:
  /// With `keeps_values`, it has a sink of its own, in memory.
  explicit Recording(bool keeps_values = false,
                     const tracer::Clock& clock = tracer::default_clock());
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  tracer::Tracer& tracer() { return tracer_; }

  /// An ETDump of all so far. `extra_json` is as for the tracer's `set_extra_json`.
  File dump(const std::string& extra_json);

  /// Its debug buffer, if it keeps values.
  std::optional<File> values() const;

 private:
  struct MemorySink final : tracer::DataSink {
    tracer::Status write(const void* data, size_t size, uint64_t& offset) override;
    uint64_t used_bytes() const override { return bytes.size(); }

    std::string bytes;
  };

  size_t buffer_size_;
  std::shared_ptr<std::byte> buffer_ = allocate_zeroed(buffer_size_);
  tracer::Tracer tracer_;
  MemorySink sink_;
};

}  // namespace etlens
