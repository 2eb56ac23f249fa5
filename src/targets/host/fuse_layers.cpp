#include <etlens/ops/views.h>
#include <etlens/passes/epilogue.h>
#include <etlens/passes/reshapes.h>
#include <etlens/targets/host/host.h>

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
    } else if (op.is("aten::convolution.out")) {
      fuse_convolution(op, args);
    }
    op.for_each_operand([&](Id id) { computed_.insert(id); });
    computed_.insert(op.results.begin(), op.results.end());
  }

 private:
  // Null unless it is a float constant with something in it.
  const Tensor* weight_of(const Argument& argument) const {
    const Tensor* weight = function_.is_float32(argument) ? function_.constant(argument) : nullptr;
    return weight != nullptr && weight->numel() > 0 ? weight : nullptr;
  }

  bool is_bias(const Argument& bias, int64_t channels) const {
    return bias.is_none() ||
           (weight_of(bias) != nullptr && weight_of(bias)->sizes == Dims{channels});
  }

  // An unrolled recurrent layer uses one weight many times.
  Id packed_matrix(const Tensor& matrix) {
    auto& entry = packed_[{matrix.data, matrix.sizes[0], matrix.sizes[1], matrix.strides[0],
                           matrix.strides[1]}];
    if (entry.first.expired() || !matrix.owner) {
      entry = {matrix.owner, function_.evaluate("etlens::pack_matrix.out", {matrix})};
    }
    return function_.add_constant(entry.second);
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
                     layer.is("aten::linear.out") ? layer.operand(0) : made);
    }
    function_.remove(layer, {Fate::Kind::Fused, layer.instruction});
  }

  void fuse_product(Op& layer, Id input, const Argument& weight, Argument bias) {
    if (weight_of(weight) == nullptr || weight_of(weight)->rank() != 2 ||
        !function_.is_float32(input) || !function_.is_float32(layer.result())) {
      return;
    }
    const Tensor matrix =
        layer.is("aten::linear.out") ? transposed(*weight_of(weight), 0, 1) : *weight_of(weight);
    const int64_t columns = matrix.sizes[1];
    const Type& source = function_.type(input);
    const Type& result = function_.type(layer.result());
    if (!is_bias(bias, columns) ||
        (source.rank() != 2 && !can_reshape(source.sizes, result.sizes))) {
      return;
    }
    const Epilogue epilogue = absorb_epilogue(function_, layer, bias.is_none(), computed_);
    if (epilogue.bias) bias = function_.add_constant(*epilogue.bias);
    if (source.rank() != 2) {
      input = reshape(function_, layer, input, as_matrix(source, matrix.sizes[0]));
    }
    replace(layer, "etlens::linear.out", {input, packed_matrix(matrix), columns, bias}, epilogue,
            as_matrix(result, columns));
  }

  void fuse_convolution(Op& layer, const std::vector<Argument>& args) {
    const auto* groups = args[8].get_if<int64_t>();
    if (weight_of(args[1]) == nullptr || !function_.is_float32(args[0]) ||
        !function_.is_float32(layer.result()) || function_.known_number(args[6]) != 0 ||
        groups == nullptr) {
      return;
    }
    Tensor weight = *weight_of(args[1]);
    Id input = layer.operand(0);
    const bool is_1d = weight.rank() == 3;
    const auto stride = both_axes(args[3], is_1d, 1);
    const auto padding = both_axes(args[4], is_1d, 0);
    const auto dilation = both_axes(args[5], is_1d, 1);
    if ((weight.rank() != 4 && !is_1d) || function_.type(input).rank() != weight.rank() ||
        !stride || !padding || !dilation || !is_bias(args[2], weight.sizes[0])) {
      return;
    }
    const Epilogue epilogue = absorb_epilogue(function_, layer, /*takes_bias=*/false, computed_);
    if (is_1d) {
      input = reshape(function_, layer, input, as_image(function_.type(input)));
      weight = unsqueezed(weight, 2);
    }
    const Id packed = function_.add_constant(
        function_.evaluate("etlens::pack_convolution.out", {weight, *groups}));
    replace(layer, "etlens::convolution.out",
            {input, packed, weight.sizes, args[2], *stride, *padding, *dilation, *groups}, epilogue,
            as_image(function_.type(layer.result())));
  }

  Function& function_;
  std::unordered_set<Id> computed_;  // Before the operation that is being visited.
  // By address and layout. The owner tells whether that address still means the same matrix.
  std::map<std::tuple<const std::byte*, int64_t, int64_t, int64_t, int64_t>,
           std::pair<std::weak_ptr<const void>, Tensor>>
      packed_;
};

}  // namespace

void fuse_layers(Function& function) {
  LayerFuser fuser(function);
  walk(function.body(), [&](Op& op) { fuser.visit(op); });
}

}  // namespace etlens::ir
