#include <protozero/pbf_builder.hpp>

#include <etlens/views/export/export.h>
#include <etlens/views/export/tracks.h>
#include <etlens/views/plain_text.h>

namespace etlens {
namespace {

// The fields and values of Perfetto's perfetto_trace.proto that we write.
namespace proto {

using protozero::pbf_builder;
using protozero::pbf_tag_type;

enum class Trace : pbf_tag_type { Packet = 1 };
enum class Packet : pbf_tag_type { Timestamp = 8, SequenceId = 10, Event = 11, Track = 60 };
enum class Track : pbf_tag_type {
  Uuid = 1,
  Name = 2,
  ParentUuid = 5,
  Counter = 8,
  ChildOrdering = 11,
  SiblingRank = 12,
};
enum class Counter : pbf_tag_type { Unit = 3 };
enum class Event : pbf_tag_type { Annotation = 4, Type = 9, TrackUuid = 11, Name = 23, Value = 30 };
enum class Annotation : pbf_tag_type { Integer = 4, Text = 6, Name = 10 };

constexpr int32_t kSliceBegin = 1;
constexpr int32_t kSliceEnd = 2;
constexpr int32_t kCounterValue = 4;
constexpr int32_t kUnitBytes = 3;
constexpr int32_t kOrderByRank = 3;

}  // namespace proto

using PacketBuilder = proto::pbf_builder<proto::Packet>;

constexpr uint64_t kRootTrackUuid = 1;

uint64_t track_uuid(size_t track) { return kRootTrackUuid + 1 + track; }

void describe_root_track(PacketBuilder& packet, const Tracks& tracks) {
  proto::pbf_builder<proto::Track> root(packet, proto::Packet::Track);
  root.add_uint64(proto::Track::Uuid, kRootTrackUuid);
  root.add_string(proto::Track::Name, printable(tracks.title));
  root.add_enum(proto::Track::ChildOrdering, proto::kOrderByRank);
}

void describe_track(PacketBuilder& packet, const Tracks& tracks, size_t index) {
  proto::pbf_builder<proto::Track> track(packet, proto::Packet::Track);
  track.add_uint64(proto::Track::Uuid, track_uuid(index));
  track.add_uint64(proto::Track::ParentUuid, kRootTrackUuid);
  track.add_string(proto::Track::Name, printable(tracks.names[index]));
  track.add_int32(proto::Track::SiblingRank, static_cast<int32_t>(index));
  if (index == Tracks::kLiveBytes) {
    proto::pbf_builder<proto::Counter> counter(track, proto::Track::Counter);
    counter.add_enum(proto::Counter::Unit, proto::kUnitBytes);
  }
}

void write_perfetto_annotation(proto::pbf_builder<proto::Event>& event,
                               const Annotation& annotation) {
  proto::pbf_builder<proto::Annotation> out(event, proto::Event::Annotation);
  out.add_string(proto::Annotation::Name, annotation.first.data(), annotation.first.size());
  if (const auto* number = std::get_if<int64_t>(&annotation.second)) {
    out.add_int64(proto::Annotation::Integer, *number);
  } else {
    out.add_string(proto::Annotation::Text, printable(std::get<std::string>(annotation.second)));
  }
}

void write_perfetto_event(PacketBuilder& packet, const TrackEvent& event) {
  packet.add_uint64(proto::Packet::Timestamp, event.time);
  proto::pbf_builder<proto::Event> out(packet, proto::Packet::Event);
  out.add_uint64(proto::Event::TrackUuid, track_uuid(event.track));
  switch (event.kind) {
    case TrackEvent::Kind::Begin:
      out.add_enum(proto::Event::Type, proto::kSliceBegin);
      out.add_string(proto::Event::Name, printable(event.slice->name));
      for (const Annotation& item : annotations_of(event)) write_perfetto_annotation(out, item);
      break;
    case TrackEvent::Kind::End:
      out.add_enum(proto::Event::Type, proto::kSliceEnd);
      break;
    case TrackEvent::Kind::LiveBytes:
      out.add_enum(proto::Event::Type, proto::kCounterValue);
      out.add_int64(proto::Event::Value, static_cast<int64_t>(event.live_bytes));
      break;
  }
}

}  // namespace

std::string perfetto_trace(const Overview& overview) {
  const Tracks tracks = tracks_of(overview);
  std::string bytes;
  proto::pbf_builder<proto::Trace> trace(bytes);
  const auto add_packet = [&](auto write_content, const auto&... arguments) {
    PacketBuilder packet(trace, proto::Trace::Packet);
    packet.add_uint32(proto::Packet::SequenceId, 1);
    write_content(packet, arguments...);
  };

  add_packet(describe_root_track, tracks);
  for (size_t track = 0; track < tracks.names.size(); ++track) {
    if (!tracks.names[track].empty()) add_packet(describe_track, tracks, track);
  }
  for (const TrackEvent& event : tracks.events) add_packet(write_perfetto_event, event);
  return bytes;
}

}  // namespace etlens
