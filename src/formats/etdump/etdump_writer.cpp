#include <array>

#include <etlens/core/error.h>
#include <etlens/formats/etdump/etdump_writer.h>

namespace etlens {

void write_etdump(const tracer::Tracer& tracer, const std::string& path) {
  OutputFile file(path);
  // No exception may pass through the tracer's code. A file that failed throws on commit.
  const auto append = [](void* target, const void* data, size_t size) {
    try {
      static_cast<OutputFile*>(target)->write(data, size);
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  if (tracer.write_dump(append, &file) == tracer::Status::BufferFull) {
    throw Error("the trace is larger than an ETDump can be", "Trace fewer calls", path);
  }
  file.commit();
}

TraceLosses losses_of(const tracer::Tracer& tracer) {
  const tracer::Losses& lost = tracer.losses();
  return {.events = lost.events,
          .runs = lost.runs,
          .values = lost.values,
          .misuses = lost.misuses,
          .buffer_bytes_needed = tracer.buffer_bytes_needed(),
          .sink_bytes_needed = tracer.sink_bytes_needed()};
}

tracer::Status ValuesFile::write(const void* data, size_t size, uint64_t& offset) {
  constexpr std::array<char, kAlignment> kZeros{};
  const uint64_t start = align_up(used_, kAlignment);
  if (limit_ && start + size > *limit_) return tracer::Status::SinkFull;
  if (failure_) return tracer::Status::WriteFailed;
  try {
    file_.write(kZeros.data(), start - used_);
    file_.write(data, size);
  } catch (const Error& error) {
    failure_ = error;
    return tracer::Status::WriteFailed;
  }
  offset = start;
  used_ = start + size;
  return tracer::Status::Ok;
}

void ValuesFile::commit() {
  if (failure_) throw Error(*failure_);
  file_.commit();
}

}  // namespace etlens
