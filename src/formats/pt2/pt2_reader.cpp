#include <etlens/core/error.h>
#include <etlens/formats/graph_json/graph_json.h>
#include <etlens/formats/pt2/pt2_reader.h>
#include <etlens/formats/pt2/tensor_subclasses.h>
#include <etlens/formats/read_checks.h>
#include <etlens/formats/saved_model.h>
#include <etlens/formats/zip/zip.h>

namespace etlens {
namespace {

constexpr std::string_view kPt2Remedy =
    "Save it again with torch.export.save, from torch 2.8 or later";

constexpr std::string_view kDefaultModel = "model";

Dims static_dims(const std::vector<SymbolicSize>& sizes) {
  Dims dims;
  for (const SymbolicSize& size : sizes) {
    require(size.value.has_value(), "its size {} is not known", size.expression);
    dims.push_back(*size.value);
  }
  return dims;
}

// `storage` is all that the tensor is a view of. torch saves none for a fake or a meta tensor.
Tensor tensor_in_storage(const Json& meta, const Bytes& storage) {
  const TensorType type = read_tensor_type(meta, GraphDialect::PyTorch);
  if (storage.empty()) return Tensor::without_data(type.dtype, static_dims(type.sizes));
  const int64_t offset = meta["storage_offset"]["as_int"].as_int();
  return Tensor::view(type.dtype, static_dims(type.sizes), static_dims(type.strides), storage,
                      checked_multiply(offset, size_of(type.dtype)));
}

ZipReader open_pt2_archive(const Bytes& bytes) {
  ZipReader zip(bytes);
  require(zip.enter_folder_of(kPt2Marker), "it is a zip archive, but not a .pt2");
  if (zip.contains("archive_version")) {
    const Bytes text = zip.read("archive_version");
    const std::optional<int64_t> version = parse_integer(text.text());
    require(version.has_value(), "its archive has the unknown version {}", text.text());
    require_known_version("the .pt2 archive", *version, 0);
  }
  require_little_endian(zip);
  return zip;
}

std::vector<std::string> model_names_in(const ZipReader& zip) {
  constexpr std::string_view kFolder = "models/";
  std::vector<std::string> names;
  for (const auto& entry : zip.entries()) {
    const std::string& path = entry.first;
    if (!path.starts_with(kFolder) || !path.ends_with(".json")) continue;
    std::string name = path.substr(kFolder.size(), path.rfind('.') - kFolder.size());
    const auto place = name == kDefaultModel ? names.begin() : names.end();
    names.insert(place, std::move(name));
  }
  require(!names.empty(), "it holds no exported program");
  return names;
}

// One exported program of an archive.
class Pt2Program {
 public:
  Pt2Program(const ZipReader& zip, std::string name) : zip_(zip), name_(std::move(name)) {}

  ExportedGraph graph() const {
    ExportedGraph exported =
        read_graph_json(zip_.read(format("models/{}.json", name_)).text(), GraphDialect::PyTorch);
    lift_inner_tensors(exported);
    return exported;
  }

  // `folder` is "weights" or "constants". torch 2.8 pickles them all together.
  TensorsByName tensors(std::string_view folder) const {
    const std::string config = format("data/{}/{}_{}_config.json", folder, name_, folder);
    if (zip_.contains(config)) return listed_tensors(folder, zip_.read(config));
    const Bytes pickle = pickle_in(folder);
    return pickle.empty() ? TensorsByName() : TorchPickle(pickle).tensors();
  }

  // Empty if there is none.
  Bytes pickle_in(std::string_view folder) const {
    const std::string path = format("data/{}/{}.pt", folder, name_);
    return zip_.contains(path) ? zip_.read(path) : Bytes();
  }

 private:
  TensorsByName listed_tensors(std::string_view folder, const Bytes& config) const {
    const JsonDocument document(config.text());
    TensorsByName tensors;
    for (const auto& member : document.root()["config"].members()) {
      const Json& entry = member.second;
      const std::optional<Json> meta = entry.find("tensor_meta");
      if (!meta) continue;  // An opaque object.
      at_place(format("the weight {}", member.first), [&] {
        const Bytes bytes = zip_.read(format("data/{}/{}", folder, entry["path_name"].as_string()));
        const std::string name(member.first);
        if (entry["use_pickle"].as_bool())
          return add_tensors_of(TorchPickle(bytes).root(), name, tensors);
        tensors[name] = tensor_in_storage(*meta, bytes);
      });
    }
    return tensors;
  }

  const ZipReader& zip_;
  std::string name_;
};

}  // namespace

std::vector<std::string> pt2_model_names(const File& file) {
  return in_file(file.name, kPt2Remedy,
                 [&] { return model_names_in(open_pt2_archive(file.bytes)); });
}

ExportedGraph read_pt2_graph(const File& file, const std::string& name) {
  return in_file(file.name, kPt2Remedy,
                 [&] { return Pt2Program(open_pt2_archive(file.bytes), name).graph(); });
}

Model read_pt2(const File& file) {
  return in_file(file.name, kPt2Remedy, [&] {
    const ZipReader zip = open_pt2_archive(file.bytes);
    const std::vector<std::string> names = model_names_in(zip);
    if (names.size() > 1 && names.front() != kDefaultModel) {
      throw Error(
          format("it holds the programs {}, and none is called {}", join(names), kDefaultModel),
          "Save the one that you mean by itself, with torch.export.save");
    }
    const Pt2Program program(zip, names.front());
    ExportedGraph graph = program.graph();  // First, since it tells whether the file is too new.
    TensorsByName weights = program.tensors("weights");
    weights.merge(program.tensors("constants"));
    Model model = model_with_weights(std::move(graph), weights);
    auto [example, problem] =
        read_sample_inputs(program.pickle_in("sample_inputs"), model.exported);
    model.sample_inputs = std::move(example);
    model.missing_example_reason = std::move(problem);
    return model;
  });
}

}  // namespace etlens
