#include <etlens/analysis/inspect/attributor.h>
#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/analysis/inspect/event_blocks.h>
#include <etlens/analysis/inspect/inspection.h>
#include <etlens/analysis/inspect/run_values.h>
#include <etlens/core/error.h>
#include <etlens/core/progress.h>
#include <etlens/core/suggestion.h>

namespace etlens {
namespace {

void require_events(const Trace& trace) {
  for (const Run& run : trace.runs) {
    if (!run.events.empty() || !run.allocations.empty()) return;
  }
  if (const auto losses = describe(trace.losses); !losses.empty()) {
    throw Error("the trace is empty", losses[0].substr(0, losses[0].size() - 1), trace.file.name);
  }
  throw Error("the trace is empty: it holds no events", std::string(kHowToEnableTracing),
              trace.file.name);
}

bool is_call(const EventBlock& block) {
  return block.name == event_names::kExecuteRun ||
         std::ranges::any_of(block.events,
                             [](const MergedEvent& event) { return event.site.in_instruction(); });
}

bool is_unfinished(const EventBlock& block) {
  return block.name == event_names::kExecuteRun &&
         std::ranges::count(block.events, event_names::kExecute, &MergedEvent::name) == 0;
}

std::vector<AllocatorUse> allocator_uses(const Run& run) {
  std::vector<AllocatorUse> uses;
  std::map<std::string_view, size_t> positions;
  for (const Allocation& allocation : run.allocations) {
    const auto [entry, is_new] = positions.try_emplace(allocation.allocator, uses.size());
    if (is_new) uses.push_back({allocation.allocator});
    ++uses[entry->second].count;
    uses[entry->second].bytes += allocation.bytes;
  }
  return uses;
}

class Inspector {
 public:
  Inspector(const Trace& trace, const Record* record, const Program* program,
            const InspectOptions& options)
      : trace_(trace),
        record_(record),
        program_(program),
        options_(options),
        finder_(program, record) {}

  Inspection run() && {
    require_events(trace_);
    require_known_method();
    const TimeUnit source = source_unit_of(trace_, options_);
    result_.warnings = describe(trace_.losses);
    result_.unit =
        options_.unit.value_or(source == TimeUnit::Cycles ? source : TimeUnit::Milliseconds);
    result_.labels = trace_.labels;
    const std::vector<std::string> shapes =
        options_.splits_by_shapes ? shapes_of_runs(trace_, program_, options_.is_one_of_many)
                                  : std::vector<std::string>(trace_.runs.size());
    for (EventBlock& block :
         merge_runs(trace_, source, result_.unit, options_.skipped_calls, shapes)) {
      const std::string& label = shapes[block.runs.front()];
      add_block(std::move(block), label);
    }
    require_some_fit();
    drop_shapes_that_only_tell_methods_apart();
    if (!options_.is_one_of_many && !trace_.debug_buffer && trace_.logs_tensors()) {
      note(
          "The trace logs tensors, but there is no data for them: pass its debug buffer with "
          "--values.");
    }
    return std::move(result_);
  }

 private:
  void note(std::string text) {
    std::vector<std::string>& notes = result_.notes;
    if (std::ranges::find(notes, text) == notes.end()) notes.push_back(std::move(text));
  }

  void require_known_method() const {
    if (options_.method.empty()) return;
    std::vector<std::string> names = finder_.method_names();
    for (const Run& run : trace_.runs) {
      if (!run.method.empty() && std::ranges::find(names, run.method) == names.end()) {
        names.push_back(run.method);
      }
    }
    if (std::ranges::find(names, options_.method) != names.end()) return;
    if (names.empty()) {
      throw Error("this trace does not name its methods", "Pass its record or its program too",
                  trace_.file.name);
    }
    throw no_such_method(options_.method, names,
                         program_ != nullptr  ? program_->file_name
                         : record_ != nullptr ? record_->file_name()
                                              : trace_.file.name);
  }

  // A file is the wrong one only if none of the calls is of it: a trace may mix two models.
  struct FitCount {
    size_t fitting = 0;
    std::string difference;

