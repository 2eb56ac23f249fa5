// What a delegate's blob holds, in terms that serve every backend.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include <etlens/core/release.h>
#include <etlens/graph/model.h>
#include <etlens/program/program.h>

namespace etlens {

class DelegateFormat;
namespace compiler {
class Rules;
}

/// Bytes in the blob itself, or else an entry of the program's named data.
struct PayloadConstant {
  Bytes bytes;
  std::string key;
  uint64_t named_size = 0;  // Of the entry under `key`.

  /// Throws if the entry is not there.
  Bytes contents(const NamedData& named_data) const;
};

enum class Quantized : uint8_t { No, Statically, Dynamically };

struct PayloadValue {
  std::string_view type_name;    // The format's own word: "qint8".
  DType dtype = DType::Float32;  // Of the tensor that holds it.
  Dims sizes;                    // Upper bounds, if shapes are dynamic.
  Quantized quantized = Quantized::No;
  std::optional<PayloadConstant> constant;
  std::string_view packed_type;  // "int4", if an element of `dtype` holds several.
  std::optional<PayloadConstant> scales;
  DType scale_dtype = DType::Float32;
  /// Of a filter that the exporter reordered: the dimension that holds each of PyTorch's.
  Dims original_order;
  bool is_number = false;       // A size that is worked out at run time, and no tensor.
  bool is_scales = false;       // Of another constant, which the blob lists apart.
  bool is_converted = false;    // As an argument of the call, it may have another dtype there.
  bool has_open_sizes = false;  // A size of zero then stands for one that has no stated bound.
};

/// "qint8[1, 8]".
std::string type_string(const PayloadValue& value);

/// One row of a format's table of layers.
struct LayerKind {
  /// The inputs of a linear layer or a convolution are an input, a filter and a bias.
  enum Role { Other, Linear, Convolution, MatrixProduct, Concatenation, Clamp, Conversion, Move };

  std::string_view name;
  std::string_view ops;  // The base names of the ATen operators that it stands for, between spaces.
  Role role = Other;
  /// For a kind of the role Other that the backend neither adds nor drops, which therefore shows
  /// whether two files are of one export. Kinds that may replace each other share this name.
  std::string_view counted_as;
  Release since = kOldestRelease;  // The first whose runtime has it.

  bool has_filter() const { return role == Linear || role == Convolution; }
  bool is_product() const { return has_filter() || role == MatrixProduct; }

  /// Whether the backend may drop such a layer, fold it into another, or add one by itself.
  bool is_auxiliary() const { return role == Clamp || role == Conversion || role == Move; }
};

struct PayloadLayer {
  const LayerKind* kind = nullptr;
  std::vector<std::optional<size_t>> inputs;  // Indices into Payload::values. A bias may be absent.
  size_t output = 0;
  std::optional<int64_t> debug_handle;  // None if the exporter inserted it.
  std::optional<std::pair<float, float>> clamp;
  bool is_pointwise = false;  // A 1x1 convolution, which may run as a matrix product.
  /// The layer that the backend is expected to do this one's work in, so that it has no event.
  std::optional<size_t> merged_into;
  std::vector<size_t> further_outputs;  // Of a split, say.
  std::optional<int64_t> event_id;      // By which the backend's own events name it.
};

/// A part of the blob that is no constant.
struct PayloadSection {
  std::string_view name;  // For `size`, in the plural: "graphs".
  Bytes bytes;
  uint64_t scale_bytes = 0;  // How many of those are quantization scales.
};

/// A layer's constant input, as the real numbers that it stands for.
struct LayerConstant {
  Tensor real;                       // A filter is in the layout that PyTorch's operator takes.
  std::optional<Tensor> channels;    // For each element of a filter, its output channel.
  DType precision = DType::Float32;  // The least precise float type in which a part is stored.
  double step = 0;                   // The largest step of its quantization.
};

/// A blob of a few layers, and the values of a call to it: the inputs, and then the result.
struct ExtractedLayer {
  Bytes blob;
  std::vector<Tensor> arguments;
};

/// Memory that a backend takes for itself during a call, outside the program's arenas.
struct WorkspaceBuffer {
  size_t first_layer = 0;  // It is alive from this layer to the last, both included.
  size_t last_layer = 0;
  uint64_t bytes = 0;
  std::optional<size_t> value;  // The first that it holds. None for a layer's scratch.
};

/// RAM that a closed blob asks of its backend, outside the program's arenas.
struct BackendMemory {
  std::string_view name;  // "scratch memory".
  uint64_t bytes = 0;
  bool is_kept = false;  // Between calls. Otherwise calls that run in turn can share it.
};

/// A format fills in what its blobs reveal, and overrides what it can do with them.
class Payload {
 public:
  explicit Payload(const DelegateFormat& its_format) : delegate_format(its_format) {}
  virtual ~Payload() = default;

  /// A graph of ATen operators, with one of `input_types` for each input that is used. Their sizes
  /// may be symbolic. Each node's origin has its `layer`, and with `keeps_layers` a layer's last
  /// node gives just that layer's value. Needed only if the format `can_run`.
  virtual Model to_graph(const NamedData& named_data, std::span<const TensorType> input_types,
                         bool keeps_layers) const;

  /// The layer's input at `position`, which must be a constant. Throws if it cannot be decoded.
  virtual LayerConstant constant_of(size_t layer, size_t position,
                                    const NamedData& named_data) const;

  /// For a payload that `is_specialized`, in place of `to_graph`: the graph for inputs of just
  /// these sizes, and for just these numbers. No tensor needs data.
  virtual Model graph_for(const NamedData& named_data, std::span<const Value> call_inputs,
                          bool keeps_layers) const;
  /// `chosen` are in order, and end with the layer whose result is wanted. `tensor_of` gives any
  /// value that is no constant, as it was in one call. Nothing if the format cannot write them.
  virtual std::optional<ExtractedLayer> extract_layers(
      std::span<const size_t> chosen, const std::function<Tensor(size_t value)>& tensor_of) const;
  /// As far as the blob tells, and at its largest shapes.
  virtual std::vector<WorkspaceBuffer> workspace_buffers() const { return {}; }

  /// Adds sections of that name for all of `blob` that is in no section and no constant yet.
  void add_remaining_sections(const Bytes& blob, std::string_view name);

  const DelegateFormat& delegate_format;
  std::vector<PayloadValue> values;
  std::vector<PayloadLayer> layers;  // In the order in which they run.
  // The values of the delegate call's arguments, in order. An unused input has none.
  std::vector<std::optional<size_t>> inputs;
  std::vector<size_t> outputs;
  std::vector<PayloadSection> sections;
  std::vector<BackendMemory> memory;
  bool is_specialized = false;
  const compiler::Rules* rules = nullptr;  // For the operators of its graph that are not ATen's.
  std::string obstacle;  // Why etlens cannot run this blob, though it runs others of the format.
};

}  // namespace etlens
