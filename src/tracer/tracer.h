// Records what a model does while it runs, and writes that as an ETDump afterwards.
//
// The tracer never allocates, throws or aborts. When something is full or misused it drops the
// event, counts the loss in the dump, and carries on. It takes no locks: use one per thread.
#pragma once

#include "clock.h"
#include "data_sink.h"
#include "filter.h"
#include "record_log.h"
#include "status.h"
#include "value.h"

namespace etlens::tracer {

enum class ProfileLevel : uint8_t { MethodOnly, AllEvents };
enum class ValueLevel : uint8_t { None, Outputs, Intermediates };

/// The instruction that is running. Outside any, the chain is -1.
struct Site {
  int32_t chain = -1;
  int32_t instruction = 0;
};

/// A span that has begun. One that was default-made, or begun before a reset, ends as a misuse.
struct Span {
  uint64_t start = 0;
  uint32_t label = 0;
  uint16_t generation = 0;
  uint8_t flags = 0;
  Status status = Status::Misuse;
  Site site;
};

struct Losses {
  uint32_t events = 0;  ///< For lack of room in the tracer's buffer.
  uint32_t runs = 0;    ///< Likewise, and whole.
  uint32_t values = 0;  ///< Because the sink was full or failed.
  uint32_t misuses = 0;

  bool any() const { return (events | runs | values | misuses) != 0; }
};

/// Takes the next piece of a dump. Returns false to give up.
using WriteCallback = bool (*)(void* context, const void* data, size_t size);

class Tracer {
 public:
  /// `buffer` may have any alignment, and must outlive the tracer. An event takes 32 bytes of it.
  Tracer(void* buffer, size_t size, Storage storage = Storage::KeepOldest,
         const Clock& clock = default_clock());
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  // Settings, which may change at any time and survive a reset. Pointers are not owned.

  /// Offsets in the dump refer to whichever sink was set when the tensor was logged.
  void set_sink(DataSink* sink) { sink_ = sink; }
  DataSink* sink() const { return sink_; }
  void set_filter(Filter* filter) { filter_ = filter; }
  void set_profile_level(ProfileLevel level) { profile_level_ = level; }
  void set_value_level(ValueLevel level) { value_level_ = level; }
  ValueLevel value_level() const { return value_level_; }

  /// These two label the runs that begin from now on. Null and -1 mean unknown.
  void set_method_name(const char* name) { method_name_ = name; }
  void set_bundled_input_index(int32_t index) { bundled_input_index_ = index; }

  /// JSON to carry in the dump's last run, under the key "extra".
  void set_extra_json(const char* json) { extra_json_ = json; }

  // Recording. Names are copied.

  /// ExecuTorch calls a run an event block, and names it "Execute" for a call of a method.
  Status begin_run(const char* name);
  void set_site(Site site) { site_ = site; }

  Span begin_span(const char* name) { return begin_span(name, site_); }
  Span begin_span(const char* name, Site site);
  Status end_span(const Span& span);

  Span begin_delegate_span(DelegateId id);
  Status end_delegate_span(const Span& span, const void* metadata = nullptr, size_t size = 0);

  /// The caller's own times are in the dump's unit, like those of `now`.
  Status log_delegate_span(DelegateId id, uint64_t start, uint64_t end,
                           const void* metadata = nullptr, size_t size = 0);
  uint64_t now() { return clock_.to_dump_unit(read_clock() + paused()); }

  /// The allocator's id within the current run, from 1; or 0 if it was dropped.
  uint32_t add_allocator(const char* name);
  Status log_allocation(uint32_t allocator, uint64_t bytes);

  /// A result of the current instruction. A tensor needs a sink; a None is skipped.
  Status log_intermediate(const Value& value);

  /// The method's next output. One that is None, or that the sink drops, keeps its position.
  Status log_output(const Value& value);

  /// The next input of the call that is about to begin its "Execute" run. Inputs come
  /// flattened, so a list is a misuse.
  Status log_input(const Value& value);

  /// In place of `log_input`: only a tensor's shape, at any value level and without a sink. It lets
  /// a profile keep calls of different shapes apart.
  Status log_input_shape(const Value& value);

