#include <etdump_generated.h>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>

#include <etlens/core/error.h>
#include <etlens/formats/binary.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/json.h>
#include <etlens/formats/read_checks.h>
#include <etlens/trace/labels.h>
#include <etlens/tracer/value.h>

namespace etlens {
namespace {

bool is_tensor_input(const Json& input) {
  return input["kind"].as_int() == static_cast<int64_t>(tracer::Value::Kind::Tensor);
}

Tensor summarized_layout(const Json& input) {
  const std::vector<Json> layout = input["layout"].items();
  Tensor tensor{dtype_from_code(input["dtype"].as_int())};
  for (size_t i = 0; i < layout.size(); ++i) {
    (i < layout.size() / 2 ? tensor.sizes : tensor.strides).push_back(layout[i].as_int());
  }
  return tensor;
}

void add_summarized_input(const Json& input, Trace& trace) {
  using Kind = tracer::Value::Kind;
  const auto is = [&](Kind kind) { return input["kind"].as_int() == static_cast<int64_t>(kind); };
  if (is_tensor_input(input)) {
    const Tensor layout = summarized_layout(input);
    trace.add_tensor(layout.dtype, layout.sizes, layout.strides, input["offset"].as_int());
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

void add_summarized_inputs(const std::vector<Json>& inputs, Run& run, Trace& trace) {
  bool has_values = true;
  for (const Json& input : inputs) {
    if (!is_tensor_input(input)) continue;
    const Dims& sizes = run.input_types.emplace_back(summarized_layout(input)).sizes;
    has_values &= input["offset"].as_int() >= 0 || std::ranges::count(sizes, 0) > 0;
  }
  if (!has_values) return;
  for (const Json& input : inputs) {
    run.inputs.push_back(trace.logged.size());
    add_summarized_input(input, trace);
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
    add_summarized_inputs(entry->second["inputs"].items(), run, trace);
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

// This is the host's own JSON, so `labels` may be of a form that is not ours.
void add_extra(const Json& extra, Trace& trace) {
  if (const auto labels = extra.find("labels"); labels && labels->is_object()) {
    for (const auto& [key, value] : labels->members()) {
      if (!key.empty() && value.is_string() && !value.as_string().empty())
        trace.labels.emplace(key, value.as_string());
    }
  }
  trace.is_emulated = extra.find("fates").has_value();
  if (!trace.is_emulated) return;
  trace.labels.emplace(kRuntimeLabel, "etlens");
  add_fates(extra["fates"], trace);
  if (const auto mode = extra.find("mode")) {
    trace.emulation = format("the {} mode on {}", mode->as_string(),
                             counted(extra["threads"].as_int(), "thread"));
  }
}

// If `run_name` is the summary that etlens's tracer writes last, adds what it says to `trace`.
// `run_positions` gives, for each of the dump's runs so far, its index in `trace.runs`.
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
    if (const auto extra = root.find("extra"); extra && extra->is_object())
      add_extra(*extra, trace);
  });
  return true;
}

constexpr std::string_view kEtdumpMagic = "ED00";
constexpr size_t kPrefixSize = sizeof(uint32_t);
constexpr int32_t kMostInstructions = 1 << 27;  // Each takes 16 bytes of a program's 2 GiB.

Bytes with_size_prefix(const Bytes& body) {
  return Bytes::copy_of(packed(static_cast<uint32_t>(body.size())).append(body.text()));
}

// Wide fields are aligned either with the prefix or without it, and people add or strip it by hand.
// So a dump that fails as it is gets a second try in its other form, which then replaces `bytes`.
const etdump_fb::Dump& verified_dump(Bytes& bytes) {
  const bool prefixed = !has_identifier_like(bytes, 4, kEtdumpMagic);
  require_known_identifier(bytes, prefixed ? 4 + kPrefixSize : 4, kEtdumpMagic);
  if (prefixed) {
    const uint64_t size = kPrefixSize + bytes.read<uint32_t>(0, "the size prefix");
    require(size <= bytes.size(), "truncated: it has {} of its {} bytes", bytes.size(), size);
    bytes = bytes.slice(0, size, "the dump");
  }
  if (const auto* dump = verified_root<etdump_fb::Dump>(bytes, prefixed)) return *dump;
  bytes = prefixed ? Bytes::copy_of(bytes.text().substr(kPrefixSize)) : with_size_prefix(bytes);
  if (const auto* dump = verified_root<etdump_fb::Dump>(bytes, !prefixed)) return *dump;

  require(prefixed, "truncated or damaged: its tables point outside the file");
  throw Error(
      "the trace is complete but corrupt. ExecuTorch's own tracer writes such a file when it logs "
      "a float16 (f16) or bfloat16 (bf16) tensor",
      "Trace again with `etlens run` or etlens's tracer, which log every dtype, or without a debug "
      "buffer");
}

class DumpImporter {
 public:
  explicit DumpImporter(Trace& trace) : trace_(trace), copy_(trace.file.bytes) {}

  void add_run(const etdump_fb::Run& source) {
    run_positions_.push_back(source.events() != nullptr ? std::optional(trace_.runs.size())
                                                        : std::nullopt);
    if (source.events() == nullptr) {
      if (read_summary(copy_.view(source.name()), run_positions_, trace_)) run_positions_.clear();
      return;
    }
    Run& run = trace_.runs.emplace_back();
    run.name = copy_.view(source.name());
    run.bundled_input_index = source.bundled_input_index();
    run.events.reserve(source.events()->size());
    for (const etdump_fb::Event* event : *source.events()) {
      if (const auto* span = event->span()) {
        run.events.push_back(import_span(*span));
      } else if (const auto* logged = event->logged()) {
        run.events.push_back(import_logged(*logged, run));
      } else if (const auto* allocation = event->allocation()) {
        run.allocations.push_back({allocator_name(source, *allocation), allocation->bytes()});
      }
    }
  }

 private:
  std::string allocator_name(const etdump_fb::Run& run, const etdump_fb::Allocation& allocation) {
    const int64_t id = allocation.allocator();
    if (id < 1 || id > or_empty(run.allocators()).size()) return format("allocator {}", id);
    return copy_.text(run.allocators()->Get(id - 1)->name());
  }

  NameId intern(const flatbuffers::String* name) {
    const std::string_view text = copy_.view(name);
    if (text.empty()) return NameId::None;
    const auto [entry, is_new] = ids_.try_emplace(text, static_cast<NameId>(trace_.names.size()));
    if (is_new) trace_.names.push_back(text);
    return entry->second;
  }

  template <class Source>
  Site site_of(const Source& source) {
    require(source.instruction() < kMostInstructions,
            "an event names instruction {}, which no program has", source.instruction());
    return {static_cast<int32_t>(source.chain()), source.instruction(), source.delegate_number(),
            intern(source.delegate_name())};
  }

  Event import_span(const etdump_fb::Span& span) {
    const auto& metadata = or_empty(span.metadata());
    return {site_of(span), intern(span.name()),
            Span{span.start(),
                 span.end(),
                 {reinterpret_cast<const char*>(metadata.Data()), metadata.size()}}};
  }

  Event import_logged(const etdump_fb::Logged& source, const Run& run) {
    const Site site = site_of(source);
    const etdump_fb::Value* value = source.value();
    Logged logged{.first = static_cast<uint32_t>(trace_.logged.size())};
    if (value != nullptr) import_value(*value);
    logged.count = static_cast<uint32_t>(trace_.logged.size()) - logged.first;
    // Upstream flags only tensors as outputs. Other outputs show by lying outside any instruction.
    logged.is_output =
        (value != nullptr && unbox(value->is_output())) ||
        (run.name == event_names::kExecuteRun && site.chain < 0 && !site.in_delegate());
    return {site, intern(source.name()), logged};
  }

  template <class Box>
  static auto unbox(const Box* box) -> decltype(box->value()) {
    return box != nullptr ? box->value() : 0;
  }

  void import_value(const etdump_fb::Value& value) {
    using Kind = etdump_fb::ValueKind;
    const Kind kind = value.kind();
    std::vector<LoggedItem>& items = trace_.logged;
    if (kind == Kind::Int) {
      items.emplace_back(unbox(value.as_int()));
    } else if (kind == Kind::Bool) {
      items.emplace_back(unbox(value.as_bool()));
    } else if (kind == Kind::Float) {
      items.emplace_back(static_cast<double>(unbox(value.as_float())));
    } else if (kind == Kind::Double) {
      items.emplace_back(unbox(value.as_double()));
    } else if (kind == Kind::Tensor && value.tensor() != nullptr) {
      import_tensor(*value.tensor());
    } else if (kind == Kind::TensorList && value.tensor_list() != nullptr) {
      for (const auto* tensor : or_empty(value.tensor_list()->tensors())) import_tensor(*tensor);
    } else {
      items.emplace_back(None());
    }
  }

  void import_tensor(const etdump_fb::Tensor& tensor) {
    trace_.add_tensor(dtype_from_code(tensor.dtype()), Dims::of(numbers_of(tensor.sizes())),
                      Dims::of(numbers_of(tensor.strides())), tensor.offset());
  }

  Trace& trace_;
  Copier copy_;
  std::vector<std::optional<size_t>> run_positions_;
  std::unordered_map<std::string_view, NameId> ids_;
};

}  // namespace

bool is_etdump(const Bytes& bytes) {
  return has_identifier_like(bytes, 4, kEtdumpMagic) ||
         has_identifier_like(bytes, 4 + kPrefixSize, kEtdumpMagic);
}

Trace read_etdump(const File& file) {
  return in_file(file.name, "Copy the whole trace from the device again", [&] {
    require(is_etdump(file.bytes), "it is not an ETDump");
    Trace trace{.file = file};
    const etdump_fb::Dump& dump = verified_dump(trace.file.bytes);
    require_known_version("the ETDump schema", dump.version(), 0);
    DumpImporter importer(trace);
    for (const etdump_fb::Run* run : or_empty(dump.runs())) importer.add_run(*run);
    return trace;
  });
}

}  // namespace etlens
