// Writes an ETDump from its first byte to its last, with no memory to build it in.
#include "byte_stream.h"
#include "dump_layout.h"
#include "summary_writer.h"

namespace etlens::tracer {

using namespace dump_layout;

class DumpWriter {
 public:
  DumpWriter(const Tracer& tracer, WriteCallback write, void* context)
      : tracer_(tracer), log_(tracer.log_), out_(write, context) {
    ByteStream counter(nullptr, nullptr);
    SummaryWriter(tracer, counter).write();
    summary_length_ = static_cast<uint32_t>(counter.position());
    size_ = first_run_start() + kLinkSize + padded(4 + summary_length_ + 1) + log_.names_size();
    for (RunExtent run = run_at(log_, 0); run.start < log_.size(); run = run_at(log_, run.end)) {
      size_ += run.size();
    }
  }

  size_t size() const { return size_; }

  Status write() {
    if (size_ > INT32_MAX) return Status::BufferFull;
    write_header();
    for (RunExtent run = run_at(log_, 0); run.start < log_.size(); run = run_at(log_, run.end)) {
      write_run(run);
    }
    link(kSummaryRun);
    out_.word(summary_length_);
    SummaryWriter(tracer_, out_).write();
    out_.byte(0);
    out_.pad_to_long_word();
    out_.bytes(log_.names(), log_.names_size());
    return out_.flush() ? Status::Ok : Status::WriteFailed;
  }

 private:
  uint32_t run_count() const { return static_cast<uint32_t>(tracer_.run_count()) + 1; }
  uint32_t first_run_start() const { return kRootStart + kLinkSize + offsets_size(run_count()); }
  uint32_t here() const { return static_cast<uint32_t>(out_.position()); }

  // A table starts with the distance back to its vtable.
  void table(unsigned shape) { out_.word(here() - (kVtablesStart + shape * kVtableSize)); }
  void offset_to(uint32_t target) { out_.word(target - here()); }
  void name(NameId id) { offset_to(static_cast<uint32_t>(size_) - id + RecordLog::kNameString); }

  // A table whose one field points just past it.
  void link(Shape shape) {
    table(shape);
    offset_to(here() + 4);
  }

  void box(uint64_t bits) {
    table(kBox);
    out_.word(0);
    out_.long_word(bits);
  }

  void label(const Record& record) {
    const bool is_name = (record.flags & Record::kDelegateNumber) == 0 && record.label != 0;
    is_name ? name(record.label) : out_.word(record.label);
  }

  void write_header() {
    out_.word(static_cast<uint32_t>(size_) - 4);
    offset_to(kRootStart);
    out_.bytes("ED00", 4);
    for (const auto& shape : kShapes) {
      out_.word(kVtableSize | uint32_t{shape[0]} << 16);
      for (size_t i = 1; i <= kFields; i += 2) out_.word(shape[i] | uint32_t{shape[i + 1]} << 16);
    }
    out_.pad_to_long_word();

    link(kDump);
    out_.word(run_count());
    uint32_t next = first_run_start();
    for (RunExtent run = run_at(log_, 0); run.start < log_.size(); run = run_at(log_, run.end)) {
      offset_to(next);
      next += static_cast<uint32_t>(run.size());
    }
    offset_to(next);
    out_.pad_to_long_word();
  }

  void write_run(const RunExtent& run) {
    const Record header = log_.get(run.start);
    const uint32_t allocators_start = here() + table_size(kRun);
    table(run.events > 0 ? kRun : kEmptyRun);
    name(header.label);
    out_.word(header.instruction);
    offset_to(allocators_start);
    offset_to(allocators_start + run.allocator_bytes());
    out_.word(0);
    write_allocators(run);
    write_events(run);
  }

  void write_allocators(const RunExtent& run) {
    const uint32_t first = here() + offsets_size(run.allocators);
    out_.word(run.allocators);
    for (uint32_t i = 0; i < run.allocators; ++i) offset_to(first + kLinkSize * i);
    out_.pad_to_long_word();
    for (size_t i = run.start; i < run.end && run.allocators > 0; i += log_.get(i).slots()) {
      if (log_.get(i).kind != Record::Kind::Allocator) continue;
      table(kOneOffset);
      name(log_.get(i).label);
    }
  }

  void write_events(const RunExtent& run) {
    uint32_t next = here() + offsets_size(run.events);
    out_.word(run.events);
    for (size_t i = run.start; i < run.end; i += log_.get(i).slots()) {
      const uint32_t size = event_size(log_.get(i));
      if (size != 0) offset_to(next);
      next += size;
    }
    out_.pad_to_long_word();
    for (size_t i = run.start; i < run.end; i += log_.get(i).slots()) write_event(i, log_.get(i));
  }