  /// A value from inside a delegate. Whatever its kind, it needs a sink and must pass the filter.
  Status log_delegate_value(DelegateId id, const Value& value);

  // Results. Writing a dump changes nothing, so recording can go on afterwards.

  Status write_dump(WriteCallback write, void* context) const;

  /// Writes nothing unless `dump_size()` bytes fit.
  Status write_dump(void* buffer, size_t size) const;
  size_t dump_size() const;

  const Losses& losses() const { return losses_; }

  /// Sizes with which nothing would have been lost.
  uint64_t buffer_bytes_needed() const { return log_.bytes_needed(); }
  uint64_t sink_bytes_needed() const { return sink_bytes_needed_; }

  /// The runs that the dump would hold.
  size_t run_count() const { return stored_runs_ - log_.evicted_runs(); }

  /// Forgets all that was recorded. It does not empty the sink.
  void reset();

 private:
  friend class DumpWriter;
  friend class SummaryWriter;

  enum class RunState : uint8_t { NotBegun, Open, Dropped };

  uint64_t read_clock() {
#if defined(__x86_64__)
    if (__builtin_expect(clock_.read == time_stamp_counter, 1)) return time_stamp_counter() - zero_;
#endif
    const uint64_t reading = clock_.read();
    return (clock_.bits < 64 ? unwrapped(reading) : reading) - zero_;
  }

  uint64_t paused() const { return zero_ - clock_.origin; }
  uint64_t unwrapped(uint64_t reading);

  Span label_delegate(DelegateId id);
  Status store_span(const Span& span, uint64_t end, const void* metadata, size_t size);
  Status store(const Record& record, Status status);
  [[gnu::cold]] Status drop(Status status);
  Status store_input(const Value& value);
  Status store_value(Record::Kind kind, const Span& label, const Value& value);
  Status write_tensors(size_t index, const Value& value);

  RecordLog log_;
  Clock clock_;
  uint64_t last_reading_;  // Of a narrow counter, with its laps added.
  uint64_t zero_;          // The clock's origin, plus the ticks spent copying values.
  uint64_t sink_bytes_needed_ = 0;
  DataSink* sink_ = nullptr;
  const DataSink* written_sink_ = nullptr;
  Filter* filter_ = nullptr;
  const char* method_name_ = nullptr;
  const char* extra_json_ = nullptr;
  uint32_t first_fingerprint_ = 0;  // Of the first tensor in the sink, and of the latest.
  uint32_t last_fingerprint_ = 0;
  Site site_;
  Losses losses_;
  int32_t bundled_input_index_ = -1;
  uint32_t allocator_count_ = 0;
  uint32_t stored_runs_ = 0;
  uint32_t sinks_used_ = 0;
  uint16_t generation_ = 1;
  ProfileLevel profile_level_ = ProfileLevel::AllEvents;
  ValueLevel value_level_ = ValueLevel::Intermediates;
  RunState run_state_ = RunState::NotBegun;
  bool is_run_begun_by_inputs_ = false;
};

// These bracket every operator, so they are inline.

inline Span Tracer::begin_span(const char* name, Site site) {
  Span span{0, 0, generation_, 0, Status::Ok, site};
  if (profile_level_ == ProfileLevel::MethodOnly && site.chain >= 0) {
    span.status = Status::Skipped;
  } else if (name == nullptr) {
    span.status = Status::Misuse;
  } else {
    span.label = log_.intern(name);
    if (span.label == 0) span.status = Status::BufferFull;
    span.start = read_clock();
  }
  return span;
}

inline Status Tracer::end_span(const Span& span) {
  const uint64_t end = read_clock();
  const Record record{Record::Kind::Span,
                      0,
                      static_cast<int16_t>(span.site.chain),
                      span.site.instruction,
                      span.label,
                      0,
                      span.start,
                      end};
  if (span.generation != generation_ || span.flags != 0) return drop(Status::Misuse);
  return store(record, span.status);
}

inline Status Tracer::store(const Record& record, Status status) {
  if (status != Status::Ok || run_state_ != RunState::Open) {
    if (status != Status::Skipped) log_.count_lost(record);
    return drop(status);
  }
  return log_.append(record) ? Status::Ok : drop(Status::BufferFull);
}

}  // namespace etlens::tracer
