// A compiled model: methods made of a table of values and a list of instructions over them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <etlens/core/bytes.h>
#include <etlens/core/tree_spec.h>
#include <etlens/core/value.h>

namespace etlens {

/// An index into Method::values.
using ValueId = int32_t;

/// A place in one of a method's arenas.
struct Placement {
  uint32_t arena = 0;  // The file's memory id, from 1.
  uint64_t offset = 0;

  friend bool operator==(const Placement&, const Placement&) = default;
};

enum class Dynamism : int8_t { Static = 0, Bounded = 1, Unbounded = 2 };

///  placement | data | the tensor is
///  ----------+------+--------------------------------------------------
///  no        | yes  | a constant
///  yes       | no   | an activation, or state with no initial value
///  yes       | yes  | state, and `data` is its initial value
///  no        | no   | a view, or an input or output in the caller's memory
///
/// An external tensor's data is in a .ptd, under `name`.
struct TensorSpec {
  DType dtype = DType::Float32;
  Dims sizes;  // The maximum, when bounded.
  Dims dim_order;
  Dynamism dynamism = Dynamism::Static;
  std::optional<Placement> placement;
  std::optional<Bytes> data;
  bool is_external = false;
  std::string name;

  uint64_t nbytes() const { return element_count(sizes) * size_of(dtype); }
  Dims strides() const { return dense_strides(sizes, dim_order); }
  bool has_contents() const { return data || is_external; }
  bool is_constant() const { return has_contents() && !placement; }
};

/// Items name Int values, which may change during a run.
struct IntList {
  std::vector<ValueId> items;
};

/// An absent tensor is -1 or names a None, and may appear only in a list of optional tensors.
struct TensorList {
  std::vector<ValueId> items;
  bool is_optional = false;
};

using ValueSpec = std::variant<None, bool, int64_t, double, std::string, TensorSpec, IntList,
                               std::vector<double>, std::vector<bool>, TensorList>;

struct OperatorName {
  std::string name;      // "aten::add".
  std::string overload;  // "out"; may be empty.

  static OperatorName parse(std::string_view full);
  std::string full() const { return overload.empty() ? name : name + "." + overload; }
};

struct Delegate {
  std::string backend;
  Bytes blob;
  std::vector<std::pair<std::string, Bytes>> compile_specs;
};

/// `args` holds the schema's arguments, outputs included. All but prim ops then repeat the result.
struct KernelCall {
  int32_t op = 0;
  std::vector<ValueId> args;
};

/// Arena bytes that a backend may use during one call.
struct Scratch {
  Placement placement;
  uint64_t size = 0;
};

/// `args` holds the inputs and then the outputs. The file does not say where they part.
struct DelegateCall {
  int32_t delegate = 0;
  std::vector<ValueId> args;
  std::vector<Scratch> scratch;
};

/// Copies the value's slot, so that two tensors alias.
struct MoveCall {
  ValueId from = 0;
  ValueId to = 0;
};

/// Jumps if the condition, or any of its elements, is false. The end is a valid destination.
struct JumpFalseCall {
  ValueId condition = 0;
  int32_t destination = 0;
};

struct FreeCall {
  ValueId value = 0;
};

using Instruction = std::variant<KernelCall, DelegateCall, MoveCall, JumpFalseCall, FreeCall>;

struct Method {
  std::string name;
  std::vector<ValueSpec> values;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;  // Mutated inputs come before the user's outputs.
  std::optional<TreeSpec> input_tree;
  std::optional<TreeSpec> output_tree;
  std::vector<Instruction> instructions;
  std::vector<OperatorName> operators;
  std::vector<Delegate> delegates;
  std::vector<uint64_t> arena_sizes;  // By memory id, so the first is unused.

  /// Null when `id` is out of range or not a tensor.
  const TensorSpec* tensor(ValueId id) const;

  uint64_t arena_bytes() const;
  bool has_dynamic_input() const;

  /// The outputs that the model's caller sees.
  std::span<const ValueId> user_outputs() const;
};

/// Blobs and tensors by name: a .ptd, or a program's own named data.
struct NamedData {
  struct Layout {
    DType dtype = DType::Float32;
    Dims sizes;
    Dims dim_order;
  };
  struct Entry {
    Bytes bytes;
    std::optional<Layout> layout;  // Absent for an opaque blob.
  };

  std::map<std::string, Entry, std::less<>> entries;
};

struct Program {
  std::string file_name;
  std::vector<Method> methods;
  NamedData named_data;

  /// Null if there is none of that name.
  const Method* find_method(std::string_view name) const;

  /// Throws, listing the methods, if there is none of that name.
  const Method& method(std::string_view name) const;
};

}  // namespace etlens
