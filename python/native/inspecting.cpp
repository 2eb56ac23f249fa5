// A trace's blocks and events, under the names that upstream's Inspector gives them.
#include <etlens/analysis/inspect/event_blocks.h>
#include <etlens/analysis/inspect/modules.h>
#include <etlens/analysis/inspect/run_values.h>
#include <etlens/analysis/join/method_graph.h>
#include <etlens/commands/commands.h>
#include <etlens/core/statistics.h>

#include "values.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

nb::object module_stack_of(const Origin& origin) {
  if (origin.modules.empty()) return nb::none();
  nb::dict stack;
  for (const ModuleFrame& frame : origin.modules) {
    stack[decoded(frame.key)] = nb::make_tuple(decoded(frame.path), decoded(frame.type));
  }
  return stack;
}

void put_nodes(nb::dict& fields, const Attribution& attribution) {
  nb::list op_types;
  nb::dict stack_traces;
  nb::dict module_hierarchy;
  for (const Node* node : attribution.nodes) {
    const nb::object key = decoded(node->name + "_");
    stack_traces[key] = decoded_or_none(node->origin.stack_trace);
    module_hierarchy[key] = module_stack_of(node->origin);
    if (!node->op_type.empty()) op_types.append(decoded(node->op_type));
  }
  fields["op_types"] = op_types;
  fields["stack_traces"] = stack_traces;
  fields["module_hierarchy"] = module_hierarchy;
  fields["operator"] = decoded_or_none(attribution.op);
  fields["delegate_backend_name"] = decoded_or_none(attribution.backend);
}

// A kernel's lone handle is a number, and a delegate's a list.
void put_handles(nb::dict& fields, const InspectedEvent& event, const DebugMap& map) {
  const Site& site = event.merged.site;
  const DebugHandles& handles = event.attribution.handles;
  if (handles.empty()) return;
  const auto mapped = map.instructions.find(site.instruction);
  const bool is_list = handles.size() > 1 || site.in_delegate() ||
                       (mapped != map.instructions.end() && mapped->second.is_list);
  fields["debug_handles"] = is_list ? nb::cast(handles) : nb::cast(handles.front());
  const auto count = map.delegate_output_counts.find(site.instruction);
  if (count != map.delegate_output_counts.end()) fields["num_outputs"] = count->second;
}

void put_samples(nb::dict& fields, const MergedEvent& event) {
  if (event.spans.empty()) return;
  std::vector<uint64_t> starts;
  std::vector<uint64_t> ends;  // As if the clock had not wrapped.
  nb::list metadata;
  for (const Span* span : event.spans) {
    starts.push_back(span->start);
    if (event.site.in_delegate()) ends.push_back(span->start + *duration_in_ticks(*span));
    if (!event.metadata.empty()) {
      metadata.append(nb::bytes(span->metadata.data(), span->metadata.size()));
    }
  }
  fields["raw"] = event.durations;
  fields["start_time"] = starts;
  fields["end_time"] = ends;
  fields["raw_delegate_debug_metadatas"] = metadata;
}

nb::dict event_fields(const InspectedEvent& event, const MethodGraph* graph) {
  const Site& site = event.merged.site;
  const nb::object name = decoded(event.merged.name);
  nb::dict fields;
  fields["name"] = name;
  fields["is_delegated_op"] = site.in_delegate();
  if (site.in_instruction()) fields["_instruction_id"] = site.instruction;
  if (site.in_delegate()) {
    fields["delegate_debug_identifier"] =
        site.delegate_number != -1 ? nb::cast(site.delegate_number) : name;
  }
  put_nodes(fields, event.attribution);
  if (graph != nullptr) put_handles(fields, event, graph->debug_map());
  put_samples(fields, event.merged);
  return fields;
}

// A tensor list stays a list.
std::unordered_map<Site, nb::list, SiteHash> logged_objects(const Trace& trace, const Run& run,
                                                            bool as_torch) {
  std::unordered_map<Site, nb::list, SiteHash> by_site;
  for (const Event& event : run.events) {
    const auto* logged = std::get_if<Logged>(&event.content);
    if (logged == nullptr || logged->is_output) continue;
    nb::list items;
    for (size_t i = 0; i < logged->count; ++i) {
      items.append(object_from(trace.value(logged->first + i), as_torch));
    }
    by_site[event.site].append(logged->count == 1 ? nb::object(items[0]) : nb::object(items));
  }
  return by_site;
}

