// Where everything lies in the ETDumps that the tracer writes.
//
// FlatBuffers are usually built backwards, because offsets must point forwards. Here the size of
// each piece follows from its record, so an offset is known before its target is written:
//
//     header | vtables | run offsets | run | ... | summary run | names
//     run:  table | allocators | event offsets | event | ...
//
// Every piece starts on a multiple of eight bytes. Both ends are little-endian.
#pragma once

#include "record_log.h"
#include "value.h"

namespace etlens::tracer::dump_layout {

// The shapes of table that we write. Those of a value are in the order of Value::Kind.
enum Shape : uint8_t {
  kDump,
  kRun,
  kEmptyRun,
  kSummaryRun,
  kOneOffset,
  kSpanEvent = kOneOffset,
  kAllocationEvent,
  kLoggedEvent,
  kNamedSpan,
  kDelegateNamedSpan,
  kDelegateNumberedSpan,
  kLogged,
  kDelegateNamedLogged,
  kDelegateNumberedLogged,
  kNoneValue,
  kIntValue,
  kBoolValue,
  kUnusedValue,
  kDoubleValue,
  kTensorValue,
  kListValue,
  kAllocation,
  kBox,
  kTensor,
  kShapeCount
};

// A table's size, and then where in it each of the schema's fields lies. Zero is absent.
constexpr size_t kFields = 8;
inline constexpr uint8_t kShapes[kShapeCount][1 + kFields] = {
    {8, 0, 4},                         // runs
    {24, 4, 8, 12, 16},                // name, bundled input index, allocators, events
    {24, 4, 8, 12},                    // The same without events, so that readers skip it.
    {8, 4},                            // name
    {8, 4},                            // An event's span, an allocator's name, a list's tensors.
    {8, 0, 4},                         // An event's allocation,
    {8, 0, 0, 4},                      // or its logged value.
    {32, 4, 8, 12, 0, 0, 0, 16, 24},   // name, chain, instruction, start, end
    {36, 0, 8, 12, 0, 4, 32, 16, 24},  // With a delegate's name and metadata,
    {36, 0, 8, 12, 4, 0, 32, 16, 24},  // or its number.
    {24, 8, 4, 16},                    // chain, instruction, value
    {24, 8, 4, 16, 0, 20},             // With a delegate's name,
    {24, 8, 4, 16, 20},                // or its number.
    {16, 4, 0, 0, 0, 0, 0, 0, 8},      // kind, is_output; and in the rest, the content
    {16, 4, 0, 0, 12, 0, 0, 0, 8},
    {16, 4, 0, 0, 0, 0, 0, 12, 8},
    {},
    {16, 4, 0, 0, 0, 0, 12, 0, 8},
    {16, 4, 12, 0, 0, 0, 0, 0, 8},
    {16, 4, 0, 12, 0, 0, 0, 0, 8},
    {16, 4, 8},          // allocator, bytes
    {16, 8},             // A scalar of any type.
    {24, 4, 16, 20, 8},  // dtype, sizes, strides, offset
};

constexpr uint32_t table_size(Shape shape) { return kShapes[shape][0]; }
constexpr uint32_t padded(uint32_t size) { return (size + 7) / 8 * 8; }

/// A vector of offsets, with its length.
constexpr uint32_t offsets_size(uint32_t count) { return padded(4 + 4 * count); }

constexpr uint32_t kVtableSize = 2 * (2 + kFields);
constexpr uint32_t kVtablesStart = 12;  // After the size, the root's offset and the identifier.
constexpr uint32_t kRootStart = padded(kVtablesStart + kShapeCount * kVtableSize);
constexpr uint32_t kLinkSize = table_size(kOneOffset);  // Of any table that is one offset.

/// Its table, and two vectors of 64-bit numbers.
constexpr uint32_t tensor_size(uint32_t rank) { return table_size(kTensor) + 2 * (8 + 8 * rank); }

/// Zero unless a backend labelled the record.
inline unsigned delegate_flags(const Record& record) {
  return record.flags & (Record::kDelegateName | Record::kDelegateNumber);
}

/// The two delegate flags are 1 and 2, like the distances between the shapes.
inline unsigned shape_for(const Record& record, Shape plain) {
  return plain + delegate_flags(record);
}

/// Zero for a record that is not an event.
inline uint32_t event_size(const Record& record) {
  using Kind = Record::Kind;
  if (record.kind == Kind::Span) {
    // A delegate's has the offset and the length of its metadata, and then the bytes.
    const uint32_t metadata = delegate_flags(record) != 0 ? 8 + padded(record.payload_size) : 0;
    return kLinkSize + table_size(kNamedSpan) + metadata;
  }
  if (record.kind == Kind::Allocation) return kLinkSize + table_size(kAllocation);
  if (record.kind != Kind::Logged && record.kind != Kind::Output) return 0;

  const auto kind = static_cast<Value::Kind>(record.a);
  constexpr uint32_t kAround =
      kLinkSize + table_size(kLogged) + table_size(kNoneValue) + table_size(kBox);
  if (kind == Value::Kind::None) return kAround;
  if (kind < Value::Kind::Tensor) return kAround + table_size(kBox);
  const auto count = static_cast<uint32_t>(record.b);
  const uint32_t ranks = (record.payload_size - count * sizeof(TensorHeader)) / 8;
  const uint32_t list = kind == Value::Kind::TensorList ? kLinkSize + offsets_size(count) : 0;
  return kAround + list + count * tensor_size(0) + 16 * ranks;
}

/// A run's records, from `start` up to `end`, and the room that they take in the dump.
struct RunExtent {
  size_t start;
  size_t end;
  uint32_t allocators;
  uint32_t events;
  size_t event_bytes;

  uint32_t allocator_bytes() const { return offsets_size(allocators) + kLinkSize * allocators; }
  size_t size() const {
    return table_size(kRun) + allocator_bytes() + offsets_size(events) + event_bytes;
  }
};

inline RunExtent run_at(const RecordLog& log, size_t start) {
  RunExtent run{start, start + 1, 0, 0, 0};
  while (run.end < log.size()) {
    const Record record = log.get(run.end);
    if (record.kind == Record::Kind::Run) break;
    const uint32_t size = event_size(record);
    run.allocators += record.kind == Record::Kind::Allocator ? 1 : 0;
    run.events += size != 0 ? 1 : 0;
    run.event_bytes += size;
    run.end += record.slots();
  }
  return run;
}

}  // namespace etlens::tracer::dump_layout