  void write_event(size_t index, const Record& record) {
    if (record.kind == Record::Kind::Span) {
      write_span(index, record);
    } else if (record.kind == Record::Kind::Allocation) {
      link(kAllocationEvent);
      table(kAllocation);
      out_.word(record.label);
      out_.long_word(record.a);
    } else if (record.kind == Record::Kind::Logged || record.kind == Record::Kind::Output) {
      write_logged(index, record);
    }
  }

  void write_span(size_t index, const Record& record) {
    link(kSpanEvent);
    table(shape_for(record, kNamedSpan));
    label(record);
    out_.word(int32_t{record.chain});
    out_.word(record.instruction);
    if ((record.flags & Record::kDumpUnit) != 0) {
      out_.long_word(record.a);
      out_.long_word(record.b);
    } else {  // The counters of two cores may differ by a few ticks.
      out_.long_word(tracer_.clock_.to_dump_unit(record.a));
      out_.long_word(tracer_.clock_.to_dump_unit(record.b > record.a ? record.b : record.a));
    }
    if (delegate_flags(record) == 0) return;
    offset_to(here() + 4);
    out_.word(record.payload_size);
    for (size_t i = 0; i < record.payload_size; ++i) {
      uint8_t byte = 0;
      log_.read_payload(index, i, &byte, 1);
      out_.byte(byte);
    }
    out_.pad_to_long_word();
  }

  void write_logged(size_t index, const Record& record) {
    link(kLoggedEvent);
    table(shape_for(record, kLogged));
    out_.word(record.instruction);
    out_.long_word(int64_t{record.chain});
    offset_to(here() + 8);
    label(record);

    const auto kind = static_cast<Value::Kind>(record.a);
    table(kNoneValue + static_cast<unsigned>(kind));
    out_.word(static_cast<uint32_t>(kind));
    offset_to(here() + 8);
    offset_to(here() + 4 + table_size(kBox));
    box(record.kind == Record::Kind::Output ? 1 : 0);
    if (kind >= Value::Kind::Tensor) {
      write_tensors(index, static_cast<uint32_t>(record.b), kind == Value::Kind::TensorList);
    } else if (kind != Value::Kind::None) {
      box(record.b);
    }
  }

  void write_tensors(size_t index, uint32_t count, bool is_list) {
    size_t position = 0;
    TensorHeader header;
    const auto read = [&](auto& item) {
      log_.read_payload(index, position, &item, sizeof item);
      position += sizeof item;
    };
    if (is_list) {
      link(kOneOffset);
      uint32_t next = here() + offsets_size(count);
      out_.word(count);
      for (uint32_t i = 0; i < count; ++i, position += 8 * header.rank) {
        read(header);
        offset_to(next);
        next += tensor_size(header.rank);
      }
      out_.pad_to_long_word();
      position = 0;
    }
    for (uint32_t i = 0; i < count; ++i) {
      read(header);
      table(kTensor);
      out_.word(header.dtype);
      out_.long_word(header.offset);
      offset_to(here() + 12);
      offset_to(here() + 16 + 8 * header.rank);
      for (int vector = 0; vector < 2; ++vector) {
        out_.word(0);  // So that the numbers after the length are aligned.
        out_.word(header.rank);
        for (uint32_t dim = 0; dim < header.rank; ++dim) {
          int32_t item = 0;
          read(item);
          out_.long_word(int64_t{item});
        }
      }
    }
  }

  const Tracer& tracer_;
  const RecordLog& log_;
  ByteStream out_;
  size_t size_;
  uint32_t summary_length_;
};

size_t Tracer::dump_size() const { return DumpWriter(*this, nullptr, nullptr).size(); }

Status Tracer::write_dump(WriteCallback write, void* context) const {
  return write != nullptr ? DumpWriter(*this, write, context).write() : Status::Misuse;
}

Status Tracer::write_dump(void* buffer, size_t size) const {
  auto* next = static_cast<uint8_t*>(buffer);
  const auto copy = [](void* cursor, const void* data, size_t count) {
    uint8_t*& target = *static_cast<uint8_t**>(cursor);
    memcpy(target, data, count);
    target += count;
    return true;
  };
  DumpWriter writer(*this, copy, &next);
  return buffer != nullptr && writer.size() <= size ? writer.write() : Status::BufferFull;
}

}  // namespace etlens::tracer
