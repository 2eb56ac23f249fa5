// The tracer's memory. One buffer holds records, from its start, and names, from its end:
//
//     | record | record | payload | record |    free    | name | name | name |
//
// In ring mode the records wrap around, and the oldest run makes way when they meet it.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

namespace etlens::tracer {

/// What happens when the buffer is full.
enum class Storage : uint8_t {
  KeepOldest,  ///< New events are dropped.
  Ring,        ///< The oldest whole runs are.
};

/// The distance from the buffer's end to a name's entry. Zero is no name.
using NameId = uint32_t;

struct Record {
  enum class Kind : uint8_t { Run, Span, Allocator, Allocation, Logged, Output, Input };

  // For `flags`.
  static constexpr uint8_t kDelegateName = 1;    // `label` is a backend's name,
  static constexpr uint8_t kDelegateNumber = 2;  // or its number, and not the event's own name.
  static constexpr uint8_t kDumpUnit = 4;        // The times need no conversion.
  static constexpr uint8_t kTruncated = 8;       // The run has lost events.

  Kind kind;
  uint8_t flags;
  int16_t chain;
  int32_t instruction;  // For a run, its bundled input index.
  uint32_t label;       // A NameId, or a number.
  uint32_t payload_size;

  //            span    run      allocation  value
  uint64_t a;  //  start   method   bytes       Value::Kind
  uint64_t b;  //  end                          a scalar's bits, or the count of tensors

  /// A payload, which is a backend's metadata or the layouts of tensors, fills the next slots.
  size_t slots() const { return 1 + (payload_size + sizeof(Record) - 1) / sizeof(Record); }
};
static_assert(sizeof(Record) == 32);

/// In a payload, followed by `rank` sizes and `rank` strides as int32_t.
struct TensorHeader {
  int64_t offset;
  int32_t dtype;
  uint32_t rank;
};

class RecordLog {
 public:
  RecordLog(void* buffer, size_t size, Storage storage);

  void clear();

  /// Copies the name unless it is known. Zero if there is no room.
  NameId intern(const char* name) {
    // A name is nearly always a literal, so its address is a good guess at what it says.
    const auto address = reinterpret_cast<uintptr_t>(name);
    NameId& guess = recent_[static_cast<uint32_t>(address * 0x9E3779B1U) >> (32 - kGuessBits)];
    if (guess == 0 || strcmp(text(guess), name) != 0) guess = find_or_add(name);
    return guess;
  }

  const char* text(NameId id) const { return reinterpret_cast<const char*>(end_ - id + kNameText); }

  /// False if there is no room. Its payload is written afterwards.
  bool append(const Record& record) {
    const size_t slots = record.slots();
    wanted_slots_ += slots;
    if (capacity_ - used_ < slots && !make_room(slots)) return false;
    put(used_, record);
    used_ += slots;
    return true;
  }

  /// Like `append`, but lets the previous run be evicted, and makes this the current one.
  bool append_run(const Record& record);

  /// Counts a record that was not even offered, towards `bytes_needed`.
  void count_lost(const Record& record) { wanted_slots_ += record.slots(); }

  /// Takes back the last record, which must be `record`.
  void remove_last(const Record& record) { used_ -= record.slots(); }

  /// Indices count slots from the oldest, and so change when a run is evicted.
  size_t size() const { return used_; }
  size_t current_run() const { return run_start_; }
  void mark_run_truncated() { slot(run_start_)[offsetof(Record, flags)] = Record::kTruncated; }

  Record get(size_t index) const {
    Record record;
    memcpy(&record, slot(index), sizeof record);
    return record;
  }

  // Word by word: a copy of the struct would read back wide what was just written narrow, which
  // stalls the processor for longer than all the rest of an event takes.
  void put(size_t index, const Record& record) {
    uint8_t* const target = slot(index);
    const auto set = [target](size_t offset, auto field) {
      memcpy(target + offset, &field, sizeof field);
    };
    set(offsetof(Record, kind), static_cast<uint64_t>(record.kind) | uint64_t{record.flags} << 8 |
                                    uint64_t{static_cast<uint16_t>(record.chain)} << 16 |
                                    uint64_t{static_cast<uint32_t>(record.instruction)} << 32);
    set(offsetof(Record, label), record.label | uint64_t{record.payload_size} << 32);
    set(offsetof(Record, a), record.a);
    set(offsetof(Record, b), record.b);
  }

  void write_payload(size_t index, size_t offset, const void* data, size_t size);
  void read_payload(size_t index, size_t offset, void* data, size_t size) const;

  /// Each entry is a link, and then a FlatBuffers string. So a dump can take them as they lie.
  const uint8_t* names() const { return end_ - names_size_; }
  size_t names_size() const { return names_size_; }
  static constexpr size_t kNameString = 4;
  static constexpr size_t kNameText = 8;

  Storage storage() const { return storage_; }
  uint32_t evicted_runs() const { return evicted_runs_; }

  /// A buffer of this size would have lost nothing; in ring mode, nothing of its newest run.
  uint64_t bytes_needed() const;

 private:
  static constexpr unsigned kGuessBits = 5;
  static constexpr size_t kBuckets = 32;

  uint8_t* slot(size_t index) const {
    const size_t position = head_ + index;
    return begin_ + (position < capacity_ ? position : position - capacity_) * sizeof(Record);
  }

  [[gnu::cold]] NameId find_or_add(const char* name);
  [[gnu::cold]] bool make_room(size_t slots);
  bool make_room_for_name(size_t size);
  void straighten();

  uint8_t* begin_;
  uint8_t* end_;
  Storage storage_;
  size_t capacity_;  // In slots, as are the next three.
  size_t head_;
  size_t used_;
  size_t run_start_;
  uint32_t names_size_;
  uint32_t evicted_runs_;
  uint64_t wanted_slots_;  // In ring mode, of the current run.
  uint64_t most_wanted_slots_;
  uint64_t lost_name_bytes_;
  NameId recent_[1 << kGuessBits];
  NameId buckets_[kBuckets];
  uint32_t lost_name_hashes_[kBuckets];  // So that a name is seldom counted twice.
};

}  // namespace etlens::tracer
