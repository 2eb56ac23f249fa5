#include <etlens/core/spill.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/tuned/panels.h>
#include <etlens/ops/tuned/simd/integer_kernels.h>
#include <etlens/ops/views.h>
#include <etlens/passes/epilogue.h>
#include <etlens/passes/layer_weights.h>
#include <etlens/passes/passes.h>
#include <etlens/passes/reshapes.h>
#include <etlens/targets/host/host.h>
#include <etlens/targets/host/stored_weights.h>

namespace etlens::ir {
namespace {

constexpr ptrdiff_t kResidualPosition = 4;  // Among the arguments of either fused operator.

// All leading dimensions as one.
Type as_matrix(const Type& type, int64_t columns) {
  SizeExpression rows = 1;
  Dims bounds = {1, columns};
  for (size_t dim = 0; dim + 1 < type.rank(); ++dim) {
    rows = rows * type.sizes[dim];
    bounds[0] = checked_multiply(bounds[0], type.bounds[dim]);
  }
  return reshaped_type(type, {rows, columns}, bounds);
}

// A 1-D convolution runs as one of height 1.
Type as_image(Type type) {
  if (type.rank() == 4) return type;
  type.sizes.insert(type.sizes.begin() + 2, 1);
  type.bounds.insert(2, 1);
  return reshaped_type(type, type.sizes, type.bounds);
}

// A convolution's setting for height and width. `neutral` is that for the height of a 1-D one.
std::optional<Dims> both_axes(const Argument& setting, bool is_1d, int64_t neutral) {
  const std::optional<Dims> items = setting.integers();
  if (!items || items->empty()) return std::nullopt;
  return Dims{is_1d ? neutral : (*items)[0], items->back()};
}

class LayerFuser {
 public:
  explicit LayerFuser(Function& function) : function_(function) {
    for (const Argument& input : function.inputs) {
      input.for_each_id([&](Id id) { computed_.insert(id); });
    }
  }

  void visit(Op& op) {
    const std::vector<Argument> args = op.arguments;
    if (op.is("aten::mm.out")) {
      fuse_product(op, op.operand(0), args[1], None());
    } else if (op.is("aten::addmm.out") && function_.known_number(args[3]) == 1 &&
               function_.known_number(args[4]) == 1) {
      fuse_product(op, op.operand(1), args[2], args[0]);
    } else if (op.is("aten::linear.out")) {
      fuse_product(op, op.operand(0), args[1], args[2]);
    } else if (op.is("quantized_decomposed::mixed_linear.out")) {
      fuse_mixed_linear(op, args);
    } else if (op.is("aten::convolution.out")) {
      fuse_convolution(op, args);
    }
    op.for_each_operand([&](Id id) { computed_.insert(id); });
    computed_.insert(op.results.begin(), op.results.end());
  }

 private:
  // In float32 or in half precision, from its input to its result.
  bool is_float_layer(const Op& layer, Id input) const {
    const DType dtype = function_.type(input).dtype;
    return (dtype == DType::Float32 || is_half(dtype)) &&
           function_.type(layer.result()).dtype == dtype;
  }

  // An int8 weight is widened after all, unless its scales are by output and `can_pack` takes its
  // sizes.
  template <class CanPack>
  std::optional<StoredWeight> weight_of(const Argument& argument, size_t output_dim,
                                        const CanPack& can_pack) {
    std::optional<StoredWeight> weight = stored_weight(function_, argument);
    if (!weight || !weight->scales ||
        (can_pack(weight->elements.sizes) && scales_along(*weight->scales, output_dim))) {
      return weight;
    }
    if (!fold_value(function_, *argument.get_if<Id>())) return std::nullopt;
    return stored_weight(function_, argument);
  }

  bool is_bias(const Argument& bias, int64_t channels) const {
    const Tensor* tensor = function_.constant(bias);
    return bias.is_none() ||
           (tensor != nullptr && stored_weight(function_, bias) && tensor->sizes == Dims{channels});
  }

  Argument float_bias(const Argument& bias) {
    if (bias.is_none() || function_.is_float32(bias)) return bias;
    return function_.add_constant(vector_of(function_.constant(bias)->to_doubles()));
  }

  // A result of half precision is rounded before each of the operators that follow.
  Epilogue epilogue_of(Op& layer, bool takes_bias) {
    if (!function_.is_float32(layer.result())) return {};
    return absorb_epilogue(function_, layer, takes_bias, computed_);
  }

  // An unrolled recurrent layer uses one weight many times.
  Id packed_matrix(const StoredWeight& weight) {
    const Tensor& matrix = weight.elements;
    const std::vector<float> scales =
        weight.scales ? scales_along(*weight.scales, 1).value() : std::vector<float>();
    auto& entry = packed_[{matrix.data, matrix.dtype, matrix.sizes[0], matrix.sizes[1],
                           matrix.strides[0], matrix.strides[1], scales}];
    if (entry.first.expired() || !matrix.owner) {
      entry = {matrix.owner, weight.scales
                                 ? tuned::pack_int8(transposed(matrix, 0, 1), scales)
                                 : function_.evaluate("etlens::pack_matrix.out", {matrix})};
      release_pages_of(matrix);
    }
    return function_.add_constant(entry.second);
  }

  Id packed_filters(const StoredWeight& weight, int64_t groups) {
    const Tensor& filters = weight.elements;
    const Tensor packed =
        weight.scales ? tuned::pack_int8(permuted(filters, {0, 2, 3, 1}),
                                         scales_along(*weight.scales, 0).value(), groups)
                      : function_.evaluate("etlens::pack_convolution.out", {filters, groups});
    release_pages_of(filters);
    return function_.add_constant(packed);
  }

