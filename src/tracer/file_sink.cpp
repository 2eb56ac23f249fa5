#include "file_sink.h"

namespace etlens::tracer {

Status FileSink::write(const void* data, size_t size, uint64_t& offset) {
  // Flushing finds a full disk now, while the event can still be dropped.
  if (file_ == nullptr || (size > 0 && fwrite(data, 1, size, file_) != size) ||
      fflush(file_) != 0) {
    close();
    return Status::WriteFailed;
  }
  offset = used_;
  used_ += size;
  return Status::Ok;
}

Status FileSink::close() {
  const bool is_whole = file_ != nullptr && fclose(file_) == 0;
  file_ = nullptr;
  return is_whole ? Status::Ok : Status::WriteFailed;
}

Status save_dump(const Tracer& tracer, const char* path) {
  char partial[FILENAME_MAX];
  if (path == nullptr || snprintf(partial, sizeof partial, "%s.partial", path) >= FILENAME_MAX) {
    return Status::Misuse;
  }
  FILE* file = fopen(partial, "wb");
  if (file == nullptr) return Status::WriteFailed;
  Status status = tracer.write_dump(
      [](void* stream, const void* data, size_t size) {
        return fwrite(data, 1, size, static_cast<FILE*>(stream)) == size;
      },
      file);
  if (fclose(file) != 0 || (status == Status::Ok && rename(partial, path) != 0)) {
    status = Status::WriteFailed;
  }
  if (status != Status::Ok) remove(partial);
  return status;
}

}  // namespace etlens::tracer
