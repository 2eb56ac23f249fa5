#pragma once

#include "byte_stream.h"

namespace etlens::tracer {

/// Writes what an ETDump has no fields for: "etlens:" and then JSON. That text becomes the name of
/// a last run with no events, which other readers pass over. docs/tracing.md lists its keys.
class SummaryWriter {
 public:
  SummaryWriter(const Tracer& tracer, ByteStream& out) : tracer_(tracer), out_(out) {}

  void write();

 private:
  void text(const char* characters) { out_.bytes(characters, strlen(characters)); }
  void quoted(const char* characters);
  void number(int64_t value);
  void field(const char* opening, int64_t value);
  void count(const char* opening, uint32_t value);
  void runs();
  void input(size_t index, const Record& record);

  const Tracer& tracer_;
  ByteStream& out_;
};

}  // namespace etlens::tracer
