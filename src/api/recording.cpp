#include <etlens/api/recording.h>
#include <etlens/core/error.h>
#include <etlens/core/limits.h>

namespace etlens {

// Pages of the buffer that no event reaches cost nothing.
Recording::Recording(bool keeps_values, const tracer::Clock& clock)
    : buffer_size_(std::min(256 * kMebibyte, largest_block())),
      tracer_(buffer_.get(), buffer_size_, tracer::Storage::KeepOldest, clock) {
  if (keeps_values) tracer_.set_sink(&sink_);
}

tracer::Status Recording::MemorySink::write(const void* data, size_t size, uint64_t& offset) {
  constexpr size_t kAlignment = 16;  // So that readers can use tensors in place.
  try {
    offset = align_up(bytes.size(), kAlignment);
    bytes.resize(offset);
    bytes.append(static_cast<const char*>(data), size);
  } catch (const std::bad_alloc&) {
    return tracer::Status::SinkFull;
  }
  return tracer::Status::Ok;
}

File Recording::dump(const std::string& extra_json) {
  std::string bytes;
  const auto append = [](void* target, const void* data, size_t size) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(data), size);
    return true;
  };
  tracer_.set_extra_json(extra_json.empty() ? nullptr : extra_json.c_str());
  const tracer::Status status = tracer_.write_dump(append, &bytes);
  tracer_.set_extra_json(nullptr);
  if (status == tracer::Status::BufferFull) {
    throw Error("the trace is larger than an ETDump can be", "Trace fewer calls");
  }
  return {"run.etdp", Bytes::copy_of(bytes)};
}

std::optional<File> Recording::values() const {
  if (tracer_.sink() != &sink_) return std::nullopt;
  return File{"run.bin", Bytes::copy_of(sink_.bytes)};
}

}  // namespace etlens
