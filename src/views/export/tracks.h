// Lays a trace's calls out on tracks, for Perfetto and Chrome's format alike.
#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <etlens/analysis/overview/overview_of_files.h>

namespace etlens {

struct TrackEvent {
  enum class Kind { Begin, End, LiveBytes };

  Kind kind = Kind::Begin;
  size_t track = 0;
  int64_t time = 0;  // Nanoseconds. Neither format knows cycles, so a cycle counts as one.
  const MethodOverview* method = nullptr;  // Of a Begin, but for a load.
  const TimelineSlice* slice = nullptr;    // Of a Begin.
  uint64_t live_bytes = 0;
};

/// It points into the overview.
struct Tracks {
  static constexpr size_t kCalls = 0;
  static constexpr size_t kLiveBytes = 1;  // The delegates' tracks follow.

  std::string title;
  std::vector<std::string> names;  // By track. Empty for one without events.
  std::vector<TrackEvent> events;  // In order of time on each track, where they nest.
};

/// Throws if the overview has no timed events.
Tracks tracks_of(const Overview& overview);

using Annotation = std::pair<std::string_view, std::variant<int64_t, std::string>>;

/// What is known of the slice that the event begins.
std::vector<Annotation> annotations_of(const TrackEvent& begin);

}  // namespace etlens
