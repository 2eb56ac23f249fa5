// The only part of the tracer that needs files. Firmware leaves it out.
#pragma once

#include <stdio.h>

#include "data_sink.h"
#include "tracer.h"

namespace etlens::tracer {

/// Writes tensors to a file, one after another.
class FileSink final : public DataSink {
 public:
  /// Empties the file. If it cannot be opened, every write fails.
  explicit FileSink(const char* path) : file_(path != nullptr ? fopen(path, "wb") : nullptr) {}
  FileSink(const FileSink&) = delete;
  FileSink& operator=(const FileSink&) = delete;
  ~FileSink() { close(); }

  bool is_open() const { return file_ != nullptr; }

  /// After one failure the file's length is unknown, so the sink closes.
  Status write(const void* data, size_t size, uint64_t& offset) override;
  uint64_t used_bytes() const override { return used_; }

  /// WriteFailed if it was not open, or closing failed.
  Status close();

 private:
  FILE* file_;
  uint64_t used_ = 0;
};

/// Writes the dump to `path`. The file appears whole or not at all.
Status save_dump(const Tracer& tracer, const char* path);

}  // namespace etlens::tracer
