#include <etlens/analysis/diff/turns.h>
#include <etlens/commands/call_inputs.h>
#include <etlens/commands/commands.h>
#include <etlens/runtime/inputs.h>
#include <etlens/runtime/random_inputs.h>

namespace etlens::commands {
namespace {

bool takes(const Method& method, const std::vector<Value>& inputs) {
  try {
    check_input_count(method, inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) check_input(method, i, inputs[i]);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Random inputs are of the largest sizes, so a larger bound alone must not count as slower.
CallPair random_calls(const Method& before, const Method& after) {
  CallPair pair = {
      {{before.name, random_inputs(before, 0)}, {after.name, random_inputs(after, 0)}}};
  if (takes(after, pair[0].inputs)) pair[1].inputs = pair[0].inputs;
  if (takes(before, pair[1].inputs)) pair[0].inputs = pair[1].inputs;
  return pair;
}

// Null if the old build has none. Two lone methods belong together.
const Method* partner_of(const Method& method, const Program& before, const Program& after) {
  const bool are_alone = before.methods.size() == 1 && after.methods.size() == 1;
  return are_alone ? before.methods.data() : before.find_method(method.name);
}

std::vector<CallPair> calls_to_time(const DiffRequest& request, const Program& before,
                                    const Program& after) {
  std::vector<CallPair> pairs;
  for (const GivenCall& call : given_calls(request.inputs, request.call)) {
    const Method& method = method_of(call, after, request.method);
    const Method* partner = partner_of(method, before, after);
    const Method& old_method = partner != nullptr ? *partner : before.method(method.name);
    if (std::ranges::any_of(pairs,
                            [&](const CallPair& pair) { return pair[1].method == method.name; })) {
      throw Error(format("two calls of {} were given", method.name), "Give one for each method");
    }
    pairs.push_back(
        {{{old_method.name, inputs_of(call, old_method)}, {method.name, inputs_of(call, method)}}});
  }
  if (!pairs.empty()) return pairs;
  if (!request.method.empty()) after.method(request.method);
  for (const Method& method : after.methods) {
    const bool is_chosen =
        request.method.empty() ? !method.instructions.empty() : method.name == request.method;
    const Method* partner = partner_of(method, before, after);
    if (is_chosen && partner != nullptr) pairs.push_back(random_calls(*partner, method));
  }
  if (!pairs.empty()) return pairs;
  throw Error("the builds have no method in common to time", "Leave out --on", after.file_name);
}

BuildDiff diff_on_device(const DiffRequest& request) {
  if (request.noise_percent || request.source_unit) {
    throw Error("--noise and --source-unit describe traces that are given, but --on makes its own",
                "Leave them out");
  }
  check_diff_options(request);
  const std::array<InputFiles, 2> builds = {program_files(request.old_files),
                                            program_files(request.new_files)};
  const std::vector<devices::ProgramFiles> shipped = {devices::shipped_files(builds[0]),
                                                      devices::shipped_files(builds[1])};
  const std::vector<CallPair> pairs =
      calls_to_time(request, load_program(shipped[0].program), load_program(shipped[1].program));
  devices::Device device(device_options(request), shipped);
  std::vector<TurnTimes> times;
  std::map<std::string, TurnTimes> by_method;
  for (const CallPair& pair : pairs)
    by_method[pair[1].method] =
        times.emplace_back(time_in_turns(device, pair, request.max_latency));

  std::array<std::vector<FileSource>, 2> files;
  for (const size_t side : {0, 1}) {
    for (const InputFile& input : builds[side].all()) {
      if (!builds[side].is_overridden(input)) files[side].emplace_back(input.file);
    }
  }
  if (device.can_trace()) {
    const std::array<File, 2> traces = trace_in_turns(device, pairs, times);
    for (const size_t side : {0, 1}) files[side].emplace_back(traces[side]);
  }
  BuildDiff diff = diff_builds(files[0], files[1], request, by_method);
  diff.notes.push_back(
      format("The builds ran in turns, with {} on {}{}.", device.runtime(), device.name(),
             request.inputs.empty() && request.call.empty() ? ", on random inputs" : ""));
  return diff;
}

}  // namespace

BuildDiff diff(const DiffRequest& request) {
  if (request.is_on_device()) return diff_on_device(request);
  if (request.threads || !request.inputs.empty() || !request.call.empty()) {
    throw Error("--inputs, --call and --threads are for running the builds", "Add --on");
  }
  return diff_builds(request.old_files, request.new_files, request);
}

}  // namespace etlens::commands
