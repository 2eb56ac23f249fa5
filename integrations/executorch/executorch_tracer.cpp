#include "executorch_tracer.h"

#include <executorch/runtime/platform/clock.h>
#include <executorch/runtime/platform/log.h>
#include <executorch/runtime/platform/runtime.h>

namespace etlens {
namespace {

namespace et = executorch::runtime;
using executorch::aten::Tensor;

constexpr uint64_t kSecondInNanoseconds = 1'000'000'000;

tracer::TensorView view_of(const void* tensors, size_t index) {
  const Tensor& tensor = static_cast<const Tensor*>(tensors)[index];
  return {static_cast<int8_t>(tensor.scalar_type()),
          tensor.sizes().size(),
          tensor.sizes().data(),
          tensor.strides().data(),
          tensor.const_data_ptr(),
          tensor.nbytes()};
}

tracer::Value value_of(const Tensor& tensor) {
  return {tracer::Value::Kind::Tensor, 0, &tensor, 1, view_of};
}

tracer::Value value_of(et::ArrayRef<Tensor> tensors) {
  return tracer::Value::of_list(tensors.data(), tensors.size(), view_of);
}

// An ETDump cannot hold strings or other lists, so they count as None.
tracer::Value value_of(const et::EValue& value) {
  if (value.isTensor()) return value_of(value.toTensor());
  if (value.isTensorList()) return value_of(value.toTensorList());
  if (value.isInt()) return tracer::Value::of_int(value.toInt());
  if (value.isBool()) return tracer::Value::of_bool(value.toBool());
  if (value.isDouble()) return tracer::Value::of_double(value.toDouble());
  return tracer::Value::none();
}

// What an entry has no field for travels in its event id.
et::EventTracerEntry to_entry(const tracer::Span& span, et::DelegateDebugIdType id_type) {
  const uint64_t packed = uint64_t{span.label} | uint64_t{span.generation} << 32 |
                          uint64_t{span.flags} << 48 |
                          uint64_t{static_cast<uint8_t>(span.status)} << 56;
  return {static_cast<int64_t>(packed), span.site.chain,
          static_cast<et::DebugHandle>(span.site.instruction), span.start, id_type};
}

tracer::Span to_span(const et::EventTracerEntry& entry) {
  const auto packed = static_cast<uint64_t>(entry.event_id);
  return {entry.start_time,
          static_cast<uint32_t>(packed),
          static_cast<uint16_t>(packed >> 32),
          static_cast<uint8_t>(packed >> 48),
          static_cast<tracer::Status>(packed >> 56),
          {entry.chain_id, static_cast<int32_t>(entry.debug_handle)}};
}

}  // namespace

ExecuTorchTracer::ExecuTorchTracer(void* buffer, size_t size, tracer::Storage storage,
                                   const tracer::Clock& clock)
    : core_(buffer, size, storage, clock), counts_cycles_(clock.ticks_per_second == 0) {}

tracer::Clock ExecuTorchTracer::platform_aligned_clock() {
  et::runtime_init();
  tracer::Clock clock = tracer::default_clock();
  if (clock.read == nullptr) {
    // Microcontroller ports count cycles, but report one nanosecond per tick.
    const et_tick_ratio_t ratio = et::pal_ticks_to_ns_multiplier();
    const bool has_rate = ratio.numerator != ratio.denominator && ratio.numerator != 0;
    return {[]() -> uint64_t { return et::pal_current_ticks(); },
            has_rate ? kSecondInNanoseconds* ratio.denominator / ratio.numerator : 0, 32};
  }
  const uint64_t platform = et::ticks_to_ns(et::pal_current_ticks());
  clock.origin = clock.read() -
                 (platform / kSecondInNanoseconds * clock.ticks_per_second +
                  platform % kSecondInNanoseconds * clock.ticks_per_second / kSecondInNanoseconds);
  return clock;
}

tracer::Status ExecuTorchTracer::SinkAdapter::write(const void* data, size_t size,
                                                    uint64_t& offset) {
  const Result<size_t> written = sink->write(data, size);
  if (!written.ok()) {
    return written.error() == et::Error::OutOfResources ? tracer::Status::SinkFull
                                                        : tracer::Status::WriteFailed;
  }
  offset = *written;
  return tracer::Status::Ok;
}

bool ExecuTorchTracer::FilterAdapter::keeps(tracer::DelegateId id) {
  const Result<bool> verdict = filter->filter(id.name, id.number);
  return verdict.ok() && *verdict;
}

void ExecuTorchTracer::set_data_sink(executorch::etdump::DataSinkBase* sink) {
  if (sink == nullptr) return core_.set_sink(nullptr);
  if (sink != sink_adapters_[current_adapter_].sink) current_adapter_ ^= 1;
  sink_adapters_[current_adapter_].sink = sink;
  core_.set_sink(&sink_adapters_[current_adapter_]);
}

void ExecuTorchTracer::set_delegation_intermediate_output_filter(
    et::EventTracerFilterBase* filter) {
  filter_adapter_.filter = filter;
  core_.set_filter(filter != nullptr ? &filter_adapter_ : nullptr);
}

et::Result<bool> ExecuTorchTracer::to_result(tracer::Status status) {
  switch (status) {
    case tracer::Status::Ok:
      return true;
    case tracer::Status::Skipped:
      return false;
    case tracer::Status::NoSink:
      // The runtime discards this error, and the dump does not count it.
      if (!has_reported_no_sink_) ET_LOG(Error, "etlens: values need a sink; call set_data_sink");
      has_reported_no_sink_ = true;
      return et::Error::InvalidState;
    case tracer::Status::BufferFull:
    case tracer::Status::SinkFull:
      return et::Error::OutOfResources;
    case tracer::Status::WriteFailed:
      return et::Error::AccessFailed;
    default:
      return et::Error::InvalidArgument;
  }
}

void ExecuTorchTracer::create_event_block(const char* name) {
  core_.set_bundled_input_index(bundled_input_index_);
  core_.begin_run(name);
}

et::EventTracerEntry ExecuTorchTracer::start_profiling(const char* name, et::ChainID chain_id,
                                                       et::DebugHandle debug_handle) {
  const bool is_given = chain_id != et::kUnsetChainId;
  const tracer::Site site{is_given ? chain_id : chain_id_,
                          static_cast<int32_t>(is_given ? debug_handle : debug_handle_)};
  return to_entry(core_.begin_span(name, site), et::DelegateDebugIdType::kNone);
}

void ExecuTorchTracer::end_profiling(Entry entry) { core_.end_span(to_span(entry)); }

et::EventTracerEntry ExecuTorchTracer::start_profiling_delegate(const char* name, IntId id) {
  return to_entry(here().begin_delegate_span({name, id}),
                  name != nullptr ? et::DelegateDebugIdType::kStr : et::DelegateDebugIdType::kInt);
}

void ExecuTorchTracer::end_profiling_delegate(Entry entry, const void* metadata, size_t size) {
  here().end_delegate_span(to_span(entry), metadata, size);
}

void ExecuTorchTracer::log_profiling_delegate(const char* name, IntId id, et_timestamp_t start,
                                              et_timestamp_t end, const void* metadata,
                                              size_t size) {
  const auto convert = [&](et_timestamp_t t) { return counts_cycles_ ? t : et::ticks_to_ns(t); };
  here().log_delegate_span({name, id}, convert(start), convert(end), metadata, size);
}

et::AllocatorID ExecuTorchTracer::track_allocator(const char* name) {
  return core_.add_allocator(name);
}

void ExecuTorchTracer::track_allocation(et::AllocatorID id, size_t size) {
  core_.log_allocation(id, size);
}

et::Result<bool> ExecuTorchTracer::log_input(const EValue& value) {
  core_.set_bundled_input_index(bundled_input_index_);
  return to_result(core_.log_input(value_of(value)));
}

et::Result<bool> ExecuTorchTracer::log_input_shape(const EValue& value) {
  core_.set_bundled_input_index(bundled_input_index_);
  return to_result(core_.log_input_shape(value_of(value)));
}

et::Result<bool> ExecuTorchTracer::log_evalue(const EValue& value, et::LoggedEValueType type) {
  return to_result(type == et::LoggedEValueType::kProgramOutput
                       ? here().log_output(value_of(value))
                       : here().log_intermediate(value_of(value)));
}

et::Result<bool> ExecuTorchTracer::log_intermediate_output_delegate(const char* name, IntId id,
                                                                    const Tensor& output) {
  return to_result(here().log_delegate_value({name, id}, value_of(output)));
}

et::Result<bool> ExecuTorchTracer::log_intermediate_output_delegate(const char* name, IntId id,
                                                                    et::ArrayRef<Tensor> output) {
  return to_result(here().log_delegate_value({name, id}, value_of(output)));
}

et::Result<bool> ExecuTorchTracer::log_intermediate_output_delegate(const char* name, IntId id,
                                                                    const int& output) {
  return to_result(here().log_delegate_value({name, id}, tracer::Value::of_int(output)));
}

et::Result<bool> ExecuTorchTracer::log_intermediate_output_delegate(const char* name, IntId id,
                                                                    const bool& output) {
  return to_result(here().log_delegate_value({name, id}, tracer::Value::of_bool(output)));
}

et::Result<bool> ExecuTorchTracer::log_intermediate_output_delegate(const char* name, IntId id,
                                                                    const double& output) {
  return to_result(here().log_delegate_value({name, id}, tracer::Value::of_double(output)));
}

}  // namespace etlens
