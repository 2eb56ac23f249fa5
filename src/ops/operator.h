// An entry of the operator table.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <etlens/core/op_name.h>
#include <etlens/ops/call.h>
#include <etlens/ops/traits.h>

namespace etlens {

/// Checks everything about the arguments that does not depend on their elements, and calls
/// `shape_result` for each result. Kernels rely on it for their bounds. Where a shape depends on
/// elements, the rule reads them if they are there, and otherwise gives the largest shape.
using ShapeRule = void (*)(const Call&);

/// Takes any strides and dtypes. It checks an index each time it reads one, as a bad memory plan
/// can change that meanwhile. It allocates only from the call's workspace.
using Kernel = void (*)(const Call&);

/// A faster kernel for some cases. For the others it returns false, having written nothing.
using TunedKernel = bool (*)(const Call&);

/// For an operator that copies a view of its first argument: that view, at the same memory.
using ViewRule = Tensor (*)(const Call&);

struct Operator {
  /// As in a program: "aten::add.out".
  std::string name;
  /// The overload of the same operator in a graph: "Tensor", for aten.add.Tensor.
  std::string_view graph_overload;
  /// A program's arguments, less the `out` ones, with PyTorch's names and defaults, and then the
  /// results: "Tensor self, Tensor other, Scalar alpha=1 -> Tensor". See `Signature`.
  std::string_view signature;
  ShapeRule shape = nullptr;  // Null for one that gives a scalar.
  Kernel kernel = nullptr;
  TunedKernel tuned = nullptr;
  ViewRule view = nullptr;
  bool is_random = false;  // So it cannot be computed ahead of time.
  /// Its kernels move elements of its first argument as bytes, so a large table that lies
  /// misaligned in a file need not be copied first.
  bool is_lookup = false;
  /// Computes as the stock runtime does, in the cases where that differs from PyTorch.
  TunedKernel stock = nullptr;
  Traits traits = {};
  /// For a call whose first argument or result is complex. Without one, it can only move elements.
  Kernel complex = nullptr;

  /// "aten.add.Tensor" for aten::add.out.
  std::string graph_name() const;
  bool gives_list() const { return signature.ends_with("Tensor[]"); }
};

enum class Kernels { Plain, Tuned };

/// Whose numbers to give, where the two are known to differ.
enum class Arithmetic { PyTorch, Stock };

/// Runs the shape rule, and then the best kernel allowed.
void invoke(const Operator& op, const Call& call, Kernels kernels,
            Arithmetic arithmetic = Arithmetic::PyTorch);

/// An operator's signature, parsed.
struct Signature {
  struct Parameter {
    /// "Tensor", "Scalar", "int", "float", "bool", "str", "ScalarType" or "MemoryFormat"; perhaps
    /// with "?" for optional, "[]" for a list, "!" for a tensor that is updated in place, or
    /// "~" for scratch memory, whose contents matter neither before the call nor after it.
    std::string_view type;
    std::string_view name;
    std::string_view default_text;  // In Python, without spaces: "None", "[1,1]", "'none'".

    bool is_mutated() const { return type.ends_with('!'); }
    bool is_scratch() const { return type.ends_with('~'); }
  };

  enum class Results {
    Tensors,     ///< "Tensor" or "Tensor, Tensor": an `out` argument each.
    TensorList,  ///< "Tensor[]": one `out` argument, a list.
    Self,        ///< "self": no `out` argument; the first argument is updated and returned.
    Scalar,      ///< "Scalar": a prim op's last argument.
    Alias,       ///< "alias": likewise, a tensor that is pointed at the first argument's memory.
  };

  std::vector<Parameter> parameters;
  Results results = Results::Tensors;
  size_t result_count = 1;

  /// The views point into `text`.
  explicit Signature(std::string_view text);

  /// The positions of the parameters that are updated in place.
  std::vector<size_t> mutated() const {
    std::vector<size_t> positions;
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].is_mutated()) positions.push_back(i);
    }
    return positions;
  }

  bool has_out_tensors() const {
    return results == Results::Tensors || results == Results::TensorList;
  }
  bool writes_results() const { return has_out_tensors() || results == Results::Self; }
};

}  // namespace etlens
