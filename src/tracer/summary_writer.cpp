#include "summary_writer.h"

namespace etlens::tracer {

void SummaryWriter::number(int64_t value) {
  if (value < 0) out_.byte('-');
  uint64_t rest = value < 0 ? 0 - static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
  char digits[20];
  size_t first = sizeof digits;
  do {
    digits[--first] = static_cast<char>('0' + rest % 10);
    rest /= 10;
  } while (rest != 0);
  out_.bytes(digits + first, sizeof digits - first);
}

void SummaryWriter::field(const char* opening, int64_t value) {
  text(opening);
  number(value);
}

// On a 32-bit core, this call takes less code than that of `field`.
[[gnu::noinline]] void SummaryWriter::count(const char* opening, uint32_t value) {
  field(opening, value);
}

void SummaryWriter::quoted(const char* characters) {
  out_.byte('"');
  for (; *characters != '\0'; ++characters) {
    const auto byte = static_cast<uint8_t>(*characters);
    if (byte >= ' ' && byte != '"' && byte != '\\') {
      out_.byte(byte);
      continue;
    }
    count("\\u00", byte / 16);
    out_.byte("0123456789abcdef"[byte % 16]);
  }
  out_.byte('"');
}

// A scalar is its 64 bits, which spares formatting a double.
void SummaryWriter::input(size_t index, const Record& record) {
  count("{\"kind\":", static_cast<uint32_t>(record.a));
  if (record.a != static_cast<uint64_t>(Value::Kind::Tensor)) {
    field(",\"bits\":", static_cast<int64_t>(record.b));
    return out_.byte('}');
  }
  TensorHeader header;
  tracer_.log_.read_payload(index, 0, &header, sizeof header);
  count(",\"dtype\":", header.dtype);
  field(",\"offset\":", header.offset);
  text(",\"layout\":[");
  for (size_t i = 0; i < 2 * header.rank; ++i) {
    int32_t item = 0;
    tracer_.log_.read_payload(index, sizeof header + i * sizeof item, &item, sizeof item);
    field(i > 0 ? "," : "", item);
  }
  text("]}");
}

// A run is listed only if it has inputs, has lost events, or changes the method.
void SummaryWriter::runs() {
  const RecordLog& log = tracer_.log_;
  const char* opening = "{\"run\":";
  NameId method = 0;
  int32_t run_number = -1;
  for (size_t index = 0; index < log.size(); index += log.get(index).slots()) {
    const Record run = log.get(index);
    if (run.kind != Record::Kind::Run) continue;
    ++run_number;
    const auto is_input = [&](size_t at) {
      return at < log.size() && log.get(at).kind == Record::Kind::Input;
    };
    if (static_cast<NameId>(run.a) == method && run.flags == 0 && !is_input(index + 1)) continue;
    method = static_cast<NameId>(run.a);

    count(opening, run_number);
    opening = ",{\"run\":";
    text(",\"method\":");
    quoted(method != 0 ? log.text(method) : "");
    if (run.flags != 0) text(",\"truncated\":true");
    text(",\"inputs\":[");
    for (size_t at = index + 1; is_input(at); at += log.get(at).slots()) {
      if (at > index + 1) out_.byte(',');
      input(at, log.get(at));
    }
    text("]}");
  }
}

void SummaryWriter::write() {
  const Losses& losses = tracer_.losses_;
  text("etlens:{\"version\":1,\"unit\":");
  quoted(tracer_.clock_.ticks_per_second != 0 ? "ns" : "cycles");
  count(",\"dropped_events\":", losses.events);
  count(",\"dropped_runs\":", losses.runs);
  count(",\"dropped_values\":", losses.values);
  count(",\"misuses\":", losses.misuses);
  count(",\"evicted_runs\":", tracer_.log_.evicted_runs());
  field(",\"buffer_bytes_needed\":", static_cast<int64_t>(tracer_.buffer_bytes_needed()));
  field(",\"sink_bytes_needed\":", static_cast<int64_t>(tracer_.sink_bytes_needed_));
  count(",\"sinks_used\":", tracer_.sinks_used_);
  count(",\"fingerprints\":[", tracer_.first_fingerprint_);
  count(",", tracer_.last_fingerprint_);
  text("],\"runs\":[");
  runs();
  out_.byte(']');
  if (tracer_.extra_json_ != nullptr) {
    text(",\"extra\":");
    text(tracer_.extra_json_);
  }
  out_.byte('}');
}

}  // namespace etlens::tracer
