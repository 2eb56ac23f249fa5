#include <map>

#include <etlens/core/error.h>
#include <etlens/formats/etdump/summary_reader.h>
#include <etlens/formats/json.h>
#include <etlens/formats/versions.h>
#include <etlens/tracer/value.h>

namespace etlens {
namespace {

void add_summarized_input(const Json& input, Trace& trace) {
  using Kind = tracer::Value::Kind;
  const auto is = [&](Kind kind) { return input["kind"].as_int() == static_cast<int64_t>(kind); };
  if (is(Kind::Tensor)) {
    const std::vector<Json> layout = input["layout"].items();
    Dims sizes;
    Dims strides;
    for (size_t i = 0; i < layout.size(); ++i) {
      (i < layout.size() / 2 ? sizes : strides).push_back(layout[i].as_int());
    }
    trace.add_tensor(dtype_from_code(input["dtype"].as_int()), sizes, strides,
                     input["offset"].as_int());
  } else if (is(Kind::Int)) {
    trace.logged.emplace_back(input["bits"].as_int());
  } else if (is(Kind::Bool)) {
    trace.logged.emplace_back(input["bits"].as_int() != 0);
  } else if (is(Kind::Double)) {
    trace.logged.emplace_back(std::bit_cast<double>(input["bits"].as_int()));
  } else {
    trace.logged.emplace_back(None());
  }
}

// A method's name holds from the run that gives it until the next that is listed.
void add_summarized_runs(const Json& list, std::span<const std::optional<size_t>> positions,
                         Trace& trace) {
  std::map<int64_t, Json> listed;
  for (const Json& entry : list.items()) listed.emplace(entry["run"].as_int(), entry);
  std::string_view method;
  for (int64_t number = 0; number < std::ssize(positions); ++number) {
    const auto entry = listed.find(number);
    if (entry != listed.end()) method = entry->second["method"].as_string();
    if (!positions[number]) continue;
    Run& run = trace.runs[*positions[number]];
    run.method = method;
    if (entry == listed.end()) continue;
    run.is_truncated = entry->second.find("truncated").has_value();
    for (const Json& input : entry->second["inputs"].items()) {
      run.inputs.push_back(trace.logged.size());
      add_summarized_input(input, trace);
    }
  }
}

// They are of the first and the last tensor in the sink, which the trace may no longer log.
void add_fingerprints(const std::vector<Json>& pair, Trace& trace) {
  const TraceLosses& losses = trace.losses;
  if (pair.size() != 2 || losses.sinks_used != 1 || losses.values > 0) return;
  if (losses.evicted_runs == 0)
    trace.fingerprints.push_back(static_cast<uint32_t>(pair[0].as_int()));
  trace.fingerprints.push_back(static_cast<uint32_t>(pair[1].as_int()));
}

void add_fates(const Json& methods, Trace& trace) {
  const auto index_of = [](const Json& number) { return static_cast<int32_t>(number.as_int()); };
  for (const Json& method : methods.items()) {
    auto& fates = trace.fates[std::string(method["method"].as_string())];
    for (const Json& index : method["hoisted"].items()) {
      fates[index_of(index)] = {Fate::Kind::Hoisted};
    }
    for (const Json& index : method["views"].items()) fates[index_of(index)] = {Fate::Kind::View};
    for (const Json& entry : method["fused"].items()) {
      const std::vector<Json> pair = entry.items();
      if (pair.size() == 2) fates[index_of(pair[0])] = {Fate::Kind::Fused, index_of(pair[1])};
    }
  }
}

}  // namespace

bool read_summary(std::string_view run_name, std::span<const std::optional<size_t>> run_positions,
                  Trace& trace) {
  constexpr std::string_view kPrefix = "etlens:";
  if (!run_name.starts_with(kPrefix)) return false;
  at_place("the tracer's summary", [&] {
    const JsonDocument document(run_name.substr(kPrefix.size()));
    const Json root = document.root();
    const auto count = [&](std::string_view key) -> uint64_t {
      const auto found = root.find(key);
      return found ? found->as_int() : 0;
    };
    require_known_version("the summary", count("version"), 1);
    if (const auto unit = root.find("unit")) trace.unit = time_unit_named(unit->as_string());
    trace.losses = {.events = count("dropped_events"),
                    .runs = count("dropped_runs"),
                    .values = count("dropped_values"),
                    .misuses = count("misuses"),
                    .evicted_runs = count("evicted_runs"),
                    .buffer_bytes_needed = count("buffer_bytes_needed"),
                    .sink_bytes_needed = count("sink_bytes_needed"),
                    .sinks_used = count("sinks_used")};
    if (const auto runs = root.find("runs")) add_summarized_runs(*runs, run_positions, trace);
    if (const auto pair = root.find("fingerprints")) add_fingerprints(pair->items(), trace);
    const auto extra = root.find("extra");
    trace.is_emulated = extra && extra->is_object() && extra->find("fates");
    if (!trace.is_emulated) return;
    add_fates((*extra)["fates"], trace);
    if (const auto mode = extra->find("mode")) {
      trace.emulation = format("the {} mode on {}", mode->as_string(),
                               counted((*extra)["threads"].as_int(), "thread"));
    }
  });
  return true;
}

}  // namespace etlens