  // Replaces `layer`. The fused operator gives `type`, which may be a reshape of the result's.
  void replace(Op& layer, std::string_view fused, std::vector<Argument> arguments,
               const Epilogue& epilogue, const Type& type) {
    Argument residual;
    if (epilogue.residual) residual = reshape(function_, layer, *epilogue.residual, type);
    arguments.insert(arguments.begin() + kResidualPosition, residual);
    arguments.insert(arguments.end(),
                     {static_cast<int64_t>(epilogue.activation), epilogue.min, epilogue.max});

    const Id result = layer.result();
    if (function_.type(result).rank() == type.rank()) {
      function_.insert(layer, fused, std::move(arguments), {result});
    } else {
      const Id made = function_.insert_value(layer, fused, std::move(arguments), type);
      insert_reshape(function_, layer, made, result,
                     layer.op->traits.is(Family::Product) ? layer.operand(0) : made);
    }
    function_.remove(layer, {Fate::Kind::Fused, layer.instruction});
  }

  void fuse_product(Op& layer, Id input, const Argument& weight, const Argument& bias) {
    if (!is_float_layer(layer, input)) return;
    const bool is_transposed = layer.is("aten::linear.out");
    auto matrix = weight_of(weight, is_transposed ? 0 : 1,
                            [](const Dims& sizes) { return sizes.size() == 2; });
    if (!matrix || matrix->elements.rank() != 2) return;
    if (is_transposed)
      matrix->change_view([](const Tensor& tensor) { return transposed(tensor, 0, 1); });
    fuse_matrix(layer, input, *matrix, bias);
  }

  void fuse_mixed_linear(Op& layer, const std::vector<Argument>& args) {
    const Tensor* levels = function_.constant(args[1]);
    const Tensor* scales = function_.constant(args[2]);
    if (!is_float_layer(layer, layer.operand(0)) || levels == nullptr || scales == nullptr ||
        !args[3].is_none() || levels->dtype != DType::Int8 || levels->numel() == 0 ||
        scales->numel() != levels->sizes[0]) {
      return;
    }
    const Tensor matrix = transposed(*levels, 0, 1);
    fuse_matrix(layer, layer.operand(0),
                {matrix, broadcast_to(scales->reshaped({scales->numel()}), matrix.sizes)}, None());
  }

  void fuse_matrix(Op& layer, Id input, const StoredWeight& weight, Argument bias) {
    const Tensor& matrix = weight.elements;
    const int64_t columns = matrix.sizes[1];
    const Type& source = function_.type(input);
    const Type& result = function_.type(layer.result());
    if (!is_bias(bias, columns) ||
        (source.rank() != 2 && !can_reshape(source.sizes, result.sizes))) {
      return;
    }
    const Epilogue epilogue = epilogue_of(layer, bias.is_none());
    if (epilogue.bias) bias = function_.add_constant(*epilogue.bias);
    if (source.rank() != 2) {
      input = reshape(function_, layer, input, as_matrix(source, matrix.sizes[0]));
    }
    replace(layer, "etlens::linear.out", {input, packed_matrix(weight), columns, float_bias(bias)},
            epilogue, as_matrix(result, columns));
  }

  void fuse_convolution(Op& layer, const std::vector<Argument>& args) {
    const auto* groups = args[8].get_if<int64_t>();
    if (!is_float_layer(layer, layer.operand(0)) || function_.known_number(args[6]) != 0 ||
        groups == nullptr) {
      return;
    }
    auto stored = weight_of(args[1], 0, [](const Dims& sizes) {
      return sizes.size() > 2 && sizes[1] % simd::kQuad == 0;
    });
    if (!stored) return;
    const Tensor& weight = stored->elements;
    Id input = layer.operand(0);
    const bool is_1d = weight.rank() == 3;
    const auto stride = both_axes(args[3], is_1d, 1);
    const auto padding = both_axes(args[4], is_1d, 0);
    const auto dilation = both_axes(args[5], is_1d, 1);
    if ((weight.rank() != 4 && !is_1d) || function_.type(input).rank() != weight.rank() ||
        !stride || !padding || !dilation || !is_bias(args[2], weight.sizes[0])) {
      return;
    }
    const Epilogue epilogue = epilogue_of(layer, /*takes_bias=*/false);
    if (is_1d) {
      input = reshape(function_, layer, input, as_image(function_.type(input)));
      stored->change_view([](const Tensor& tensor) { return unsqueezed(tensor, 2); });
    }
    replace(layer, "etlens::convolution.out",
            {input, packed_filters(*stored, *groups), weight.sizes, float_bias(args[2]), *stride,
             *padding, *dilation, *groups},
            epilogue, as_image(function_.type(layer.result())));
  }

  Function& function_;
  std::unordered_set<Id> computed_;  // Before the operation that is being visited.
  // By address and layout. The owner tells whether that address still means the same matrix.
  std::map<
      std::tuple<const std::byte*, DType, int64_t, int64_t, int64_t, int64_t, std::vector<float>>,
      std::pair<std::weak_ptr<const void>, Tensor>>
      packed_;
};

}  // namespace

void fuse_layers(Function& function) {
  LayerFuser fuser(function);
  walk(function.body(), [&](Op& op) { fuser.visit(op); });
}

}  // namespace etlens::ir
