#include <executorch/devtools/etdump/data_sinks/buffer_data_sink.h>
#include <executorch/extension/tensor/tensor.h>

#include "executorch_tracer.h"
#include "support/tracing.h"

namespace etlens {
namespace {

namespace et = executorch::runtime;

class Adapter : public ::testing::Test {
 protected:
  uint8_t records_[2048] = {};
  alignas(64) uint8_t memory_[128] = {};
  ExecuTorchTracer adapter_{records_, sizeof records_};
  et::EventTracer& tracer_ = adapter_;
  executorch::extension::TensorPtr tensor_ = executorch::extension::make_tensor_ptr({1.0F, 2.0F});
};

TEST_F(Adapter, TakesUpstreamsSinkAfterAFailedTry) {
  const auto log = [&] { return tracer_.log_intermediate_output_delegate("x", -1, *tensor_); };
  tracer_.create_event_block("Execute");
  EXPECT_EQ(log().error(), et::Error::InvalidState);

  auto sink = executorch::etdump::BufferDataSink::create(memory_, sizeof memory_);
  adapter_.set_data_sink(&sink.get());
  EXPECT_TRUE(log().get());
  EXPECT_TRUE(log().get());
  EXPECT_EQ(log().error(), et::Error::OutOfResources);
  const Trace trace = trace_of(adapter_.core(), Bytes::copy_of(memory_, sizeof memory_));
  EXPECT_EQ(logged_text(trace, trace.runs.at(0)), "f32[2](1 2) f32[2](1 2)");
  EXPECT_EQ(trace.losses.values, 1U);
}

TEST_F(Adapter, LogsEachKindOfDelegateOutputThatTheFilterKeeps) {
  struct OddNumbers final : et::EventTracerFilterBase {
    et::Result<bool> filter(const char*, et::DelegateDebugIntId id) override { return id % 2 == 1; }
  } filter;
  tracer::BufferSink sink(memory_, sizeof memory_);
  adapter_.set_data_sink(&sink);
  tracer_.set_delegation_intermediate_output_filter(&filter);
  tracer_.create_event_block("Execute");
  const et::ArrayRef<executorch::aten::Tensor> list(tensor_.get(), 1);
  EXPECT_FALSE(tracer_.log_intermediate_output_delegate(nullptr, 2, 5).get());
  EXPECT_TRUE(tracer_.log_intermediate_output_delegate(nullptr, 1, 6).get());
  EXPECT_TRUE(tracer_.log_intermediate_output_delegate(nullptr, 1, true).get());
  EXPECT_TRUE(tracer_.log_intermediate_output_delegate(nullptr, 1, 0.5).get());
  EXPECT_TRUE(tracer_.log_intermediate_output_delegate(nullptr, 1, list).get());
  EXPECT_EQ(tracer_.log_intermediate_output_delegate("both", 1, 6).error(),
            et::Error::InvalidArgument);
  const Trace trace = trace_of(adapter_.core(), contents_of(sink));
  EXPECT_EQ(logged_text(trace, trace.runs.at(0)), "6 True 0.5 f32[2](1 2)");
}

TEST_F(Adapter, CarriesSitesIdsAllocationsAndTheBundledIndex) {
  tracer_.set_bundled_input_index(2);
  tracer_.create_event_block("Execute");
  tracer_.track_allocation(tracer_.track_allocator("arena"), 48);
  tracer_.set_chain_debug_handle(0, 4);
  tracer_.end_profiling(tracer_.start_profiling("explicit", 1, 9));
  tracer_.end_profiling_delegate(tracer_.start_profiling_delegate(nullptr, 12), "m", 1);
  tracer_.end_profiling(et::EventTracerEntry());

  const Trace trace = trace_of(adapter_.core());
  const etlens::Run& run = trace.runs.at(0);
  EXPECT_EQ(run.bundled_input_index, 2);
  EXPECT_EQ(run.allocations.at(0).bytes, 48U);
  EXPECT_EQ(run.events.at(0).site, (Site{1, 9}));
  EXPECT_EQ(run.events.at(1).site, (Site{0, 4, 12}));
  EXPECT_EQ(trace.losses.misuses, 1U);
}

}  // namespace
}  // namespace etlens
