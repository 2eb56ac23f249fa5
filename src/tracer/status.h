#pragma once

#include <stdint.h>

namespace etlens::tracer {

/// What became of a call. Whatever it is, the tracer carries on and its dump stays valid.
enum class Status : uint8_t {
  Ok,
  Skipped,      ///< A level or the filter left it out. That is no loss.
  NoSink,       ///< It needs a data sink. Nothing changed, so set one and call again.
  BufferFull,   ///< The tracer's buffer, or the one given for the dump, has no room.
  SinkFull,     ///< The data sink has no room.
  WriteFailed,  ///< The data sink, or the callback given for the dump, reported an error.
  Misuse,       ///< The call made no sense, such as an event before any run.
};

}  // namespace etlens::tracer
