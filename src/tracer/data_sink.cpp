#include "data_sink.h"

#include <string.h>

namespace etlens::tracer {

Status BufferSink::write(const void* data, size_t size, uint64_t& offset) {
  if (size > 0) {
    const size_t excess = (reinterpret_cast<uintptr_t>(data_) + used_) % alignment_;
    const size_t padding = excess == 0 ? 0 : alignment_ - excess;
    if (padding > size_ - used_ || size > size_ - used_ - padding) return Status::SinkFull;
    memset(data_ + used_, 0, padding);
    memcpy(data_ + used_ + padding, data, size);
    used_ += padding + size;
  }
  offset = used_ - size;
  return Status::Ok;
}

}  // namespace etlens::tracer
