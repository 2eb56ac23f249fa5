// Where the elements of logged tensors go. The dump holds only their offsets.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "status.h"

namespace etlens::tracer {

class DataSink {
 public:
  /// Stores the bytes and sets `offset` to where they start. Returns Ok, SinkFull or WriteFailed.
  virtual Status write(const void* data, size_t size, uint64_t& offset) = 0;

  virtual uint64_t used_bytes() const = 0;

  /// What each write may be padded to. The tracer uses it to say how much room would have done.
  virtual size_t alignment() const { return 1; }

 protected:
  ~DataSink() = default;  // Not virtual, as that would link `operator delete` into firmware.
};

/// A sink in memory that the caller owns. Save its first `used_bytes()` as the debug buffer.
class BufferSink final : public DataSink {
 public:
  /// Each tensor starts at an address that is a multiple of `alignment`. Gaps are zeroed.
  BufferSink(void* buffer, size_t size, size_t alignment = 64)
      : data_(static_cast<uint8_t*>(buffer)),
        size_(buffer != nullptr ? size : 0),
        alignment_(alignment != 0 ? alignment : 1) {}

  Status write(const void* data, size_t size, uint64_t& offset) override;
  uint64_t used_bytes() const override { return used_; }
  size_t alignment() const override { return alignment_; }

  size_t total_bytes() const { return size_; }
  const uint8_t* data() const { return data_; }
  void reset() { used_ = 0; }

 private:
  uint8_t* data_;
  size_t size_;
  size_t alignment_;
  size_t used_ = 0;
};

}  // namespace etlens::tracer