    void add(const Fit& fit) {
      fitting += fit.holds() ? 1 : 0;
      if (!fit.holds() && difference.empty()) difference = fit.difference;
    }
  };

  void require_fit(const FitCount& count, std::string_view kind, const std::string& file) {
    if (count.difference.empty()) return;
    if (count.fitting > 0) {
      return note(format("Some calls are of no method in {}: {}.", file, count.difference));
    }
    throw Error(format("this {} does not belong to the trace {}: {}", kind, trace_.file.name,
                       count.difference),
                format("Pass the {} from the export that was traced, or leave it out", kind), file);
  }

  void require_some_fit() {
    if (program_ != nullptr) require_fit(program_fits_, "program", program_->file_name);
    if (record_ != nullptr) require_fit(record_fits_, "record", record_->file_name());
    if (!options_.method.empty() && calls_kept_ == 0) {
      throw Error(format("it holds no call of {}", options_.method),
                  "Leave out --method to see the calls that it has", trace_.file.name);
    }
  }

  FoundMethod find_method(const Outline& outline, const std::string& recorded_name) {
    const std::string& known_name = recorded_name.empty() ? options_.method : recorded_name;
    FoundMethod method = finder_.find(outline, known_name.empty() ? "forward" : known_name);
    program_fits_.add(method.program_fit);
    if (method.program_fit.holds()) record_fits_.add(method.record_fit);
    if (method.graph && method.record_fit.differing > 0) {
      note(format("The record may be of another export: {}.", method.record_fit.difference));
    }
    if (!method.equally_likely.empty() && method.name != known_name) {
      note(format("Calls shown as {} could as well be of {}; choose with --method.", method.name,
                  join(method.equally_likely, " or ")));
    }
    if (!recorded_name.empty()) method.name = recorded_name;
    return method;
  }

  // Upstream's traces name no methods, so their calls were labelled as if all were of one.
  void drop_shapes_that_only_tell_methods_apart() {
    std::map<std::string, std::set<std::string>> labels;  // By method.
    for (const InspectedBlock& block : result_.blocks) {
      if (!block.shapes.empty() && trace_.runs[block.runs.front()].method.empty())
        labels[block.method].insert(block.shapes);
    }
    for (InspectedBlock& block : result_.blocks) {
      const auto own = labels.find(block.method);
      if (labels.size() > 1 && own != labels.end() && own->second.size() == 1) block.shapes.clear();
    }
  }

  void add_block(EventBlock block, const std::string& shapes) {
    const Run& first = trace_.runs[block.runs.front()];
    Outline outline = outline_of(trace_, first);
    FoundMethod method;
    if (is_call(block)) {
      method = find_method(outline, first.method);
      if (!options_.method.empty() && method.name != options_.method) return;
      ++calls_kept_;
      if (!first.is_truncated) note_irregular_runs(block, outline);
    }

    const Run& run = trace_.runs[block.runs[std::min(options_.run, block.runs.size() - 1)]];
    RunValues values = options_.is_one_of_many ? RunValues() : values_of(trace_, run);
    InspectedBlock result{.name = block.name,
                          .method = method.name,
                          .bundled_input_index = block.bundled_input_index,
                          .is_call = is_call(block),
                          .is_truncated = first.is_truncated,
                          .is_unfinished = is_unfinished(block),
                          .runs = block.runs,
                          .allocations = allocator_uses(run),
                          .graph = method.graph,
                          .shapes = shapes};
    const Attributor attributor(method, outline);
    for (const std::string& each : attributor.notes()) note(each);
    result.events.reserve(block.events.size());
    for (MergedEvent& event : block.events) {
      // The events of one site are neighbours, and have one attribution.
      const bool is_same_site =
          !result.events.empty() && result.events.back().merged.site == event.site;
      Attribution attribution =
          is_same_site ? result.events.back().attribution : attribute(event, attributor);
      const auto found = values.by_site.find(event.site);
      std::vector<Value> logged =
          found != values.by_site.end() ? found->second : std::vector<Value>();
      const std::optional<Fate> fate = fate_of(first.method, event.site);
      result.events.push_back({std::move(event), std::move(attribution), std::move(logged), fate});
    }
    for (const size_t input : run.inputs) result.inputs.push_back(trace_.value(input));
    for (Value& value : values.outputs) result.outputs.push_back({std::move(value)});
    add_references(result);
    result_.blocks.push_back(std::move(result));
  }

