#include "record_log.h"

namespace etlens::tracer {
namespace {

// More would make a dump that FlatBuffers cannot address.
constexpr size_t kMaxBufferSize = size_t{1} << 30;

void reverse_bytes(uint8_t* first, uint8_t* end) {
  for (; end - first > 1; ++first) {
    const uint8_t byte = *first;
    *first = *--end;
    *end = byte;
  }
}

}  // namespace

RecordLog::RecordLog(void* buffer, size_t size, Storage storage)
    : begin_(static_cast<uint8_t*>(buffer)), end_(begin_), storage_(storage) {
  if (buffer != nullptr) end_ += size < kMaxBufferSize ? size : kMaxBufferSize;
  clear();
}

void RecordLog::clear() {
  capacity_ = (end_ - begin_) / sizeof(Record);
  head_ = used_ = run_start_ = 0;
  names_size_ = evicted_runs_ = 0;
  wanted_slots_ = most_wanted_slots_ = lost_name_bytes_ = 0;
  memset(recent_, 0, sizeof recent_);
  memset(buckets_, 0, sizeof buckets_);
  memset(lost_name_hashes_, 0, sizeof lost_name_hashes_);
}

NameId RecordLog::find_or_add(const char* name) {
  uint32_t hash = 2166136261U;  // FNV-1a.
  uint32_t length = 0;
  for (; name[length] != '\0'; ++length) {
    hash = (hash ^ static_cast<uint8_t>(name[length])) * 16777619U;
  }
  const size_t bucket = (hash >> 16) % kBuckets;
  for (NameId id = buckets_[bucket]; id != 0; memcpy(&id, end_ - id, sizeof id)) {
    if (strcmp(text(id), name) == 0) return id;
  }

  const uint32_t size = kNameText + (length + 4) / 4 * 4;  // With a terminator, padded to a word.
  if (!make_room_for_name(size)) {
    if (lost_name_hashes_[bucket] != hash) lost_name_bytes_ += size;
    lost_name_hashes_[bucket] = hash;
    return 0;
  }
  names_size_ += size;
  uint8_t* entry = end_ - names_size_;
  memset(entry, 0, size);
  memcpy(entry, &buckets_[bucket], sizeof(NameId));
  memcpy(entry + kNameString, &length, sizeof length);
  memcpy(entry + kNameText, name, length);
  return buckets_[bucket] = names_size_;
}

bool RecordLog::make_room_for_name(size_t size) {
  const size_t total = end_ - begin_;
  // Names are never evicted, so endless new ones must not squeeze a ring to nothing.
  const size_t limit = storage_ == Storage::Ring ? total / 2 : total;
  if (size > limit - names_size_) return false;
  const size_t capacity = (total - names_size_ - size) / sizeof(Record);
  if (!make_room(capacity_ - capacity)) return false;
  if (capacity < capacity_ && head_ + used_ > capacity) straighten();
  capacity_ = capacity;
  if (used_ == 0) head_ = 0;
  return true;
}

// Rotates the ring so that it starts at the buffer's start, and its free slots lie by the names.
void RecordLog::straighten() {
  uint8_t* const head = begin_ + head_ * sizeof(Record);
  uint8_t* const end = begin_ + capacity_ * sizeof(Record);
  reverse_bytes(begin_, head);
  reverse_bytes(head, end);
  reverse_bytes(begin_, end);
  head_ = 0;
}

bool RecordLog::make_room(size_t slots) {
  const size_t kept = storage_ == Storage::Ring ? used_ - run_start_ : used_;
  if (capacity_ - kept < slots) return false;
  while (capacity_ - used_ < slots) {
    size_t end = 1;
    while (end < run_start_ && get(end).kind != Record::Kind::Run) end += get(end).slots();
    head_ = (head_ + end) % capacity_;
    used_ -= end;
    run_start_ -= end;
    ++evicted_runs_;
  }
  return true;
}

bool RecordLog::append_run(const Record& record) {
  run_start_ = used_;
  if (storage_ == Storage::Ring) {
    if (wanted_slots_ > most_wanted_slots_) most_wanted_slots_ = wanted_slots_;
    wanted_slots_ = 0;
  }
  return append(record);
}

void RecordLog::write_payload(size_t index, size_t offset, const void* data, size_t size) {
  for (size_t i = 0; i < size; ++i, ++offset) {
    slot(index + 1 + offset / sizeof(Record))[offset % sizeof(Record)] =
        static_cast<const uint8_t*>(data)[i];
  }
}

void RecordLog::read_payload(size_t index, size_t offset, void* data, size_t size) const {
  for (size_t i = 0; i < size; ++i, ++offset) {
    static_cast<uint8_t*>(data)[i] =
        slot(index + 1 + offset / sizeof(Record))[offset % sizeof(Record)];
  }
}

uint64_t RecordLog::bytes_needed() const {
  const uint64_t slots = wanted_slots_ > most_wanted_slots_ ? wanted_slots_ : most_wanted_slots_;
  const uint64_t records = slots * sizeof(Record);
  const uint64_t names = names_size_ + lost_name_bytes_;
  return storage_ == Storage::Ring && names > records ? 2 * names : names + records;
}

}  // namespace etlens::tracer
