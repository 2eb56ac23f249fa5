#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include <etlens/core/error.h>
#include <etlens/views/export/tracks.h>

namespace etlens {
namespace {

struct CallOfMethod {
  const MethodOverview* method;  // Null for a load.
  const TimelineCall* call;
};

std::vector<CallOfMethod> calls_in_trace_order(const Overview& overview) {
  std::vector<CallOfMethod> calls;
  for (const TimelineCall& load : overview.loads) calls.push_back({nullptr, &load});
  for (const MethodOverview& method : overview.methods) {
    for (const TimelineCall& call : method.timeline) calls.push_back({&method, &call});
  }
  std::erase_if(calls, [](const CallOfMethod& item) { return item.call->slices.empty(); });
  std::ranges::stable_sort(calls, {}, [](const CallOfMethod& item) { return item.call->run; });
  return calls;
}

class TrackBuilder {
 public:
  explicit TrackBuilder(const Overview& overview)
      : has_several_methods_(overview.methods.size() > 1) {
    const bool is_in_cycles = overview.unit == TimeUnit::Cycles;
    if (!is_in_cycles) nanoseconds_per_unit_ = ticks_per_unit(TimeUnit::Nanoseconds, overview.unit);
    tracks_.title = overview.title + (is_in_cycles ? " (1 ns = 1 cycle)" : "");
    add_track("Calls");
    add_track("");
  }

  void add_call(const MethodOverview* method, const TimelineCall& call) {
    for (const TimelineSlice& slice : call.slices) {
      if (method == nullptr || !slice.is_in_delegate) {
        begin(Tracks::kCalls, method, slice);
        if (method != nullptr) count_live_bytes(*method, slice);
      }
      if (method != nullptr && (slice.group || slice.is_in_delegate)) {
        begin(delegate_track(*method, slice), method, slice);
      }
    }
    for (size_t track = 0; track < states_.size(); ++track) end_down_to(track, 0);
    set_live_bytes(0);
  }

  Tracks finish() && { return std::move(tracks_); }

 private:
  struct OpenSlice {
    uint8_t depth;
    int64_t end;
  };

  struct TrackState {
    std::vector<OpenSlice> open;
    int64_t now = 0;
  };

  size_t add_track(std::string name) {
    tracks_.names.push_back(std::move(name));
    states_.emplace_back();
    return states_.size() - 1;
  }

  size_t delegate_track(const MethodOverview& method, const TimelineSlice& slice) {
    std::string name = has_several_methods_ ? method.name + ": " : "";
    name += slice.group ? method.groups[*slice.group].name : "Delegates";
    const auto [found, is_new] = delegate_tracks_.try_emplace({&method, slice.group});
    if (is_new) found->second = add_track(std::move(name));
    return found->second;
  }

  int64_t nanoseconds(double time) const {
    constexpr double kLatest = 9e18;  // Fits in 64 bits.
    return std::llround(std::clamp(time * nanoseconds_per_unit_, 0.0, kLatest));
  }

  /// Keeps the slice inside its parent and after its sibling, which rounding might not.
  void begin(size_t track, const MethodOverview* method, const TimelineSlice& slice) {
    end_down_to(track, slice.depth);
    TrackState& state = states_[track];
    const int64_t limit =
        state.open.empty() ? std::numeric_limits<int64_t>::max() : state.open.back().end;
    state.now = std::clamp(nanoseconds(slice.start), state.now, limit);
    state.open.push_back(
        {slice.depth, std::clamp(nanoseconds(slice.start + slice.duration), state.now, limit)});
    tracks_.events.push_back({TrackEvent::Kind::Begin, track, state.now, method, &slice});
  }

  /// Ends the open slices of this depth or more.
  void end_down_to(size_t track, uint8_t depth) {
    TrackState& state = states_[track];
    for (; !state.open.empty() && state.open.back().depth >= depth; state.open.pop_back()) {
      state.now = state.open.back().end;
      tracks_.events.push_back({TrackEvent::Kind::End, track, state.now});
    }
  }

  void count_live_bytes(const MethodOverview& method, const TimelineSlice& slice) {
    const auto instruction = static_cast<size_t>(slice.instruction.value_or(-1));
    if (instruction < method.live_bytes.size()) set_live_bytes(method.live_bytes[instruction]);
  }

  void set_live_bytes(uint64_t bytes) {
    if (std::exchange(live_bytes_, bytes) == bytes) return;
    tracks_.names[Tracks::kLiveBytes] = "Live bytes";
    tracks_.events.push_back({.kind = TrackEvent::Kind::LiveBytes,
                              .track = Tracks::kLiveBytes,
                              .time = states_[Tracks::kCalls].now,
                              .live_bytes = bytes});
  }

  bool has_several_methods_;
  double nanoseconds_per_unit_ = 1;
  uint64_t live_bytes_ = 0;
  Tracks tracks_;
  std::vector<TrackState> states_;  // By track.
  std::map<std::pair<const MethodOverview*, std::optional<size_t>>, size_t> delegate_tracks_;
};

}  // namespace

Tracks tracks_of(const Overview& overview) {
  const std::vector<CallOfMethod> calls = calls_in_trace_order(overview);
  if (calls.empty()) {
    throw Error("these files hold no timed events",
                "Give a trace too, such as `etlens run PROGRAM --trace run.etdp` writes");
  }
  TrackBuilder builder(overview);
  for (const CallOfMethod& item : calls) builder.add_call(item.method, *item.call);
  return std::move(builder).finish();
}

std::vector<Annotation> annotations_of(const TrackEvent& begin) {
  std::vector<Annotation> annotations;
  const auto add_text = [&](std::string_view name, const std::string& text) {
    if (!text.empty()) annotations.emplace_back(name, text);
  };
  const TimelineSlice& slice = *begin.slice;
  if (slice.instruction) annotations.emplace_back("instruction", int64_t{*slice.instruction});
  if (begin.method == nullptr) return annotations;

  if (slice.depth == 0) add_text("method", begin.method->name);
  if (slice.group) add_text("backend", begin.method->groups[*slice.group].type);
  if (slice.node) {
    const OverviewNode& node = begin.method->nodes[*slice.node];
    add_text("node", node.name);
    add_text("module", node.module);
    add_text("source", node.source.location());
  }
  return annotations;
}

}  // namespace etlens
