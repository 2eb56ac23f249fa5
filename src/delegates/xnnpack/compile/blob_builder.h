// Builds a blob, and knows in which layouts it has each tensor of the function.
//
// A tensor lies as the node that made it left it. So a permutation or a squeeze costs nothing, and
// a transpose is added only when a node needs a layout that is not there yet.
#pragma once

#include <unordered_map>

#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/targets/target.h>

namespace etlens::xnnpack {

/// For each dimension of a blob's value, the dimension of the tensor that it holds. One of size 1
/// holds none, and is `kUnit`.
using Axes = Dims;
constexpr int64_t kUnit = -1;

/// With `kUnit` for each dimension that the type lacks or has at size 1. The type's dimensions
/// count from `first`, as for an operand that broadcasts.
Axes axes_in(const ir::Type& type, const Axes& axes, int64_t first = 0);

/// The axes of the tensor as PyTorch lays it out.
inline Axes plain_axes(const ir::Type& type) { return axes_in(type, identity_order(type.rank())); }

Axes without_units(const Axes& axes);

/// With units in front, if there are fewer than `rank`.
Axes padded_to(Axes axes, size_t rank);

class BlobBuilder {
 public:
  explicit BlobBuilder(const ir::Function& function) : function_(function) {}

  /// The layout in which the tensor came to be.
  Axes axes_of(ir::Id id) const;

  /// Whether the tensor can be had in this layout without moving its elements.
  bool has_order(ir::Id id, const Axes& axes) const;

  /// A value that holds the tensor in this layout. A tensor from outside becomes an input.
  size_t value_of(ir::Id id, const Axes& axes);

  /// The same, but the value may lack units in front, which broadcasting supplies.
  size_t broadcast_value_of(ir::Id id, Axes axes);

  /// Adds the layer, whose result is the tensor in this layout.
  void compute(ir::Id id, const Axes& axes, Layer layer);

  /// Makes `id` another name for the elements of `source`. `renumber` gives its axes from those of
  /// a value that holds the source.
  void rename(ir::Id id, ir::Id source, const std::function<Axes(const Axes&)>& renumber);

  /// Makes `id` the elements of `source`, in the order `from`, under the axes `to`.
  void reshape(ir::Id id, const Axes& to, ir::Id source, const Axes& from);

  /// The layer's first input, quantized at run time with a range for each token, pixel or image.
  size_t dynamically_quantized_input(const Layer& layer);

  /// A constant with the same number everywhere.
  size_t filled(Datatype datatype, const Dims& sizes, double number);

  size_t add_value(BlobValue value);
  void add_output(ir::Id id);
  WrittenPartition finish() &&;

 private:
  struct Form {
    size_t value = 0;
    Axes axes;
    bool has_other_sizes = false;  // The elements are in this order, but still need a reshape.
  };

  BlobValue describe(ir::Id id, const Axes& axes) const;
  size_t add_layer(Layer layer, BlobValue result);
  size_t add_input(std::variant<ir::Id, Tensor> argument, BlobValue value);
  const std::vector<Form>& forms_of(ir::Id id);
  Form constant_form(ir::Id id, const Axes& axes);
  Form reshaped(ir::Id id, const Form& form, const Axes& axes);
  Form transposed(ir::Id id, const Form& form, const Axes& axes);
  Form with_rank(ir::Id id, Form form, size_t rank);
  size_t converted(size_t value, BlobValue result);

  const ir::Function& function_;
  Blob blob_;
  std::vector<std::variant<ir::Id, Tensor>> arguments_;
  std::unordered_map<ir::Id, std::vector<Form>> forms_;
  // By the float value, the kind of its reader, and whether that `becomes_fully_connected`.
  std::map<std::tuple<size_t, Kind, bool>, size_t> quantized_;
  std::map<std::string, size_t> filled_;
};

}  // namespace etlens::xnnpack
