#include <etlens/analysis/join/event_alignment.h>

namespace etlens {
namespace {

using Penalty = uint32_t;
constexpr Penalty kImpossible = UINT32_MAX / 4;
constexpr Penalty kFurtherPart = 1;
// For what is left without a partner. Auxiliary steps often are, as backends add and drop them.
constexpr Penalty kLoneAuxiliaryLayer = 1;
constexpr Penalty kLoneAuxiliaryEvent = 2;
constexpr Penalty kLoneLayer = 4;
constexpr Penalty kLoneEvent = 8;

// The cheapest ways from (0 events, 0 layers) to (all, all).
class EventAligner {
 public:
  EventAligner(std::span<const DelegateEvent> events, std::span<const LinkedLayer> layers)
      : events_(events),
        layers_(layers),
        before_((events.size() + 1) * (layers.size() + 1), kImpossible),
        after_(before_) {
    std::map<std::string_view, size_t> names;
    for (const DelegateEvent& event : events) {
      const auto [entry, is_new] = names.try_emplace(event.title, names.size());
      name_of_event_.push_back(entry->second);
      if (is_new) add_name(event);
    }
    before_.front() = after_.back() = 0;
    for (size_t cell = 0; cell < before_.size(); ++cell) {
      for_each_move(cell, [&](const Move& move) {
        before_[move.to] = std::min(before_[move.to], before_[cell] + move.cost);
      });
    }
    for (size_t cell = after_.size(); cell-- > 0;) {
      for_each_move(cell, [&](const Move& move) {
        after_[cell] = std::min(after_[cell], move.cost + after_[move.to]);
      });
    }
  }

  std::vector<AlignedEvent> result() const {
    std::vector<AlignedEvent> aligned(events_.size());
    for (size_t cell = 0; cell + 1 < before_.size();) {
      std::optional<Move> best;
      for_each_move(cell, [&](const Move& move) {
        if (!best && is_on_best_path(cell, move)) best = move;
      });
      if (best->takes_event) aligned[cell / width()] = {best->layer, Mapping::Exact};
      cell = best->to;
    }
    for (size_t cell = 0; cell < before_.size(); ++cell) {
      for_each_move(cell, [&](const Move& move) {
        if (!move.takes_event || !is_on_best_path(cell, move)) return;
        AlignedEvent& event = aligned[cell / width()];
        if (move.layer != event.layer) event.mapping = Mapping::Uncertain;
      });
    }
    return aligned;
  }

 private:
  struct Move {
    size_t to = 0;
    Penalty cost = 0;
    bool takes_event = false;
    std::optional<size_t> layer;
  };

  struct EventName {
    std::vector<bool> fits;  // By layer.
    Penalty skipping = 0;
    bool is_clamp = false;
  };

  void add_name(const DelegateEvent& event) {
    EventName& name = names_.emplace_back();
    name.skipping = event.moves_data ? kLoneAuxiliaryEvent : kLoneEvent;
    name.is_clamp = std::ranges::count(event.kinds, LayerKind::Clamp, &LayerKind::role) > 0;
    for (const LinkedLayer& layer : layers_) {
      name.fits.push_back(std::ranges::find_first_of(layer.kinds, event.kinds) !=
                          layer.kinds.end());
    }
  }

  // A concatenation copies each of its inputs, and a sum may clamp in a step of its own.
  bool is_further_part(const EventName& name, size_t layer) const {
    return (name.fits[layer] && layers_[layer].kinds[0]->role == LayerKind::Concatenation) ||
           (name.is_clamp && layers_[layer].has_clamp);
  }

  size_t width() const { return layers_.size() + 1; }

  bool is_on_best_path(size_t cell, const Move& move) const {
    return before_[cell] + move.cost + after_[move.to] == after_.front();
  }

  template <class Visit>
  void for_each_move(size_t cell, const Visit& visit) const {
    const size_t event = cell / width();
    const size_t layer = cell % width();
    if (event < events_.size()) {
      const EventName& name = names_[name_of_event_[event]];
      if (layer < layers_.size() && name.fits[layer]) {
        visit(Move{cell + width() + 1, 0, true, layer});
      }
      if (layer > 0 && is_further_part(name, layer - 1)) {
        visit(Move{cell + width(), kFurtherPart, true, layer - 1});
      }
      visit(Move{cell + width(), name.skipping, true});
    }
    if (layer < layers_.size()) {
      visit(Move{cell + 1,
                 layers_[layer].kinds[0]->is_auxiliary() ? kLoneAuxiliaryLayer : kLoneLayer});
    }
  }

  std::span<const DelegateEvent> events_;
  std::span<const LinkedLayer> layers_;
  std::vector<EventName> names_;
  std::vector<size_t> name_of_event_;
  std::vector<Penalty> before_;  // By cell: the least cost of getting there,
  std::vector<Penalty> after_;   // and of getting from there to the end.
};

}  // namespace

std::string_view name_of(Mapping mapping) {
  constexpr std::array<std::string_view, 3> kNames = {"exact", "uncertain", "inserted"};
  return kNames[static_cast<size_t>(mapping)];
}

std::vector<AlignedEvent> align_events(std::span<const DelegateEvent> events,
                                       std::span<const LinkedLayer> layers) {
  constexpr size_t kMostCells = size_t{1} << 26;
  if (events.size() * layers.size() > kMostCells) return std::vector<AlignedEvent>(events.size());
  std::vector<AlignedEvent> aligned = EventAligner(events, layers).result();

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
