// A trace and its debug buffer are two files, so an old buffer can end up beside a new trace.
#pragma once

#include <cstddef>
#include <cstdint>

namespace etlens::tracer {

/// A hash of a few bytes in the debug buffer, by which a reader tells it from another run's.
struct Probe {
  uint64_t offset = 0;
  uint32_t size = 0;  // Zero until a tensor is written.
  uint32_t hash = 0;

  /// Of the start of `data`, which lies at `offset` in the buffer. The hash is FNV-1a.
  static Probe of(const void* data, size_t size, uint64_t offset) {
    constexpr size_t kMostBytes = 256;
    Probe probe{offset, static_cast<uint32_t>(size < kMostBytes ? size : kMostBytes), 2166136261U};
    for (size_t i = 0; i < probe.size; ++i) {
      probe.hash = (probe.hash ^ static_cast<const uint8_t*>(data)[i]) * 16777619U;
    }
    return probe;
  }
};

}  // namespace etlens::tracer
