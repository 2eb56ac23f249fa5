#include <etlens/core/limits.h>
#include <etlens/core/optional.h>
#include <etlens/core/overloaded.h>
#include <etlens/formats/graph_json/graph_json.h>
#include <etlens/formats/pickle/torch_pickle.h>
#include <etlens/formats/read_checks.h>
#include <etlens/formats/zip/zip.h>

namespace etlens {
namespace {

using PickleArgs = PickleObject::Sequence;

constexpr std::string_view kRebuildSubclass = "torch._utils._rebuild_wrapper_subclass";
constexpr int kMaxCallDepth = 4;
constexpr int kMaxContainerDepth = 100;
constexpr size_t kMaxVisitedObjects = 1'000'000;

const PickleObject& pickle_arg(const PickleArgs& args, size_t index) {
  require(index < args.size(), "damaged: a call in its pickle has too few arguments");
  return *args[index];
}

std::optional<DType> storage_dtype(std::string_view global) {
  static const std::map<std::string_view, DType> kStorages = {
      {"torch.FloatStorage", DType::Float32},
      {"torch.DoubleStorage", DType::Float64},
      {"torch.HalfStorage", DType::Float16},
      {"torch.BFloat16Storage", DType::BFloat16},
      {"torch.LongStorage", DType::Int64},
      {"torch.IntStorage", DType::Int32},
      {"torch.ShortStorage", DType::Int16},
      {"torch.CharStorage", DType::Int8},
      {"torch.ByteStorage", DType::UInt8},
      {"torch.BoolStorage", DType::Bool},
      {"torch.ComplexFloatStorage", DType::Complex64},
      {"torch.ComplexDoubleStorage", DType::Complex128},
      {"torch.storage.UntypedStorage", DType::UInt8},
  };
  const auto found = kStorages.find(global);
  return found != kStorages.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<DType> global_dtype(std::string_view global) {
  constexpr std::string_view kTorch = "torch.";
  return global.starts_with(kTorch) ? dtype_named(global.substr(kTorch.size())) : std::nullopt;
}

Dims pickled_dims(const PickleObject& object) {
  Dims dims;
  for (const PickleObject* item : object.as<PickleArgs>("a shape")) {
    dims.push_back(item->as<int64_t>("a size"));
  }
  return dims;
}

// The arguments are a storage, an offset in elements, sizes and strides.
PickleObject rebuild_tensor(const PickleArgs& args, std::optional<DType> dtype_override) {
  const auto& storage = pickle_arg(args, 0).as<PickleObject::Storage>("a storage");
  const DType dtype = dtype_override.value_or(storage.dtype);
  const int64_t offset = pickle_arg(args, 1).as<int64_t>("an offset");
  return {Tensor::view(dtype, pickled_dims(pickle_arg(args, 2)), pickled_dims(pickle_arg(args, 3)),
                       storage.bytes, checked_multiply(offset, size_of(dtype)))};
}

// Protocol 2 has no bytes, so Python sends them as text whose code points are the bytes.
Bytes latin1_bytes(std::string_view utf8) {
  std::string bytes;
  for (size_t i = 0; i < utf8.size(); ++i) {
    const auto lead = static_cast<uint8_t>(utf8[i]);
    const bool is_pair = lead >= 0x80 && i + 1 < utf8.size();
    bytes += static_cast<char>(is_pair ? (lead << 6 | (utf8[++i] & 0x3F)) : lead);
  }
  return Bytes::copy_of(bytes);
}

// What a call may copy or parse of an argument, which a pickle can recall for any number of calls.
uint64_t shallow_size(const PickleObject& object) {
  return sizeof(void*) +
         match(
             object.content, [](const std::string& text) { return text.size(); },
             [](const Bytes& bytes) { return bytes.size(); },
             [](const PickleArgs& items) { return items.size() * sizeof(void*); },
             [](const PickleObject::Dict& items) { return items.size() * sizeof items.front(); },
             [](const auto&) { return size_t{0}; });
}

// The classes and the settings of torchao's tensor subclasses. The graph has them inlined, so each
// is read as None.
bool is_subclass_setting(std::string_view global) {
  for (const std::string_view start : {"torchao.", "torch.int", "torch.uint", "torch.float"}) {
    if (global.starts_with(start)) return !global_dtype(global);
  }
  return global == "torch.device" || global == "torch.serialization._get_layout";
}

class TorchVocabulary final : public PickleVocabulary {
 public:
  /// `archive` holds the storages. Without one, a storage's bytes follow its pickle.
  TorchVocabulary(const ZipReader* archive, ExpansionLimit& limit, int depth = 0)
      : archive_(archive), limit_(limit), depth_(depth) {}

  bool knows(std::string_view global) const override {
    return builder_for(global) != nullptr || storage_dtype(global) || global_dtype(global) ||
           is_subclass_setting(global) || global == kRebuildSubclass || global == "torch.Tensor" ||
           global == "torch.nn.parameter.Parameter";
  }

  PickleObject call(std::string_view global, const PickleArgs& args) override {
    if (is_subclass_setting(global)) return {};
    const Builder builder = builder_for(global);
    require(builder != nullptr, "its pickle calls {}, which is not a function", global);
    require(depth_ < kMaxCallDepth, "damaged: its pickles nest too deeply");
    for (const PickleObject* arg : args) limit_.count(shallow_size(*arg));
    TorchVocabulary inner(archive_, limit_, depth_ + 1);
    return builder(inner, args);
  }

  // The id is ("storage", class, key, device, element count).
  PickleObject resolve(const PickleObject& persistent_id) override {
    const auto& id = persistent_id.as<PickleArgs>("a storage's id");
    const auto dtype = storage_dtype(pickle_arg(id, 1).as<PickleObject::Global>("a class").name);
    require(dtype.has_value(), "damaged: its pickle has a storage of no storage class");
    if (archive_ == nullptr) return {PickleObject::Storage{*dtype}};
    const auto& key = pickle_arg(id, 2).as<std::string>("a storage's key");
    limit_.count(key.size());
    return {PickleObject::Storage{*dtype, archive_->read("data/" + key)}};
  }

 private:
  using Builder = PickleObject (*)(TorchVocabulary&, const PickleArgs&);

  static PickleObject first_argument(TorchVocabulary&, const PickleArgs& args) {
    return pickle_arg(args, 0);
  }

  // torch's stream from before zips: pickles of a magic number, a version, system facts, the
  // storage and its key, then an element count and the elements.
  static PickleObject load_legacy_storage(TorchVocabulary& self, const PickleArgs& args) {
    const auto& stream = pickle_arg(args, 0).as<Bytes>("a storage's bytes");
    TorchVocabulary vocabulary(nullptr, self.limit_, self.depth_);
    PickleHeap heap;
    size_t position = 0;
    const auto next = [&]() -> PickleObject& {
      return unpickle(stream, position, vocabulary, heap);
    };
    for (int header = 0; header < 3; ++header) next();
    const DType dtype = next().as<PickleObject::Storage>("a storage").dtype;
    next();
    const uint64_t size =
        checked_multiply(stream.read<uint64_t>(position, "a storage"), size_of(dtype));
    return {
        PickleObject::Storage{dtype, stream.slice(position + sizeof(uint64_t), size, "a storage")}};
  }

  static Builder builder_for(std::string_view global) {
    static const std::map<std::string_view, Builder> kBuilders = {
        {"collections.OrderedDict",
         [](TorchVocabulary&, const PickleArgs&) { return PickleObject{PickleObject::Dict()}; }},
        {"_codecs.encode",
         [](TorchVocabulary&, const PickleArgs& args) {
           return PickleObject{latin1_bytes(pickle_arg(args, 0).as<std::string>("text"))};
         }},
        {"torch.Size", first_argument},
        {"torch._utils._rebuild_parameter", first_argument},
        {"torch._utils._rebuild_parameter_with_state", first_argument},
        {"torch._utils._rebuild_tensor_v2",
         [](TorchVocabulary&, const PickleArgs& args) { return rebuild_tensor(args, {}); }},
        {"torch._utils._rebuild_tensor_v3",
         [](TorchVocabulary&, const PickleArgs& args) {
           const auto& dtype = pickle_arg(args, 6).as<PickleObject::Global>("a dtype");
           return rebuild_tensor(args, global_dtype(dtype.name));
         }},
        {"torch._utils._rebuild_meta_tensor_no_storage",
         [](TorchVocabulary&, const PickleArgs& args) {
           const auto dtype =
               global_dtype(pickle_arg(args, 0).as<PickleObject::Global>("a dtype").name);
           require(dtype.has_value(), "damaged: its pickle has a tensor of no dtype");
           return PickleObject{Tensor::without_data(*dtype, pickled_dims(pickle_arg(args, 1)))};
         }},
        {"torch._tensor._rebuild_from_type_v2",
         [](TorchVocabulary& self, const PickleArgs& args) {
           const std::string& rebuild =
               pickle_arg(args, 0).as<PickleObject::Global>("a function").name;
           if (rebuild == kRebuildSubclass) return pickle_arg(args, 3);
           return self.call(rebuild, pickle_arg(args, 2).as<PickleArgs>("arguments"));
         }},
        {"torch.storage._load_from_bytes", load_legacy_storage},
        {"executorch.exir.serde.export_serialize._reconstruct_fake_tensor",
         [](TorchVocabulary&, const PickleArgs& args) {
           const JsonDocument meta(pickle_arg(args, 0).as<Bytes>("a tensor's type").text());
           const TensorType type = read_tensor_type(meta.root(), GraphDialect::ExecuTorch);
           return PickleObject{Tensor::without_data(type.dtype, largest_sizes(type))};
         }},
    };
    const auto found = kBuilders.find(global);
    return found != kBuilders.end() ? found->second : nullptr;
  }

  const ZipReader* archive_;
  ExpansionLimit& limit_;
  int depth_;
};

class LeafCollector {
 public:
  void collect(const PickleObject& object, int depth) {
    // Shared and cyclic references let a small pickle describe an endless tree.
    require(depth < kMaxContainerDepth && ++visited_ < kMaxVisitedObjects,
            "its pickle nests too deeply or is too large");
    match(
        object.content,
        [&](const PickleObject::Sequence& items) {
          for (const PickleObject* item : items) collect(*item, depth + 1);
        },
        [&](const PickleObject::Dict& items) {
          for (const auto& item : items) collect(*item.second, depth + 1);
        },
        [&]<class T>(const T& leaf) {
          if constexpr (std::is_constructible_v<Value, T>) {
            limit_.count(shallow_size(object));
            leaves.emplace_back(leaf);
          } else {
            fail("its pickle holds something that is neither a tensor nor a number");
          }
        });
  }

  std::vector<Value> leaves;

 private:
  size_t visited_ = 0;
  ExpansionLimit limit_{256 * kMebibyte, "the strings in its pickle"};
};

}  // namespace

void require_little_endian(const ZipReader& archive) {
  if (!archive.contains("byteorder") || archive.read("byteorder").text() != "big") return;
  throw Error("its tensors are big-endian", "Load it and save it again on a little-endian machine");
}

TorchPickle::TorchPickle(const Bytes& bytes) {
  std::optional<ZipReader> archive;
  if (is_zip(bytes)) {
    require(archive.emplace(bytes).enter_folder_of("data.pkl"), "it was not made by torch.save");
    require_little_endian(*archive);
  }
  const Bytes pickle = archive ? archive->read("data.pkl") : bytes;
  ExpansionLimit limit = ExpansionLimit::for_copies(pickle.size(), "the calls in its pickle");
  TorchVocabulary vocabulary(pointer_to(archive), limit);
  size_t position = 0;
  root_ = &unpickle(pickle, position, vocabulary, heap_);
}

TensorsByName TorchPickle::tensors() const {
  TensorsByName result;
  for (const auto& [key, value] : root_->as<PickleObject::Dict>("a dict of tensors")) {
    if (const auto* name = std::get_if<std::string>(&key->content))
      add_tensors_of(*value, *name, result);
  }
  return result;
}

void add_tensors_of(const PickleObject& object, const std::string& name, TensorsByName& tensors,
                    int depth) {
  if (const auto* tensor = std::get_if<Tensor>(&object.content))
    return add_once(tensors, name, *tensor);
  // Limits on both keep a small pickle that shares its dicts from describing a vast tree.
  constexpr int kMostNestedSubclasses = 3;
  constexpr size_t kMostAttributes = 32;
  const auto* attributes = std::get_if<PickleObject::Dict>(&object.content);
  if (attributes == nullptr || depth == kMostNestedSubclasses ||
      attributes->size() > kMostAttributes)
    return;
  for (const auto& [key, value] : *attributes) {
    if (const auto* attribute = std::get_if<std::string>(&key->content)) {
      add_tensors_of(*value, format("{}.{}", name, *attribute), tensors, depth + 1);
    }
  }
}

std::vector<Value> leaves_of(const PickleObject& object) {
  LeafCollector collector;
  collector.collect(object, 0);
  return std::move(collector.leaves);
}

}  // namespace etlens