class InspectedFiles {
 public:
  explicit InspectedFiles(const commands::InspectRequest& request) : run_(request.run.value_or(0)) {
    const auto keep = [this](std::string_view text) { notes_.emplace_back(text); };
    commands::InspectedBuild found = commands::inspect(request, {keep, keep});
    build_ = found.build;
    inspection_ = std::move(found.inspection);
  }
  InspectedFiles(const InspectedFiles&) = delete;
  InspectedFiles& operator=(const InspectedFiles&) = delete;

  nb::list notes() const { return decoded_list(notes_); }
  bool has_record() const { return build_->record.has_value(); }
  std::string unit() const { return std::string(name_of(inspection_.unit)); }
  nb::object recorded_unit() const {
    return decoded_or_none(trace().unit ? name_of(*trace().unit) : "");
  }
  std::optional<double> module_time(const std::string& name) const {
    return time_in_module(inspection_, name);
  }
  nb::str unknown_module_warning(const std::string& name) const {
    return decoded(unknown_name_warning(inspection_, name));
  }

  nb::list blocks(bool as_torch) const {
    nb::list list;
    for (const InspectedBlock& block : inspection_.blocks) {
      list.append(block_fields(block, as_torch));
    }
    return list;
  }

  // A block's index, its first run that differs from run 0, and the instruction, if it is in one.
  std::optional<std::vector<int64_t>> disagreement() const {
    for (int64_t index = 0; index < std::ssize(inspection_.blocks); ++index) {
      const auto found = find_disagreement(trace(), {.runs = inspection_.blocks[index].runs});
      if (!found) continue;
      return std::vector<int64_t>{index, static_cast<int64_t>(found->run),
                                  found->site.in_instruction() ? found->site.instruction : -1};
    }
    return std::nullopt;
  }

  std::vector<std::string> graph_names() const { return build_->record.value().graph_names(); }

 private:
  const Trace& trace() const { return *build_->trace; }

  nb::dict block_fields(const InspectedBlock& block, bool as_torch) const {
    const Run& run = trace().runs[block.runs[std::min(run_, block.runs.size() - 1)]];
    auto logged = logged_objects(trace(), run, as_torch);
    nb::list events;
    for (const InspectedEvent& event : block.events) {
      nb::dict fields = event_fields(event, block.graph.get());
      fields["debug_data"] = logged[event.merged.site].attr("copy")();
      events.append(fields);
    }
    nb::list outputs;
    nb::list references;
    bool has_reference = false;
    for (const InspectedOutput& output : block.outputs) {
      outputs.append(object_from(output.value, as_torch));
      references.append(object_from(output.reference.value_or(None()), as_torch));
      has_reference |= output.reference.has_value();
    }
    nb::dict fields;
    fields["name"] = decoded(block.name);
    fields["method"] = decoded_or_none(block.method);
    fields["events"] = events;
    fields["bundled_input_index"] = block.bundled_input_index;
    fields["run_output"] = outputs;
    if (has_reference) fields["reference_output"] = references;
    return fields;
  }

  size_t run_;
  std::shared_ptr<const LoadedBuild> build_;
  Inspection inspection_;
  std::vector<std::string> notes_;
};

std::vector<double> sample_statistics(std::vector<double> samples) {
  const Distribution found = distribution_of(std::move(samples));
  return {found.p10, found.p50, found.p90, found.avg, found.min, found.max};
}

}  // namespace

void bind_inspecting(nb::module_& module) {
  nb::class_<InspectedFiles>(module, "Inspection")
      .def(nb::init<const commands::InspectRequest&>(), "request"_a, WithoutGil())
      .def_prop_ro("notes", &InspectedFiles::notes)
      .def_prop_ro("has_record", &InspectedFiles::has_record)
      .def_prop_ro("unit", &InspectedFiles::unit)
      .def_prop_ro("recorded_unit", &InspectedFiles::recorded_unit)
      .def("blocks", &InspectedFiles::blocks, "as_torch"_a)
      .def("graph_names", &InspectedFiles::graph_names)
      .def("disagreement", &InspectedFiles::disagreement, WithoutGil())
      .def("module_time", &InspectedFiles::module_time, "name"_a, WithoutGil())
      .def("unknown_module_warning", &InspectedFiles::unknown_module_warning, "name"_a);
  module.def("statistics", &sample_statistics, "samples"_a);
}

}  // namespace etlens::python
