#include <etdump_generated.h>
#include <unordered_map>

#include <etlens/formats/binary.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/formats/etdump/summary_reader.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/versions.h>

namespace etlens {
namespace {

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
