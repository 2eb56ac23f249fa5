#include <etlens/views/export/export.h>
#include <etlens/views/export/tracks.h>
#include <etlens/views/plain_text.h>

namespace etlens {
namespace {

// The fields and values of Perfetto's perfetto_trace.proto that we write.
namespace proto {

enum class Trace { Packet = 1 };
enum class Packet { Timestamp = 8, SequenceId = 10, Event = 11, Track = 60 };
enum class Track {
  Uuid = 1,
  Name = 2,
  ParentUuid = 5,
  Counter = 8,
  ChildOrdering = 11,
  SiblingRank = 12,
};
enum class Counter { Unit = 3 };
enum class Event { Annotation = 4, Type = 9, TrackUuid = 11, Name = 23, Value = 30 };
enum class Annotation { Integer = 4, Text = 6, Name = 10 };

constexpr int32_t kSliceBegin = 1;
constexpr int32_t kSliceEnd = 2;
constexpr int32_t kCounterValue = 4;
constexpr int32_t kUnitBytes = 3;
constexpr int32_t kOrderByRank = 3;

// The bytes of a message whose fields are `Field`s. Each is an integer, a text or another message.
template <class Field>
struct Message {
  std::string bytes;

  Message& add(Field field, uint64_t number) {
    add_varint(static_cast<uint64_t>(field) << 3);
    add_varint(number);
    return *this;
  }

  Message& add(Field field, std::string_view content) {
    constexpr uint64_t kHasLength = 2;
    add_varint(static_cast<uint64_t>(field) << 3 | kHasLength);
    add_varint(content.size());
    bytes += content;
    return *this;
  }

 private:
  void add_varint(uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
    bytes += static_cast<char>(number);
  }
};

}  // namespace proto

constexpr uint64_t kRootTrackUuid = 1;

uint64_t track_uuid(size_t track) { return kRootTrackUuid + 1 + track; }

std::string root_track_message(const Tracks& tracks) {
  return proto::Message<proto::Track>()
      .add(proto::Track::Uuid, kRootTrackUuid)
      .add(proto::Track::Name, printable(tracks.title))
      .add(proto::Track::ChildOrdering, proto::kOrderByRank)
      .bytes;
}

std::string track_message(const Tracks& tracks, size_t index) {
  proto::Message<proto::Track> track;
  track.add(proto::Track::Uuid, track_uuid(index))
      .add(proto::Track::ParentUuid, kRootTrackUuid)
      .add(proto::Track::Name, printable(tracks.names[index]))
      .add(proto::Track::SiblingRank, index);
  if (index == Tracks::kLiveBytes) {
    track.add(proto::Track::Counter,
              proto::Message<proto::Counter>().add(proto::Counter::Unit, proto::kUnitBytes).bytes);
  }
  return track.bytes;
}

std::string annotation_message(const Annotation& annotation) {
  proto::Message<proto::Annotation> out;
  out.add(proto::Annotation::Name, annotation.first);
  if (const auto* number = std::get_if<int64_t>(&annotation.second)) {
    return out.add(proto::Annotation::Integer, *number).bytes;
  }
  return out.add(proto::Annotation::Text, printable(std::get<std::string>(annotation.second)))
      .bytes;
}

std::string event_message(const TrackEvent& event) {
  proto::Message<proto::Event> out;
  out.add(proto::Event::TrackUuid, track_uuid(event.track));
  switch (event.kind) {
    case TrackEvent::Kind::Begin:
      out.add(proto::Event::Type, proto::kSliceBegin);
      out.add(proto::Event::Name, printable(event.slice->name));
      for (const Annotation& item : annotations_of(event))
        out.add(proto::Event::Annotation, annotation_message(item));
      break;
    case TrackEvent::Kind::End:
      out.add(proto::Event::Type, proto::kSliceEnd);
      break;
    case TrackEvent::Kind::LiveBytes:
      out.add(proto::Event::Type, proto::kCounterValue);
      out.add(proto::Event::Value, event.live_bytes);
      break;
  }
  return out.bytes;
}

}  // namespace

std::string perfetto_trace(const Overview& overview) {
  using proto::Packet;
  const Tracks tracks = tracks_of(overview);
  proto::Message<proto::Trace> trace;
  const auto add_packet = [&](proto::Message<Packet>& packet) {
    trace.add(proto::Trace::Packet, packet.add(Packet::SequenceId, 1).bytes);
  };

  add_packet(proto::Message<Packet>().add(Packet::Track, root_track_message(tracks)));
  for (size_t track = 0; track < tracks.names.size(); ++track) {
    if (tracks.names[track].empty()) continue;
    add_packet(proto::Message<Packet>().add(Packet::Track, track_message(tracks, track)));
  }
  for (const TrackEvent& event : tracks.events) {
    add_packet(proto::Message<Packet>()
                   .add(Packet::Timestamp, event.time)
                   .add(Packet::Event, event_message(event)));
  }
  return std::move(trace.bytes);
}

}  // namespace etlens
