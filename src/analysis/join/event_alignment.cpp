#include <etlens/analysis/join/alignment.h>
#include <etlens/analysis/join/event_alignment.h>

namespace etlens {
namespace {

constexpr int kFurtherPart = 1;
constexpr int kUnmergedLayer = 1;  // Another release of the backend may not merge it.
// For what is left without a partner. Auxiliary steps often are, as backends add and drop them.
constexpr int kLoneAuxiliaryLayer = 1;
constexpr int kLoneAuxiliaryEvent = 2;
constexpr int kLoneLayer = 4;
constexpr int kLoneEvent = 8;

bool may_be_of(const DelegateEvent& event, const LinkedLayer& layer) {
  return std::ranges::find_first_of(layer.kinds, event.kinds) != layer.kinds.end();
}

int cost_if_lone(const LinkedLayer& layer) {
  if (layer.merged_into) return 0;
  return layer.kinds[0]->is_auxiliary() ? kLoneAuxiliaryLayer : kLoneLayer;
}

// A concatenation copies each of its inputs, and a sum may clamp in a step of its own.
bool may_continue(const DelegateEvent& event, const LinkedLayer& layer) {
  return (layer.kinds[0]->role == LayerKind::Concatenation && may_be_of(event, layer)) ||
         (layer.has_clamp &&
          std::ranges::count(event.kinds, LayerKind::Clamp, &LayerKind::role) > 0);
}

std::vector<AlignedEvent> cheapest_alignment(std::span<const DelegateEvent> events,
                                             std::span<const LinkedLayer> layers) {
  enum Move { Match, Continue, SkipEvent, SkipLayer };
  const Alignment alignment(events.size(), layers.size(), [&](const AlignmentCell& cell) {
    std::array<AlignmentMove, 4> moves;
    const size_t layer = cell.column;
    if (layer < layers.size()) moves[SkipLayer] = {cost_if_lone(layers[layer]), false, true};
    if (cell.row == events.size()) return moves;
    const DelegateEvent& event = events[cell.row];
    if (layer < layers.size() && may_be_of(event, layers[layer])) {
      moves[Match] = {layers[layer].merged_into ? kUnmergedLayer : 0, true, true};
    }
    if (layer > 0 && may_continue(event, layers[layer - 1])) moves[Continue] = {kFurtherPart, true};
    moves[SkipEvent] = {event.moves_data ? kLoneAuxiliaryEvent : kLoneEvent, true};
    return moves;
  });
  const auto layer_of = [](const AlignmentCell& cell, int move) -> std::optional<size_t> {
    if (move == SkipEvent) return std::nullopt;
    return move == Match ? cell.column : cell.column - 1;
  };
  std::vector<AlignedEvent> aligned(events.size());
  alignment.trace([&](const AlignmentCell& cell, int move) {
    if (move != SkipLayer) aligned[cell.row] = {layer_of(cell, move), Mapping::Exact};
  });
  alignment.trace_all([&](const AlignmentCell& cell, int move) {
    if (move == SkipLayer || layer_of(cell, move) == aligned[cell.row].layer) return;
    aligned[cell.row].mapping = Mapping::Uncertain;
  });
  return aligned;
}

}  // namespace

std::string_view name_of(Mapping mapping) {
  constexpr std::array<std::string_view, 3> kNames = {"exact", "uncertain", "inserted"};
  return kNames[static_cast<size_t>(mapping)];
}

std::optional<std::vector<AlignedEvent>> align_events(std::span<const DelegateEvent> events,
                                                      std::span<const LinkedLayer> layers) {
  if (events.size() * layers.size() > kMostAlignmentCells) return std::nullopt;
  std::vector<AlignedEvent> aligned = cheapest_alignment(events, layers);

  // What the backend added to move data goes with the next layer, or at the end with the last.
  std::optional<size_t> neighbour;
  for (const AlignedEvent& event : aligned) neighbour = event.layer ? event.layer : neighbour;
  for (size_t i = aligned.size(); i-- > 0;) {
    AlignedEvent& event = aligned[i];
    if (event.layer) {
      neighbour = event.layer;
      if (layers[*event.layer].is_inserted && event.mapping == Mapping::Exact) {
        event.mapping = Mapping::Inserted;
      }
    } else {
      event = events[i].moves_data ? AlignedEvent{neighbour, Mapping::Inserted} : AlignedEvent();
    }
  }
  return aligned;
}

}  // namespace etlens
