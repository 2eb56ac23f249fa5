#include <array>

#include <etlens/core/progress.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/formats/etrecord/record_entries.h>
#include <etlens/formats/graph_json/graph_json.h>
#include <etlens/formats/json.h>
#include <etlens/formats/read_checks.h>
#include <etlens/formats/saved_model.h>

namespace etlens {
namespace {

constexpr std::string_view kRecordRemedy = "Copy the whole record again, or export it anew";
constexpr std::array kWeightSuffixes = {record_entries::kStateDictSuffix,
                                        record_entries::kConstantsSuffix};

using DebugMaps = std::map<std::string, DebugMap, std::less<>>;

// The highest, if there are several markers. Nothing if there is none.
std::optional<int64_t> record_version(const ZipReader& archive) {
  const std::string_view stem =
      record_entries::kMarker.substr(0, record_entries::kMarker.size() - 1);
  std::optional<int64_t> version;
  for (const auto& entry : archive.entries()) {
    const std::string_view name = std::string_view(entry.first).substr(entry.first.rfind('/') + 1);
    if (name.starts_with(stem))
      version = std::max(version, parse_integer(name.substr(stem.size())));
  }
  return version;
}

ZipReader open_record_archive(const File& file) {
  return in_file(file.name, kRecordRemedy, [&] {
    ZipReader archive(file.bytes);
    require_known_version("the ETRecord format", record_version(archive).value_or(0), 0);
    require(archive.enter_folder_of(record_entries::kMarker),
            "it is a zip archive, but not an ETRecord");
    return archive;
  });
}

DebugHandles read_handles(const Json& value) {
  DebugHandles handles;
  for (const Json& item : value.is_array() ? value.items() : std::vector<Json>{value}) {
    if (!item.is_null()) handles.push_back(item.as_int());
  }
  return handles;
}

// Each map is {method: {"instruction": value}}. Calls `add(debug_map, instruction, value)`.
template <class Add>
void read_map(const Bytes& json, DebugMaps& maps, Add add) {
  const JsonDocument document(json.text());
  for (const auto& [method, entries] : document.root().members()) {
    DebugMap& map = maps[std::string(method)];
    for (const auto& [key, value] : entries.members()) {
      const std::optional<int64_t> index = parse_integer(key);
      require(index && *index >= 0 && *index <= INT32_MAX, "{} is no instruction's number", key);
      add(map, static_cast<int32_t>(*index), value);
    }
  }
}

void add_handles(DebugMap& map, int32_t instruction, const Json& value) {
  map.instructions[instruction] = {read_handles(value), value.is_array()};
}

void add_delegate(DebugMap& map, int32_t instruction, const Json& value) {
  DelegateDebugMap& delegate = map.delegates[instruction];
  if (const auto name = value.find("name")) delegate.backend = name->as_string();
  if (const auto events = value.find("delegate_map")) {
    for (const auto& [id, handles] : events->members()) {
      delegate.handles_by_event[std::string(id)] = read_handles(handles);
    }
  }
}

void add_output_count(DebugMap& map, int32_t instruction, const Json& value) {
  map.delegate_output_counts[instruction] = value.as_int();
}

}  // namespace

bool is_etrecord(const ZipReader& archive) { return record_version(archive).has_value(); }

template <class Work>
auto Record::reading(std::string_view entry, Work work) const {
  const Phase phase("reading " + file_name_);
  return in_file(file_name_, kRecordRemedy, [&] {
    const Bytes bytes = archive_->read(entry);
    return at_place(entry, [&] { return work(bytes); });
  });
}

Record::Record(const File& file)
    : file_name_(file.name), archive_(std::make_shared<ZipReader>(open_record_archive(file))) {
  read_methods();
}

void Record::read_methods() {
  DebugMaps maps;
  const auto read = [&](std::string_view entry, auto add) {
    if (!archive_->contains(entry)) return;
    reading(entry, [&](const Bytes& json) { read_map(json, maps, add); });
  };
  read(record_entries::kHandleMap, add_handles);
  read(record_entries::kDelegateMap, add_delegate);
  read(record_entries::kOutputCountMap, add_output_count);

  for (const std::string& graph_name : graph_names()) {
    if (graph_name == record_entries::kEdgeGraph) {
      methods_.push_back({"forward", graph_name});
    } else if (graph_name.starts_with(format("{}/", record_entries::kEdgeGraph))) {
      methods_.push_back({graph_name.substr(record_entries::kEdgeGraph.size() + 1), graph_name});
    }
  }
  if (methods_.empty()) {
    throw Error("it has no edge graph", std::string(kRecordRemedy), file_name_);
  }
  // The Cortex-M passes replace each layer, so only the graph after them is like the program.
  for (MethodEntry& method : methods_) {
    const std::string later = format("{}/{}", record_entries::kTransformedGraph, method.name);
    const auto has_new_layers = [](const Bytes& json) {
      return json.text().find(".ops.cortex_m.") != std::string_view::npos;
    };
    if (archive_->contains(later) && reading(later, has_new_layers)) method.graph_name = later;
  }
  // A lone graph is filed under "forward" whatever its method is called, but its maps are not.
  // Methods that only return a constant have maps too, which are empty.
  if (methods_.size() == 1 && !maps.empty() && !maps.contains(methods_[0].name)) {
    const auto size = [](const auto& entry) { return entry.second.instructions.size(); };
    methods_[0].name = std::ranges::max_element(maps, {}, size)->first;
  }
  for (MethodEntry& method : methods_) method.debug_map = std::move(maps[method.name]);
}

const Record::MethodEntry* Record::find_method(std::string_view name) const {
  const auto found = std::ranges::find(methods_, name, &MethodEntry::name);
  return found != methods_.end() ? &*found : nullptr;
}

// A graph is known by its state dict, not by how its name ends: a method may be called x_constants.
std::vector<std::string> Record::graph_names() const {
  std::vector<std::string> names;
  for (const auto& entry : archive_->entries()) {
    if (archive_->contains(entry.first + record_entries::kStateDictSuffix)) {
      names.push_back(entry.first);
    }
  }
  return names;
}

ExportedGraph Record::graph(std::string_view graph_name) const {
  return reading(graph_name, [](const Bytes& json) {
    return read_graph_json(json.text(), GraphDialect::ExecuTorch);
  });
}

std::shared_ptr<const ExportedGraph> Record::shared_graph(std::string_view graph_name) const {
  const std::scoped_lock lock(parsed_->mutex);
  std::shared_ptr<const ExportedGraph>& parsed = parsed_->by_name[std::string(graph_name)];
  if (!parsed) parsed = std::make_shared<const ExportedGraph>(graph(graph_name));
  return parsed;
}

TensorsByName Record::weights(std::string_view graph_name) const {
  TensorsByName tensors;
  for (const char* suffix : kWeightSuffixes) {
    reading(format("{}{}", graph_name, suffix), [&](const Bytes& bytes) {
      if (!bytes.empty()) tensors.merge(TorchPickle(bytes).tensors());
    });
  }
  return tensors;
}

uint64_t Record::weight_bytes(std::string_view graph_name) const {
  uint64_t bytes = 0;
  for (const char* suffix : kWeightSuffixes) {
    const auto entry = archive_->entries().find(format("{}{}", graph_name, suffix));
    if (entry != archive_->entries().end()) bytes += entry->second.size;
  }
  return bytes;
}

Model Record::model(const MethodEntry& method) const {
  return in_file(file_name_, kRecordRemedy, [&] {
    Model model = model_with_weights(graph(method.graph_name), weights(method.graph_name));
    model.name = method.name;
    auto [example, problem] =
        inputs_in(method.graph_name + record_entries::kExampleInputsSuffix, model.exported);
    model.sample_inputs = example ? example : representative_inputs(method, model.exported);
    if (!model.sample_inputs) model.missing_example_reason = problem;
    return model;
  });
}

SampleInputs Record::inputs_in(std::string_view entry, const ExportedGraph& graph) const {
  if (!archive_->contains(entry)) return {};
  return reading(entry, [&](const Bytes& bytes) { return read_sample_inputs(bytes, graph); });
}

std::optional<std::vector<Value>> Record::example_inputs(const MethodEntry& method,
                                                         const ExportedGraph& graph) const {
  return inputs_in(method.graph_name + record_entries::kExampleInputsSuffix, graph).values;
}

std::optional<std::vector<Value>> Record::representative_inputs(const MethodEntry& method,
                                                                const ExportedGraph& graph) const {
  if (methods_.size() > 1 && method.name != "forward") return std::nullopt;
  return inputs_in(record_entries::kRepresentativeInputs, graph).values;
}

std::optional<std::vector<Value>> Record::representative_inputs() const {
  if (!archive_->contains(record_entries::kRepresentativeInputs)) return std::nullopt;
  return reading(record_entries::kRepresentativeInputs,
                 [](const Bytes& bytes) { return leaves_of(TorchPickle(bytes).root()); });
}

std::vector<std::vector<Value>> Record::reference_outputs(std::string_view method) const {
  if (!archive_->contains(record_entries::kReferenceOutputs)) return {};
  return reading(record_entries::kReferenceOutputs, [&](const Bytes& bytes) {
    const TorchPickle pickle(bytes);
    std::vector<std::vector<Value>> cases;
    for (const auto& [name, suite] : pickle.root().as<PickleObject::Dict>("a dict of methods")) {
      if (name->as<std::string>("a method's name") != method) continue;
      for (const PickleObject* outputs : suite->as<PickleObject::Sequence>("test cases")) {
        cases.push_back(leaves_of(*outputs));
      }
    }
    return cases;
  });
}

}  // namespace etlens
