#include <algorithm>
#include <cmath>

#include <etlens/ops/views.h>
#include <etlens/passes/passes.h>
#include <etlens/passes/reshapes.h>

namespace etlens::ir {
namespace {

constexpr std::string_view kPermute = "aten::permute_copy.out";

class Simplifier {
 public:
  explicit Simplifier(Function& function) : function_(function) {}

  void visit(Op& op) {
    if (!op.is_pure() || op.arguments.empty() || op.results.empty()) return;
    if (op.op->traits.is(Family::Split)) return split_into_slices(op);
    if (op.results.size() != 1 || !function_.type(op.result()).is_tensor()) return;
    join_permutes(op);
    prefer_reshape(op);
    join_reshapes(op);
    const Argument* source = copied_argument(op);
    const Type* type = source != nullptr ? function_.tensor_type(*source) : nullptr;
    if (type != nullptr && type->dtype == function_.type(op.result()).dtype &&
        !function_[op.result()].is_pinned && !function_.is_mutable(*source)) {
      function_.bypass(op, *source->get_if<Id>());
    }
  }

 private:
  void join_permutes(Op& op) {
    auto order = permutation_of(function_, op);
    const Op* before = order ? function_.producer(op.arguments[0]) : nullptr;
    const auto first = before != nullptr ? permutation_of(function_, *before) : std::nullopt;
    if (!order || !first) return;
    for (int64_t& dim : *order) dim = (*first)[dim];
    function_.set_call(op, kPermute, {before->arguments[0], *order});
  }

  bool moves_only_unit_dims(const Op& op, const Dims& sizes) const {
    const auto order = permutation_of(function_, op);
    if (!order) return false;
    Dims others;
    for (const int64_t dim : *order) {
      if (sizes[dim] != 1) others.push_back(dim);
    }
    return std::is_sorted(others.begin(), others.end());
  }

  // These keep the order of the elements whenever they keep their number.
  static bool keeps_order(const Op& op) {
    return op.op->traits.is(Family::Reshape, Family::Expand, Family::Slice);
  }

  // A reshape costs neither time nor memory.
  void prefer_reshape(Op& op) {
    const Type* from = function_.tensor_type(op.arguments[0]);
    const Type& to = function_.type(op.result());
    if (op.is(kReshape) || from == nullptr || !from->is_static() || !to.is_static() ||
        from->dtype != to.dtype || element_count(from->bounds) != element_count(to.bounds)) {
      return;
    }
    if (keeps_order(op) || moves_only_unit_dims(op, from->bounds)) {
      function_.set_call(op, kReshape, {op.arguments[0], to.bounds});
    }
  }

  void join_reshapes(Op& op) {
    const Op* before = op.is(kReshape) ? function_.producer(op.arguments[0]) : nullptr;
    if (before == nullptr || !before->is(kReshape)) return;
    function_.set_arguments(op, {before->arguments[0], op.arguments[1]});
  }

  // The integers that a call quantizes anew, after they were dequantized in just the same way.
  const Argument* requantized_argument(const Op& quantize) const {
    const Op* dequantize = function_.producer(quantize.arguments[0]);
    if (dequantize == nullptr || !dequantize->op->traits.is(Family::Dequantize)) return nullptr;
    const Argument& integers = dequantize->arguments[0];
    const Type& source = function_.type(dequantize->operand(0));
    const auto& wanted = function_.type(quantize.result()).quantization;
    const auto is_alike = [&](size_t i) {
      const auto number = function_.known_number(quantize.arguments[i]);
      return number && number == function_.known_number(dequantize->arguments[i]);
    };
    // A constant's integers may lie outside its stated range. Wider ones could be rounded in float.
    const auto scale =
        static_cast<float>(function_.known_number(quantize.arguments[1]).value_or(0));
    const bool is_exact = !function_.is_known(integers) && size_of(source.dtype) == 1 &&
                          std::isnormal(1 / scale) && std::isnormal(scale * 256) &&
                          function_.is_float32(quantize.arguments[0]) && is_alike(1) && is_alike(2);
    return is_exact && wanted && source.quantization && *wanted == *source.quantization ? &integers
                                                                                        : nullptr;
  }

  // The argument whose elements the result has, if their dtypes agree.
  const Argument* copied_argument(const Op& op) const {
    const auto if_same_sizes = [&](const Argument& source) {
      const Type* type = function_.tensor_type(source);
      return type != nullptr && type->sizes == function_.type(op.result()).sizes ? &source
                                                                                 : nullptr;
    };
    const Argument& first = op.arguments[0];
    if (op.op->traits.is(Family::Copy, Family::Cast)) return &first;
    if (op.op->traits.is(Family::Quantize)) return requantized_argument(op);
    if (keeps_order(op)) return if_same_sizes(first);
    if (const auto order = permutation_of(function_, op)) {
      return *order == identity_order(order->size()) ? &first : nullptr;
    }
    if (op.is("aten::copy.out") || op.is("aten::slice_scatter.out")) {
      return if_same_sizes(op.arguments[1]);
    }
    if (op.is("aten::mul.Scalar_out") || op.is("aten::div.Scalar_out")) {
      return function_.known_number(op.arguments[1]) == 1 ? &first : nullptr;
    }
    const auto* parts = op.is("aten::cat.out") ? first.get_if<Argument::List>() : nullptr;
    return parts != nullptr && parts->size() == 1 ? parts->data() : nullptr;
  }

  // Each slice can then become a view.
  void split_into_slices(Op& op) {
    const auto* dim = op.arguments.size() == 3 ? op.arguments[2].get_if<int64_t>() : nullptr;
    const auto is_static = [&](Id id) { return function_.type(id).is_static(); };
    if (dim == nullptr || !is_static(op.operand(0)) ||
        !std::ranges::all_of(op.results, is_static)) {
      return;
    }
    const size_t axis = existing_dim(*dim, function_.type(op.operand(0)).rank());
    int64_t start = 0;
    for (const Id result : op.results) {
      const int64_t length = function_.type(result).bounds[axis];
      function_.insert(op, "aten::narrow_copy.out", {op.arguments[0], *dim, start, length},
                       {result});
      start += length;
    }
    function_.remove(op);
  }

  Function& function_;
};

}  // namespace

void simplify(Function& function) {
  Simplifier simplifier(function);
  walk(function.body(), [&](Op& op) { simplifier.visit(op); });
}

}  // namespace etlens::ir
