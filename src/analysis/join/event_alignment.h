// Says which layer each event of a delegate call is of, where the events carry only a kind. The two
// sequences are aligned as two texts are in a diff.
#pragma once

#include <etlens/analysis/join/delegate_layers.h>

namespace etlens {

/// "exact", "uncertain" or "inserted".
std::string_view name_of(Mapping mapping);

struct AlignedEvent {
  std::optional<size_t> layer;
  Mapping mapping = Mapping::Uncertain;
};

/// Nothing if there are too many to align.
std::optional<std::vector<AlignedEvent>> align_events(std::span<const DelegateEvent> events,
                                                      std::span<const LinkedLayer> layers);

}  // namespace etlens
