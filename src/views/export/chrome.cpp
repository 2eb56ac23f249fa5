#include <etlens/core/json_writer.h>
#include <etlens/views/export/export.h>
#include <etlens/views/export/tracks.h>

namespace etlens {
namespace {

/// The format has only processes and threads, so a track is a thread.
void write_chrome_header(JsonWriter& json, std::string_view phase, size_t track) {
  json.field("ph", phase);
  json.field("pid", 1);
  json.field("tid", track + 1);
}

void write_chrome_name(JsonWriter& json, std::string_view of, size_t track, std::string_view name) {
  json.object([&] {
    write_chrome_header(json, "M", track);
    json.field("name", of);
    json.key("args").object([&] { json.field("name", name); });
  });
}

void write_chrome_event(JsonWriter& json, const Tracks& tracks, const TrackEvent& event) {
  constexpr double kNanosecondsPerMicrosecond = 1000;
  json.field("ts", static_cast<double>(event.time) / kNanosecondsPerMicrosecond);
  switch (event.kind) {
    case TrackEvent::Kind::Begin:
      write_chrome_header(json, "B", event.track);
      json.field("name", event.slice->name);
      json.key("args").object([&] {
        for (const Annotation& item : annotations_of(event)) {
          std::visit([&](const auto& value) { json.field(item.first, value); }, item.second);
        }
      });
      break;
    case TrackEvent::Kind::End:
      write_chrome_header(json, "E", event.track);
      break;
    case TrackEvent::Kind::LiveBytes:
      write_chrome_header(json, "C", Tracks::kCalls);
      json.field("name", tracks.names[event.track]);
      json.key("args").object([&] { json.field("bytes", event.live_bytes); });
      break;
  }
}

}  // namespace

std::string chrome_trace(const Overview& overview) {
  const Tracks tracks = tracks_of(overview);
  return json_document([&](JsonWriter& json) {
    json.field("displayTimeUnit", "ns");
    json.key("traceEvents").array([&] {
      write_chrome_name(json, "process_name", Tracks::kCalls, tracks.title);
      for (size_t track = 0; track < tracks.names.size(); ++track) {
        if (track == Tracks::kLiveBytes) continue;
        write_chrome_name(json, "thread_name", track, tracks.names[track]);
      }
      for (const TrackEvent& event : tracks.events) {
        json.object([&] { write_chrome_event(json, tracks, event); });
      }
    });
  });
}

}  // namespace etlens
