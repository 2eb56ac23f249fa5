#include <etlens/core/error.h>
#include <etlens/formats/graph_json/graph_reader.h>
#include <etlens/formats/pt2/pt2_reader.h>
#include <etlens/formats/saved_model.h>
#include <etlens/formats/zip/zip_reader.h>

namespace etlens {
namespace {

constexpr std::string_view kPt2Remedy =
    "Save it again with torch.export.save, from torch 2.8 or later";

Dims static_dims(const std::vector<SymbolicSize>& sizes) {
  Dims dims;
  for (const SymbolicSize& size : sizes) {
    require(size.value.has_value(), "its size {} is not known", size.expression);
    dims.push_back(*size.value);
  }
  return dims;
}

// `storage` is all that the tensor is a view of. torch saves none for a fake one, and loads zeros.
Tensor tensor_in_storage(const Json& meta, const Bytes& storage) {
  const TensorType type = read_tensor_type(meta, GraphDialect::PyTorch);
  if (storage.empty()) return Tensor::zeros(type.dtype, static_dims(type.sizes));
  const int64_t offset = meta["storage_offset"]["as_int"].as_int();
  return Tensor::view(type.dtype, static_dims(type.sizes), static_dims(type.strides), storage,
                      checked_multiply(offset, size_of(type.dtype)));
}

// The first exported program of an archive.
class Pt2Archive {
 public:
  explicit Pt2Archive(const Bytes& bytes) : zip_(bytes) {
    require(zip_.enter_folder_of(kPt2Marker), "it is a zip archive, but not a .pt2");
    constexpr std::string_view kFolder = "models/";
    for (const auto& entry : zip_.entries()) {
      const std::string& path = entry.first;
      if (!path.starts_with(kFolder) || !path.ends_with(".json")) continue;
      name_ = path.substr(kFolder.size(), path.rfind('.') - kFolder.size());
      return;
    }
    fail("it holds no exported program");
  }

  ExportedGraph graph() const {
    return read_graph_json(zip_.read(format("models/{}.json", name_)).text(),
                           GraphDialect::PyTorch);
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
      tensors[std::string(member.first)] = at_place(format("the weight {}", member.first), [&] {
        const Bytes bytes = zip_.read(format("data/{}/{}", folder, entry["path_name"].as_string()));
        if (!entry["use_pickle"].as_bool()) return tensor_in_storage(*meta, bytes);
        return TorchPickle(bytes).root().as<Tensor>("a tensor");
      });
    }
    return tensors;
  }

  ZipReader zip_;
  std::string name_;
};

}  // namespace

ExportedGraph read_pt2_graph(const File& file) {
  return in_file(file.name, kPt2Remedy, [&] { return Pt2Archive(file.bytes).graph(); });
}

Model read_pt2(const File& file) {
  return in_file(file.name, kPt2Remedy, [&] {
    const Pt2Archive archive(file.bytes);
    TensorsByName weights = archive.tensors("weights");
    weights.merge(archive.tensors("constants"));
    Model model = model_with_weights(archive.graph(), weights);
    model.sample_inputs = read_sample_inputs(archive.pickle_in("sample_inputs"), model.exported);
    return model;
  });
}

}  // namespace etlens
