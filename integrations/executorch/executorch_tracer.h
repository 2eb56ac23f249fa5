// Puts etlens's tracer into ExecuTorch's runtime:
//
//     etlens::ExecuTorchTracer tracer(buffer, sizeof buffer);
//     module.load_forward(nullptr, &tracer);  // Or program.load_method(name, &memory, &tracer).
//     etlens::tracer::save_dump(tracer.core(), "run.etdp");  // After running the method.
//
// ExecuTorch's ABI changes between releases, so compile this against your own.
#pragma once

#include <executorch/devtools/etdump/data_sinks/data_sink_base.h>
#include <executorch/runtime/core/event_tracer.h>

#include <etlens/tracer/tracer.h>

namespace etlens {

/// The levels and the bundled input index are set as on any EventTracer.
class ExecuTorchTracer final : public executorch::runtime::EventTracer {
  template <class T>
  using Result = executorch::runtime::Result<T>;
  using Entry = executorch::runtime::EventTracerEntry;
  using EValue = executorch::runtime::EValue;
  using Tensor = executorch::aten::Tensor;
  using IntId = executorch::runtime::DelegateDebugIntId;

 public:
  ExecuTorchTracer(void* buffer, size_t size, tracer::Storage storage = tracer::Storage::KeepOldest,
                   const tracer::Clock& clock = platform_aligned_clock());

  /// The default clock, or ExecuTorch's where there is none. Its zero is that of ExecuTorch's,
  /// so that the times which backends take themselves line up with ours.
  static tracer::Clock platform_aligned_clock();

  /// For the dump, the losses, the method's name and resetting.
  tracer::Tracer& core() { return core_; }

  /// Either kind of sink. It is not owned, and may be replaced or removed at any time.
  void set_data_sink(tracer::DataSink* sink) { core_.set_sink(sink); }
  void set_data_sink(executorch::etdump::DataSinkBase* sink);
  void set_data_sink(decltype(nullptr)) { core_.set_sink(nullptr); }

  /// Logs the next input of the coming call. Load the method first.
  Result<bool> log_input(const EValue& value);
  /// The same for only its shape, which needs no sink.
  Result<bool> log_input_shape(const EValue& value);

  /// Unlike with ETDumpGen, an output is kept if the filter returns true.
  void set_delegation_intermediate_output_filter(
      executorch::runtime::EventTracerFilterBase* filter) override;

  void create_event_block(const char* name) override;
  Entry start_profiling(const char* name, executorch::runtime::ChainID chain_id = -1,
                        executorch::runtime::DebugHandle debug_handle = 0) override;
  void end_profiling(Entry entry) override;
  Entry start_profiling_delegate(const char* name, IntId id) override;
  void end_profiling_delegate(Entry entry, const void* metadata = nullptr,
                              size_t size = 0) override;
  void log_profiling_delegate(const char* name, IntId id, et_timestamp_t start, et_timestamp_t end,
                              const void* metadata = nullptr, size_t size = 0) override;
  executorch::runtime::AllocatorID track_allocator(const char* name) override;
  void track_allocation(executorch::runtime::AllocatorID id, size_t size) override;

  // These give false for what is skipped, and otherwise fail with InvalidState (no sink),
  // OutOfResources (the buffer or the sink is full), AccessFailed or InvalidArgument.

  Result<bool> log_evalue(const EValue& value, executorch::runtime::LoggedEValueType type) override;
  Result<bool> log_intermediate_output_delegate(const char* name, IntId id,
                                                const Tensor& output) override;
  Result<bool> log_intermediate_output_delegate(
      const char* name, IntId id, executorch::runtime::ArrayRef<Tensor> output) override;
  Result<bool> log_intermediate_output_delegate(const char* name, IntId id,
                                                const int& output) override;
  Result<bool> log_intermediate_output_delegate(const char* name, IntId id,
                                                const bool& output) override;
  Result<bool> log_intermediate_output_delegate(const char* name, IntId id,
                                                const double& output) override;

 private:
  struct SinkAdapter final : tracer::DataSink {
    tracer::Status write(const void* data, size_t size, uint64_t& offset) override;
    uint64_t used_bytes() const override { return sink->get_used_bytes(); }
    size_t alignment() const override { return 64; }  // That of upstream's buffer sink.

    executorch::etdump::DataSinkBase* sink = nullptr;
  };

  struct FilterAdapter final : tracer::Filter {
    bool keeps(tracer::DelegateId id) override;

    executorch::runtime::EventTracerFilterBase* filter = nullptr;
  };

  // The runtime sets the current instruction without a virtual call, so each event looks it up.
  tracer::Tracer& here() {
    core_.set_site({chain_id_, static_cast<int32_t>(debug_handle_)});
    return core_;
  }

  Result<bool> to_result(tracer::Status status);

  tracer::Tracer core_;
  // Two, used in turn, so that the tracer sees a replaced sink as another one.
  SinkAdapter sink_adapters_[2];
  uint8_t current_adapter_ = 0;
  FilterAdapter filter_adapter_;
  bool counts_cycles_;
  bool has_reported_no_sink_ = false;
};

}  // namespace etlens