  std::optional<Fate> fate_of(const std::string& method, const Site& site) const {
    const auto fates = trace_.fates.find(method);
    if (fates == trace_.fates.end() || !site.in_instruction()) return std::nullopt;
    const auto fate = fates->second.find(site.instruction);
    return fate != fates->second.end() ? std::optional(fate->second) : std::nullopt;
  }

  Attribution attribute(const MergedEvent& event, const Attributor& attributor) {
    const Site& site = event.site;
    if (!site.in_instruction()) return {};
    if (!site.in_delegate()) return attributor.of_instruction(site.instruction);
    if (attributor.lacks_delegate_entry(site.instruction)) {
      note(
          format("The record has no delegate map for instruction {}, so each event inside it is "
                 "given all of its nodes.",
                 site.instruction));
    }
    return attributor.of_delegate_event(site.instruction, event.name, site.delegate_number != -1);
  }

  void note_irregular_runs(const EventBlock& block, const Outline& outline) {
    if (block.name == event_names::kExecuteRun && !outline.is_complete &&
        !outline.instructions.empty()) {
      const auto& [index, last] = *outline.instructions.rbegin();
      note(format("{} did not finish. The last instruction to run was {} ({}).",
                  counted(block.runs.size(), "call"), index, describe(last)));
    }
    if (options_.is_one_of_many) return;
    if (options_.run >= block.runs.size()) {
      note(format("A block has only {}, so its values are those of its last.",
                  counted(block.runs.size(), "run")));
    }
    if (const auto found = find_disagreement(trace_, block)) {
      const std::string place = found->site.in_instruction()
                                    ? format("instruction {}", found->site.instruction)
                                    : "the outputs";
      note(
          format("Values differ between the runs of {}: {} of {} disagree with run 0, and run {} "
                 "does from {} on. Values shown are of run {}; choose with --run.",
                 block.name, found->differing_runs, block.runs.size(), found->run, place,
                 std::min(options_.run, block.runs.size() - 1)));
    }
  }

  // A reference applies only if the trace or the caller says which, or if there is just one.
  void add_references(InspectedBlock& block) {
    if (!block.graph || block.outputs.empty()) return;
    std::vector<std::vector<Value>> cases;
    try {
      cases = record_->reference_outputs(block.method);
    } catch (const Error& error) {
      return note(format("The record's reference outputs are unreadable: {}.", error.cause()));
    }
    std::optional<size_t> chosen = options_.test_case;
    if (!chosen && block.bundled_input_index >= 0) chosen = block.bundled_input_index;
    if (!chosen && cases.size() == 1) chosen = 0;
    if (cases.empty()) return;
    if (!chosen || *chosen >= cases.size()) {
      return note(format("The record has reference outputs for {}; say which ran with --test-case.",
                         counted(cases.size(), "test case")));
    }
    // From the end, as mutated inputs come before the user's outputs.
    auto output = block.outputs.rbegin();
    for (auto reference = cases[*chosen].rbegin();
         reference != cases[*chosen].rend() && output != block.outputs.rend();
         ++reference, ++output) {
      output->reference = *reference;
      const auto wanted = as_tensor(*reference);
      const auto found = as_tensor(output->value);
      if (wanted && found && wanted->has_data() && found->has_data() &&
          wanted->sizes == found->sizes) {
        output->deviation = deviation_between(*wanted, *found);
      }
    }
  }

  const Trace& trace_;
  const Record* record_;
  const Program* program_;
  const InspectOptions& options_;
  MethodFinder finder_;
  Inspection result_;
  FitCount program_fits_;
  FitCount record_fits_;
  size_t calls_kept_ = 0;
};

}  // namespace

Inspection inspect(const Trace& trace, const Record* record, const Program* program,
                   const InspectOptions& options) {
  const Phase phase("inspecting " + counted(trace.runs.size(), "run"));
  return Inspector(trace, record, program, options).run();
}

}  // namespace etlens
