#pragma once

#include <etlens/runtime/module.h>

#include "support/tracing.h"

namespace etlens {

/// One call of `forward` on the plain kernels, with every value logged.
inline Trace trace_of_call(const Program& program, const std::vector<Value>& inputs,
                           const OperatorTable* operators = nullptr) {
  constexpr size_t kBufferBytes = size_t{1} << 20;
  const auto events = allocate_zeroed(kBufferBytes);
  const auto values = allocate_zeroed(kBufferBytes);
  tracer::Tracer tracer(events.get(), kBufferBytes);
  tracer::BufferSink sink(values.get(), kBufferBytes);
  tracer.set_sink(&sink);
  Module(program,
         {.kernels = Kernels::Plain, .threads = 1, .operators = operators, .tracer = &tracer})
      .method("forward")
      .run(inputs);
  return trace_of(tracer, contents_of(sink));
}

}  // namespace etlens
