// Finds out what part of the model an event is.
#pragma once

#include <etlens/analysis/inspect/attribution.h>
#include <etlens/analysis/join/method_finder.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/runtime/executable.h>

namespace etlens {

/// The layer behind an event inside a delegate call.
struct EventLayer {
  std::vector<PlacedNode> nodes;
  std::optional<size_t> layer;  // In the payload, if that is at hand.
  Mapping mapping = Mapping::Uncertain;
};

using LayersByEvent = std::map<std::string_view, EventLayer>;

/// The method must outlive the attributor, and the method's graph must outlive the results.
class Attributor {
 public:
  /// A compiled method's own instructions take the place of `traced`.
  Attributor(const FoundMethod& method, const Outline& traced);

  Attribution of_instruction(int32_t index) const;

  /// For an event that a backend logged under `id` during the instruction.
  Attribution of_delegate_event(int32_t index, const std::string& id, bool id_is_number) const;

  /// Why the inside of some delegate calls is not known, or not for certain.
  const std::vector<std::string>& notes() const { return notes_; }

  /// Whether the record maps the instruction, but not as a delegate call.
  bool lacks_delegate_entry(int32_t index) const;

 private:
  std::string backend_of(int32_t index) const;
  void add_nodes(Attribution& attribution, const DebugHandles& handles, const Node* node) const;

  static void add_layer(Attribution& attribution, const EventLayer& layer);

  const MethodGraph* graph_;
  Outline outline_;
  JoinedInstructions joined_;
  std::map<int32_t, LayersByEvent> event_layers_;  // By call.
  std::vector<std::string> notes_;
};

/// `record` may be null. Throws if it is of another export than `program`.
MethodAttribution attribute_method(const Program& program, const Method& method,
                                   const Record* record);

/// A failed call's error, with the module and the source line where they are known.
Error with_origin(const InstructionError& error, const Program& program,
                  const std::optional<Attribution>& origin);
Error with_origin(const InstructionError& error, const Program& program, std::string_view method,
                  const Record* record);

}  // namespace etlens
