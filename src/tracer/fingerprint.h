// A trace and its debug buffer are two files, so an old buffer can end up beside a new trace.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace etlens::tracer {

/// The FNV-1a hash of a tensor's first bytes, by which a reader tells the buffer from another
/// run's.
inline uint32_t fingerprint_of(const void* data, size_t size) {
  constexpr size_t kMostBytes = 256;
  uint32_t hash = 2166136261U;
  for (size_t i = 0; i < size && i < kMostBytes; ++i) {
    hash = (hash ^ static_cast<const uint8_t*>(data)[i]) * 16777619U;
  }
  return hash;
}

}  // namespace etlens::tracer
