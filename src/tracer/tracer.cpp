#include "tracer.h"

#include "fingerprint.h"

namespace etlens::tracer {
namespace {

constexpr const char* kExecuteRun = "Execute";
constexpr size_t kMaxPayloadSize = size_t{1} << 30;

Record record_at(Record::Kind kind, Site site, const Span& label) {
  return {kind, label.flags, static_cast<int16_t>(site.chain), site.instruction, label.label, 0, 0,
          0};
}

constexpr Span kUnlabelled{0, 0, 0, 0, Status::Ok, {}};

bool has_tensors(const Value& value) {
  return value.kind == Value::Kind::Tensor || value.kind == Value::Kind::TensorList;
}

bool is_loggable(const TensorView& tensor) {
  return tensor.rank <= TensorView::kMaxRank && (tensor.nbytes == 0 || tensor.data != nullptr) &&
         (tensor.rank == 0 || (tensor.sizes != nullptr && tensor.strides != nullptr));
}

}  // namespace

Tracer::Tracer(void* buffer, size_t size, Storage storage, const Clock& clock)
    : log_(buffer, size, storage), clock_(clock), last_reading_(clock.origin), zero_(clock.origin) {
  if (clock_.read == nullptr) clock_.read = []() -> uint64_t { return 0; };
}

uint64_t Tracer::unwrapped(uint64_t reading) {
  return last_reading_ += (reading - last_reading_) & ((uint64_t{1} << clock_.bits) - 1);
}

void Tracer::reset() {
  log_.clear();
  losses_ = {};
  sink_bytes_needed_ = 0;
  written_sink_ = nullptr;
  allocator_count_ = stored_runs_ = sinks_used_ = 0;
  run_state_ = RunState::NotBegun;
  is_run_begun_by_inputs_ = false;
  if (++generation_ == 0) generation_ = 1;
}

// Ok stands for an event that is sound in itself, but has no run to go in.
Status Tracer::drop(Status status) {
  if (status == Status::Skipped) return status;
  if (status == Status::Misuse || run_state_ == RunState::NotBegun) {
    ++losses_.misuses;
    return Status::Misuse;
  }
  ++losses_.events;
  if (run_state_ == RunState::Open) {
    log_.mark_run_truncated();
  }
  return Status::BufferFull;
}

Status Tracer::begin_run(const char* name) {
  if (name == nullptr) name = "";
  const bool is_already_begun = is_run_begun_by_inputs_ && strcmp(name, kExecuteRun) == 0;
  is_run_begun_by_inputs_ = false;
  if (is_already_begun) return run_state_ == RunState::Open ? Status::Ok : Status::BufferFull;

  allocator_count_ = 0;
  Record run{Record::Kind::Run, 0, 0, bundled_input_index_, 0, 0, 0, 0};
  // The run goes in first, so that in a ring its names can evict the run before it.
  const bool has_slot = log_.append_run(run);
  run.label = log_.intern(name);
  if (method_name_ != nullptr) run.a = log_.intern(method_name_);
  if (has_slot && run.label != 0 && (method_name_ == nullptr || run.a != 0)) {
    log_.put(log_.current_run(), run);
    ++stored_runs_;
    run_state_ = RunState::Open;
    return Status::Ok;
  }
  if (has_slot) log_.remove_last(run);
  ++losses_.runs;
  run_state_ = RunState::Dropped;
  return Status::BufferFull;
}

Span Tracer::label_delegate(DelegateId id) {
  Span span{
      0, static_cast<uint32_t>(id.number), generation_, Record::kDelegateNumber, Status::Ok, site_};
  if (!id.is_valid()) {
    span.status = Status::Misuse;
  } else if (id.name != nullptr) {
    span.flags = Record::kDelegateName;
    span.label = log_.intern(id.name);
    if (span.label == 0) span.status = Status::BufferFull;
  }
  return span;
}

Span Tracer::begin_delegate_span(DelegateId id) {
  if (profile_level_ == ProfileLevel::MethodOnly) {
    return {0, 0, generation_, Record::kDelegateNumber, Status::Skipped, site_};
  }
  Span span = label_delegate(id);
  span.start = read_clock();
  return span;
}

Status Tracer::end_delegate_span(const Span& span, const void* metadata, size_t size) {
  const uint64_t end = read_clock();
  if (span.generation != generation_ || span.flags == 0) return drop(Status::Misuse);
  return store_span(span, end, metadata, size);
}

Status Tracer::log_delegate_span(DelegateId id, uint64_t start, uint64_t end, const void* metadata,
                                 size_t size) {
  if (profile_level_ == ProfileLevel::MethodOnly) return Status::Skipped;
  Span span = label_delegate(id);
  // The caller's clock ran on while ours stood still. Times that count from zero stay as they are.
  uint64_t lead = clock_.to_dump_unit(paused());
  if (lead > start || lead > end) lead = 0;
  span.flags |= Record::kDumpUnit;
  span.start = start - lead;
  return store_span(span, end - lead, metadata, size);
}

Status Tracer::store_span(const Span& span, uint64_t end, const void* metadata, size_t size) {
  if ((metadata == nullptr && size > 0) || size > kMaxPayloadSize) return drop(Status::Misuse);
  Record record = record_at(Record::Kind::Span, site_, span);
  record.payload_size = static_cast<uint32_t>(size);
  record.a = span.start;
  record.b = end;
  const Status status = store(record, span.status);
  if (status == Status::Ok) log_.write_payload(log_.size() - record.slots(), 0, metadata, size);
  return status;
}

uint32_t Tracer::add_allocator(const char* name) {
  Span label = kUnlabelled;
  label.label = log_.intern(name != nullptr ? name : "");
  const Status status = store(record_at(Record::Kind::Allocator, site_, label),
                              label.label != 0 ? Status::Ok : Status::BufferFull);
  return status == Status::Ok ? ++allocator_count_ : 0;
}

Status Tracer::log_allocation(uint32_t allocator, uint64_t bytes) {
  Record record = record_at(Record::Kind::Allocation, site_, kUnlabelled);
  record.label = allocator;
  record.a = bytes;
  if (allocator == 0) return store(record, Status::BufferFull);  // Its allocator was dropped.
  return store(record, allocator <= allocator_count_ ? Status::Ok : Status::Misuse);
}

Status Tracer::log_intermediate(const Value& value) {
  if (value_level_ < ValueLevel::Intermediates || value.kind == Value::Kind::None) {
    return Status::Skipped;
  }
  if (has_tensors(value) && sink_ == nullptr) return Status::NoSink;
  return store_value(Record::Kind::Logged, kUnlabelled, value);
}

Status Tracer::log_output(const Value& value) {
  if (value_level_ < ValueLevel::Outputs) return Status::Skipped;
  if (has_tensors(value) && sink_ == nullptr) return Status::NoSink;
  return store_value(Record::Kind::Output, kUnlabelled, value);
}

Status Tracer::log_input(const Value& value) {
  if (value_level_ < ValueLevel::Outputs) return Status::Skipped;
  if (has_tensors(value) && sink_ == nullptr) return Status::NoSink;
  return store_input(value);
}

Status Tracer::log_input_shape(const Value& value) {
  DataSink* const sink = sink_;
  sink_ = nullptr;
  const Status status = store_input(value);
  sink_ = sink;
  return status;
}

Status Tracer::store_input(const Value& value) {
  begin_run(kExecuteRun);
  is_run_begun_by_inputs_ = true;
  return store_value(Record::Kind::Input, kUnlabelled, value);
}

Status Tracer::log_delegate_value(DelegateId id, const Value& value) {
  if (!id.is_valid()) return drop(Status::Misuse);
  if (value_level_ < ValueLevel::Intermediates || value.kind == Value::Kind::None ||
      (filter_ != nullptr && !filter_->keeps(id))) {
    return Status::Skipped;
  }
  if (sink_ == nullptr) return Status::NoSink;
  return store_value(Record::Kind::Logged, label_delegate(id), value);
}

Status Tracer::store_value(Record::Kind kind, const Span& label, const Value& value) {
  const uint64_t pause_start = read_clock();
  Record record = record_at(kind, site_, label);
  record.a = static_cast<uint64_t>(value.kind);
  record.b = has_tensors(value) ? value.tensor_count : value.bits;

  Status status = label.status;
  if ((value.tensor_count > 0 && (value.tensors == nullptr || value.tensor_at == nullptr)) ||
      (kind == Record::Kind::Input && value.kind == Value::Kind::TensorList)) {
    status = Status::Misuse;
  }
  for (size_t i = 0; i < value.tensor_count && status != Status::Misuse; ++i) {
    const TensorView tensor = value.tensor_at(value.tensors, i);
    if (!is_loggable(tensor) || record.payload_size > kMaxPayloadSize) {
      status = Status::Misuse;
      break;
    }
    record.payload_size += sizeof(TensorHeader) + 2 * tensor.rank * sizeof(int32_t);
    if (sink_ == nullptr) continue;
    const size_t alignment = sink_->alignment();
    const size_t start = sink_bytes_needed_ == 0 ? alignment - 1 : 0;  // The sink may be unaligned.
    sink_bytes_needed_ += start + (tensor.nbytes + alignment - 1) / alignment * alignment;
  }

  status = store(record, status);
  if (status == Status::Ok) {
    status = write_tensors(log_.size() - record.slots(), value);
    if (status != Status::Ok) {
      log_.remove_last(record);
      ++losses_.values;
    }
  }
  if (status != Status::Ok && kind != Record::Kind::Logged && run_state_ == RunState::Open) {
    log_.append(record_at(kind, site_, label));  // A None, so that later ones keep their numbers.
  }

  // The clock stands still for all this, so no span around it is charged for the copying.
  zero_ += read_clock() - pause_start;
  return status;
}

Status Tracer::write_tensors(size_t index, const Value& value) {
  size_t position = 0;
  const auto append = [&](const void* data, size_t size) {
    log_.write_payload(index, position, data, size);
    position += size;
  };
  for (size_t i = 0; i < value.tensor_count; ++i) {
    const TensorView tensor = value.tensor_at(value.tensors, i);
    uint64_t offset = UINT64_MAX;  // -1 in the dump, for a tensor of which no bytes are saved.
    if (sink_ != nullptr && tensor.nbytes > 0) {
      const Status status = sink_->write(tensor.data, tensor.nbytes, offset);
      if (status != Status::Ok) return status;
      last_fingerprint_ = fingerprint_of(tensor.data, tensor.nbytes);
      if (sink_ != written_sink_) {
        written_sink_ = sink_;
        ++sinks_used_;
        first_fingerprint_ = last_fingerprint_;
      }
    }
    const TensorHeader header{static_cast<int64_t>(offset), tensor.dtype,
                              static_cast<uint32_t>(tensor.rank)};
    append(&header, sizeof header);
    append(tensor.sizes, tensor.rank * sizeof(int32_t));
    append(tensor.strides, tensor.rank * sizeof(int32_t));
  }
  return Status::Ok;
}

}  // namespace etlens::tracer
