// Saves what a tracer recorded, in files that appear whole or not at all.
#pragma once

#include <optional>
#include <string>

#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/trace/trace.h>
#include <etlens/tracer/tracer.h>

namespace etlens {

void write_etdump(const tracer::Tracer& tracer, const std::string& path);

TraceLosses losses_of(const tracer::Tracer& tracer);

/// A debug buffer. Tensors start on multiples of 16 bytes, so that readers can use them in place.
class ValuesFile final : public tracer::DataSink {
 public:
  /// A limit makes it fill up as a buffer on a device would.
  explicit ValuesFile(const std::string& path, std::optional<size_t> limit = {})
      : file_(path), limit_(limit) {}

  tracer::Status write(const void* data, size_t size, uint64_t& offset) override;
  uint64_t used_bytes() const override { return used_; }
  size_t alignment() const override { return kAlignment; }

  /// Throws if any write failed.
  void commit();

 private:
  static constexpr size_t kAlignment = 16;

  OutputFile file_;
  std::optional<size_t> limit_;
  uint64_t used_ = 0;
  std::optional<Error> failure_;
};

}  // namespace etlens
