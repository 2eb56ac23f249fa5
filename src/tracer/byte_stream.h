// Gathers a dump's many small pieces into fewer calls of the user's callback.
#pragma once

#include "tracer.h"

namespace etlens::tracer {

class ByteStream {
 public:
  /// With no callback, it only counts.
  ByteStream(WriteCallback write, void* context) : write_(write), context_(context) {}

  size_t position() const { return flushed_ + held_; }

  void bytes(const void* data, size_t size) {
    for (size_t i = 0; i < size; ++i) byte(static_cast<const uint8_t*>(data)[i]);
  }

  void byte(uint8_t value) {
    buffer_[held_++] = value;
    if (held_ == sizeof buffer_) flush();
  }

  /// The position must be a multiple of four.
  void word(uint32_t value) {
    memcpy(buffer_ + held_, &value, sizeof value);
    held_ += sizeof value;
    if (held_ == sizeof buffer_) flush();
  }

  void long_word(uint64_t value) {
    word(static_cast<uint32_t>(value));
    word(static_cast<uint32_t>(value >> 32));
  }

  void pad_to_long_word() {
    while (held_ % 8 != 0) byte(0);
  }

  /// False if the callback has ever refused. After that it is not called again.
  bool flush() {
    if (write_ != nullptr && is_sound_ && held_ > 0) is_sound_ = write_(context_, buffer_, held_);
    flushed_ += held_;
    held_ = 0;
    return is_sound_;
  }

 private:
  WriteCallback write_;
  void* context_;
  size_t flushed_ = 0;
  size_t held_ = 0;
  bool is_sound_ = true;
  uint8_t buffer_[128];
};

}  // namespace etlens::tracer
