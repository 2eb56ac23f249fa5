
#include <etlens/analysis/compare/calls/build_calls.h>
#include <etlens/analysis/compare/calls/input_sets.h>
#include <etlens/analysis/inspect/attributor.h>
#include <etlens/analysis/join/stand_ins.h>
#include <etlens/api/load.h>
#include <etlens/core/optional.h>
#include <etlens/core/progress.h>
#include <etlens/core/suggestion.h>
#include <etlens/devices/device.h>
#include <etlens/formats/etdump/etdump_reader.h>

namespace etlens::comparing {
namespace {

constexpr std::string_view kHowToLogValues =
    "Trace it again with values: `etlens run --trace run.etdp --values run.bin`; in Python, load "
    "the program with values=True, or in upstream's bindings with a debug_buffer_size above zero; "
    "in C++, give the tracer a data sink and the level kIntermediateOutputs";

bool logs_values(const Run& run) {
  return std::ranges::any_of(
      run.events, [](const Event& event) { return std::holds_alternative<Logged>(event.content); });
}

bool is_load(const Trace& trace, const Run& run) {
  return std::ranges::any_of(
      run.events, [&](const Event& event) { return trace.text(event.name) == event_names::kInit; });
}

void require_values(const Trace& trace) {
  if (std::ranges::none_of(trace.runs, logs_values)) {
    throw Error("the trace holds no values", std::string(kHowToLogValues), trace.file.name);
  }
  if (trace.logs_tensors() && !trace.debug_buffer) {
    throw Error("the trace logs tensors, but their data is in its debug buffer",
                "Pass that with --values, or put it beside the trace with the suffix .bin",
                trace.file.name);
  }
}

Replay::Setup setup_for(const MethodContext& method, const InputSet* inputs, MethodState& state) {
  return {&method.graph->exported(), &method.weights, &method.shared_buffers,
          inputs != nullptr ? &inputs->inputs : nullptr, &state};
}

std::set<std::string_view> buffers_of(const ExportedGraph& graph) {
  std::set<std::string_view> names = graph.changed_buffers();
  for (const PortRole& role : graph.input_roles) {
    if (role.kind == PortRole::Kind::Buffer) names.insert(role.target);
  }
  return names;
}

void number_calls(std::vector<Call>& calls, size_t given_sets) {
  if (calls.size() != given_sets) return;
  for (size_t i = 0; i < calls.size(); ++i) calls[i].position = i;
}

}  // namespace

BuildCalls::BuildCalls(const Build& build, const CompareSources& sources, ToleranceChecker& checker)
    : build_(build),
      sources_(sources),
      options_(checker.options()),
      checker_(checker),
      finder_(build.program, build.record),
      given_(sources.inputs) {
  if (build.record == nullptr) {
    throw Error("there is no record to compare it with",
                "Pass the ETRecord of its export: generate_etrecord=True saves one, and so does "
                "`etlens compile --record`",
                build.trace != nullptr     ? build.trace->file.name
                : build.program != nullptr ? build.program->file_name
                                           : "");
  }
  const std::vector<std::string> names = finder_.method_names();
  const auto require_method = [&](const std::string& name) {
    if (name.empty() || std::ranges::count(names, name) > 0) return;
    throw no_such_method(name, names, build.record->file_name());
  };
  require_method(options_.method);
  for (size_t i = 0; i < given_.size(); ++i) {
    require_method(given_[i].method);
    given_[i].position = i;
  }
  if (build.program != nullptr) shared_state_ = shared_state_of(*build.program);
  build.trace != nullptr ? list_traced_calls() : list_live_calls();
  if (build.trace == nullptr && options_.device != nullptr) trace_on_device();
  std::vector<const ExportedGraph*> graphs;
  std::set<const MethodContext*> sharing;
  for (Call& call : calls_) {
    graphs.push_back(&call.method->graph->exported());
    if (call.method->shared_buffers.empty()) continue;
    sharing.insert(call.method);
    call.follows_other_method = sharing.size() > 1;
  }
  if (sharing.size() > 1 && build.program == nullptr) {
    notes_.emplace_back(
        "A record does not say whether its methods share their buffers. Pass the program too, to "
        "check what reads them.");
  }
  for (const InputSet& set : given_) require_suited(set, graphs);
  number_calls(calls_, given_.size());
  if (!options_.method.empty()) keep_chosen_method();
}

void BuildCalls::keep_chosen_method() {
  std::vector<Call> left_out;
  for (Call& call : std::exchange(calls_, {})) {
    const bool shares_state = !call.method->shared_buffers.empty();
    if (call.method->graph->name() == options_.method) {
      if (shares_state) call.left_out = std::exchange(left_out, {});
      calls_.push_back(std::move(call));
      continue;
    }
    if (call.position) {
      left_out_sets_.insert(*call.position);
      notes_.push_back(format("{} goes with a call of {}, which --method leaves out.",
                              given_[*call.position].name, call.method->graph->name()));
    }
    if (shares_state) left_out.push_back(std::move(call));
  }
  if (calls_.empty()) {
    if (build_.trace == nullptr) {
      throw Error(format("no --call is of {}", options_.method), "Leave out --method");
    }
    throw Error(format("it holds no call of {}", options_.method), "Leave out --method",
                build_.trace->file.name);
  }
  taken_sets_ = left_out_sets_;
  number_calls(calls_, given_.size());
}

MethodContext& BuildCalls::context_of(std::shared_ptr<const MethodGraph> graph,
                                      const Method* compiled) {
  MethodContext& method = methods_[graph->name()];
  if (method.graph) return method;
  const Record& record = *build_.record;
  const Record::MethodEntry& entry = *record.find_method(graph->name());
  const ExportedGraph& exported = graph->exported();
  method.layers.emplace(exported);
  method.weights = record.weights(entry.graph_name);
  if (compiled != nullptr) {
    WeightCheck check = check_weights(build_, *compiled, *graph, method.weights, checker_);
    method.evidence =
        std::make_unique<ProgramEvidence>(build_, *compiled, std::move(check.changed));
    notes_.insert(notes_.end(), check.notes.begin(), check.notes.end());
  }
  if (compiled != nullptr && !compiled->delegates.empty()) {
    method.payloads.emplace(
        PayloadContext{*compiled, *graph, all_named_data(build_), method.weights, checker_});
  }
  try {
    method.reference_outputs = record.reference_outputs(entry.name);
  } catch (const Error& error) {
    notes_.push_back(format("The record's reference outputs are unreadable: {}.", error.cause()));
  }
  method.knows_inputs_of_reference = record.representative_inputs(entry, exported).has_value();
  for (const InputSet& set : given_) {
    if (!set.method.empty() && set.method != entry.name) continue;
    if (auto suited = suit_to(exported, set).set) method.given_inputs.push_back(std::move(*suited));
  }
  method.stored_inputs =
      stored_input_sets(sources_, record, entry, exported, method.reference_outputs, notes_);
  method.graph = std::move(graph);
  find_shared_buffers(method, compiled);
  method.has_state = !exported.changed_buffers().empty() || !method.shared_buffers.empty();
  return method;
}

// The buffers whose name another method has too, and that either of the two changes.
std::set<std::string> BuildCalls::buffers_in_common(const MethodGraph& graph) {
  const std::set<std::string_view> own = buffers_of(graph.exported());
  const std::set<std::string_view> changed_here = graph.exported().changed_buffers();
  std::set<std::string> common;
  for (const Record::MethodEntry& entry : build_.record->methods()) {
    if (own.empty() || entry.name == graph.name()) continue;
    const std::shared_ptr<const MethodGraph> other = finder_.graph_of(entry.name);
    const std::set<std::string_view> changed_there = other->exported().changed_buffers();
    for (const std::string_view name : buffers_of(other->exported())) {
      if (own.contains(name) && (changed_here.contains(name) || changed_there.contains(name))) {
        common.emplace(name);
      }
    }
  }
  return common;
}

void BuildCalls::find_shared_buffers(MethodContext& method, const Method* compiled) {
  if (compiled == nullptr) {
    method.shared_buffers = buffers_in_common(*method.graph);
    return;
  }
  bool has_unnamed = false;
  for (const SharedBuffer& buffer : shared_state_.buffers) {
    if (std::ranges::count(buffer.uses, compiled, &SharedBuffer::Use::method) == 0) continue;
    has_unnamed |= buffer.name.empty();
    if (!buffer.name.empty()) method.shared_buffers.insert(buffer.name);
  }
  // Upstream may leave buffers unnamed in the program. It shares those that the graphs name alike.
  if (has_unnamed) method.shared_buffers.merge(buffers_in_common(*method.graph));
}

void BuildCalls::list_traced_calls() {
  const Trace& trace = *build_.trace;
  require_values(trace);
  for (std::string& loss : describe(trace.losses)) notes_.push_back(std::move(loss));
  // A trace does not say which method a load is of. So a load beyond one for each method may have
  // reset any method's state, and counts as a gap.
  size_t loads = 0;
  bool has_just_loaded = false;
  size_t gaps = 0;  // Runs that may have changed some state, and that are not among the calls.
  std::map<const MethodContext*, size_t> gaps_at_last_call;
  std::string misfit;
  for (const Run& run : trace.runs) {
    const bool loads_method = is_load(trace, run);
    has_just_loaded |= loads_method;
    if (loads_method && ++loads > finder_.method_names().size()) ++gaps;
    const size_t known_calls = calls_.size();
    if (logs_values(run)) add_traced_call(run, misfit);
    if (calls_.size() == known_calls) {
      gaps += loads_method ? 0 : 1;
      continue;
    }
    Call& call = calls_.back();
    const auto [last, is_first_of_method] = gaps_at_last_call.try_emplace(call.method, 0);
    const bool is_lone_method = build_.record->methods().size() == 1;
    call.follows_load = is_first_of_method ? loads > 0 : has_just_loaded && is_lone_method;
    const bool is_reset = call.follows_load && call.method->shared_buffers.empty();
    const bool has_missed_runs = std::exchange(last->second, gaps) < gaps;
    call.follows_gap = (is_first_of_method && loads == 0) || (has_missed_runs && !is_reset) ||
                       trace.losses.evicted_runs > 0;
    has_just_loaded = false;
  }
  if (!calls_.empty()) {
    if (!misfit.empty()) notes_.push_back(format("Some calls were left out: {}.", misfit));
    return;
  }
  throw Error(format("it does not belong with the other files: {}", misfit),
              "Pass the record and the program from the export that was traced", trace.file.name);
}

void BuildCalls::add_traced_call(const Run& run, std::string& misfit) {
  const Trace& trace = *build_.trace;
  const Outline outline = outline_of(trace, run);
  const std::string& known_name = run.method.empty() ? options_.method : run.method;
  const FoundMethod found = finder_.find(outline, known_name.empty() ? "forward" : known_name);
  if (!found.graph) {
    misfit =
        !found.program_fit.holds() ? found.program_fit.difference : found.record_fit.difference;
    return;
  }
  for (const auto& [index, instruction] : outline.instructions) {
    if (stand_ins_.empty() && std::ranges::count(instruction.inner_events, kStandInEvent) > 0)
      stand_ins_ = format("the delegate call at instruction {}", index);
  }
  Call call = traced_call(run, outline, found.name);
  // Methods that differ only in their weights are told apart by their values.
  if (run.method.empty() && !found.equally_likely.empty()) {
    int64_t best = agreement_of(call);
    for (const std::string& name : found.equally_likely) {
      Call other = traced_call(run, outline, name);
      const int64_t agreement = agreement_of(other);
      if (agreement > best) std::tie(call, best) = std::pair(std::move(other), agreement);
    }
  }
  InputSet logged{"the trace"};
  for (const size_t input : run.inputs) logged.inputs.push_back(trace.value(input));
  call.inputs = suit_to(call.method->graph->exported(), logged).set;
  calls_.push_back(std::move(call));
}

Call BuildCalls::traced_call(const Run& run, const Outline& outline, const std::string& name) {
  const Method* compiled = build_.program != nullptr ? build_.program->find_method(name) : nullptr;
  MethodContext& method = context_of(finder_.graph_of(name), compiled);
  return {&method,
          std::make_shared<NodeSites>(
              *method.graph, compiled != nullptr ? outline_of(*compiled) : outline, &notes_),
          &run};
}

int64_t BuildCalls::agreement_of(const Call& call) {
  MethodState state{.is_uncertain = true};
  const std::unique_ptr<Replay> trial = open_probe(call, nullptr, state);
  int64_t agreement = 0;
  while (const CheckedStep* checked = trial->next()) {
    for (const Check& check : checked->checks) {
      agreement += check.outcome == Check::Outcome::Agrees ? 1 : 0;
      agreement -= check.outcome == Check::Outcome::Differs ? 1 : 0;
    }
  }
  return agreement;
}

void BuildCalls::list_live_calls() {
  if (build_.program == nullptr) {
    throw Error("there is no run to compare with it", "Pass a trace with values, or the program",
                build_.record->file_name());
  }
  const Program& program = *build_.program;
  if (options_.device == nullptr) {
    Program runnable = program;
    RunOptions run_options = with_built_in_backends({.mode = Mode::Faithful});
    stand_ins_ = add_stand_ins(runnable, build_.record, run_options);
    module_.emplace(std::move(runnable), std::move(run_options), build_.weights);
  }
  const std::string wanted = options_.method.empty() && program.find_method("forward") != nullptr
                                 ? "forward"
                                 : options_.method;
  std::vector<Call> unnamed;  // For a set that names no method: a call of each that it may be for.
  std::map<std::string, std::vector<Call>> named;
  for (const Method& compiled : program.methods) {
    const bool is_wanted =
        wanted.empty() ? !compiled.instructions.empty() : compiled.name == wanted;
    if (!is_wanted && std::ranges::count(given_, compiled.name, &InputSet::method) == 0) continue;
    std::shared_ptr<const MethodGraph> graph =
        attribute_method(program, compiled, build_.record).graph;
    if (!graph) continue;
    MethodContext& method = context_of(std::move(graph), &compiled);
    const Call call{&method,
                    std::make_shared<NodeSites>(*method.graph, outline_of(compiled), &notes_)};
    named[compiled.name] = {call};
    if (is_wanted) unnamed.push_back(call);
    if (!given_.empty()) continue;
    for (const InputSet& set : method.stored_inputs) calls_.emplace_back(call).inputs = set;
  }
  // Methods may share state, so test cases keep their bundle's order.
  std::ranges::stable_sort(calls_, {}, [](const Call& call) { return call.inputs.value().suite; });
  for (const InputSet& set : given_) {
    add_live_calls(set, set.method.empty() ? unnamed : named[set.method]);
  }
  if (!calls_.empty()) return;
  throw Error("it holds no inputs to run the program on",
              "Pass --inputs DIR, a folder with input_0.npy and so on", build_.record->file_name());
}

// A set is run on every method that can take it, but expected outputs can be of only one.
void BuildCalls::add_live_calls(const InputSet& set, const std::vector<Call>& callable) {
  std::vector<const ExportedGraph*> graphs;
  std::vector<std::string> takers;
  for (const Call& call : callable) {
    graphs.push_back(&call.method->graph->exported());
    if (auto suited = suit_to(*graphs.back(), set).set) {
      calls_.emplace_back(call).inputs = std::move(suited);
      takers.push_back(call.method->graph->name());
    }
  }
  require_suited(set, graphs);
  if (takers.size() > 1 && !set.expected_outputs.empty()) {
    throw Error(format("its expected outputs may be of any of the methods {}", join(takers)),
                "Give each call as --call METHOD=DIR, or choose one method with --method",
                set.name);
  }
}

// Makes the calls that would have been made here, and goes on as if their trace had been given.
void BuildCalls::trace_on_device() {
  devices::Device& device = *options_.device;
  uint64_t room = 0;
  for (const Call& call : calls_)
    room += devices::room_for_values(build_.program->method(call.method->graph->name()));
  device.reset(0, {.has_events = true, .value_bytes = room});
  try {
    Phase phase("running on " + device.name(), calls_.size());
    for (const Call& call : calls_) {
      device.call(0, call.method->graph->name(), call.inputs.value().inputs);
      phase.advance();
    }
  } catch (const InstructionError& error) {
    notes_.push_back(error.cause() + ".");
  }
  const devices::TraceFiles files = device.trace(0);
  device_trace_ = read_etdump({build_.program->file_name, files.trace.bytes});
  device_trace_->attach_debug_buffer(files.values.value());
  build_.trace = &*device_trace_;
  if (std::ranges::any_of(calls_,
                          [](const Call& call) { return call.method->payloads.has_value(); })) {
    notes_.emplace_back(
        "A device logs only the outputs of a delegate call. Where the blob gives the same ones "
        "here, "
        "the call's rows are from running it here.");
  }
  calls_.clear();
  list_traced_calls();
}

void BuildCalls::replay_left_out(const Call& call) {
  for (const Call& earlier : call.left_out) {
    const std::unique_ptr<Replay> replay = open(earlier);
    while (replay->next() != nullptr) {
    }
  }
}

MethodState BuildCalls::state_before(const Call& call) const {
  MethodState state = call.follows_load ? MethodState() : call.method->state;
  state.is_uncertain |= call.follows_gap;
  for (const std::string& name : call.method->shared_buffers) {
    state.is_uncertain |= stale_buffers_.contains(name);
    const auto writer = last_writers_.find(name);
    if (writer == last_writers_.end() || writer->second == call.method) continue;
    const MethodState& theirs = writer->second->state;
    const auto written = theirs.buffers.find(name);
    // A record alone does not say whether its methods share their buffers.
    state.is_uncertain |= theirs.is_uncertain || build_.program == nullptr;
    if (written != theirs.buffers.end() && build_.program != nullptr) {
      state.buffers[name] = written->second;
    }
  }
  return state;
}

std::unique_ptr<Replay> BuildCalls::open(const Call& call) {
  call.method->state = state_before(call);
  if (call.inputs && call.inputs->position) taken_sets_.insert(*call.inputs->position);
  const std::set<std::string_view> changed = call.method->graph->exported().changed_buffers();
  for (const std::string& name : call.method->shared_buffers) {
    if (changed.contains(name)) {
      last_writers_[name] = call.method;
      stale_buffers_.erase(name);
    } else if (call.follows_gap) {
      stale_buffers_.insert(name);
    }
  }
  CallLog log = call.run != nullptr
                    ? traced_log(*build_.trace, *call.run)
                    : live_log(module_->method(call.method->graph->name()), call.inputs->inputs);
  Replay::Setup setup = setup_for(*call.method, pointer_to(call.inputs), call.method->state);
  setup.payloads = pointer_to(call.method->payloads);
  return std::make_unique<Replay>(setup, checker_, LogCursor(*call.sites, std::move(log)));
}

std::unique_ptr<Replay> BuildCalls::open_probe(const Call& call, const InputSet* inputs,
                                               MethodState& state) {
  Replay::Setup setup = setup_for(*call.method, inputs, state);
  setup.probes_inputs = inputs != nullptr;
  return std::make_unique<Replay>(setup, checker_,
                                  LogCursor(*call.sites, traced_log(*build_.trace, *call.run)));
}

}  // namespace etlens::comparing
