#pragma once

#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/tracer/tracer.h>

#include "support/testing.h"

namespace etlens {

/// The dump, which must be the same through a callback as in a buffer of just the promised size.
inline std::string dump_of(const tracer::Tracer& tracer) {
  std::string streamed;
  const auto append = [](void* text, const void* data, size_t size) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(data), size);
    return true;
  };
  EXPECT_EQ(tracer.write_dump(append, &streamed), tracer::Status::Ok);
  std::vector<char> buffer(tracer.dump_size());
  EXPECT_EQ(tracer.write_dump(buffer.data(), buffer.size() - 1), tracer::Status::BufferFull);
  EXPECT_EQ(tracer.write_dump(buffer.data(), buffer.size()), tracer::Status::Ok);
  EXPECT_TRUE(streamed == std::string(buffer.begin(), buffer.end()));
  return streamed;
}

/// Reading runs the FlatBuffers verifier, so this throws if the dump is not valid.
inline Trace trace_of(const tracer::Tracer& tracer, const Bytes& values = {}) {
  Trace trace = read_etdump({"dump", Bytes::copy_of(dump_of(tracer))});
  if (!values.empty()) trace.attach_debug_buffer({"values", values});
  return trace;
}

inline Bytes contents_of(const tracer::BufferSink& sink) {
  return Bytes::copy_of(sink.data(), sink.used_bytes());
}

/// The run's logged values as text, each tensor with its elements if it has them.
inline std::string logged_text(const Trace& trace, const Run& run) {
  std::vector<std::string> items;
  for (const Event& event : run.events) {
    const auto* logged = std::get_if<Logged>(&event.content);
    for (size_t i = 0; logged != nullptr && i < logged->count; ++i) {
      const Value value = trace.value(logged->first + i);
      const auto* tensor = std::get_if<Tensor>(&value);
      items.push_back(describe(value) + (tensor != nullptr && tensor->has_data()
                                             ? format("({})", join(tensor->to_doubles(), " "))
                                             : ""));
    }
  }
  return join(items, " ");
}

}  // namespace etlens
