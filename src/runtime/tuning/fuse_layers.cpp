#include <etlens/ops/elements.h>
#include <etlens/ops/views.h>
#include <etlens/runtime/tuning/epilogue.h>
#include <etlens/runtime/tuning/passes.h>

namespace etlens::tuning {
namespace {

using Integers = std::vector<int64_t>;

constexpr ptrdiff_t kResidualPosition = 4;  // Among the arguments of either fused operator.

class LayerFuser {
 public:
  explicit LayerFuser(Draft& draft) : draft_(draft) {}

  void visit(Task& task) {
    const std::vector<ValueId> args = task.arguments;
    if (task.is("aten::mm.out")) {
      fuse_product(task, args[0], args[1], std::nullopt);
    } else if (task.is("aten::addmm.out") && draft_.known_number(args[3]) == 1 &&
               draft_.known_number(args[4]) == 1) {
      fuse_product(task, args[1], args[2], args[0]);
    } else if (task.is("aten::linear.out")) {
      fuse_product(task, args[0], args[1], present(args[2]));
    } else if (task.is("aten::convolution.out")) {
      fuse_convolution(task);
    }
  }

 private:
  std::optional<ValueId> present(ValueId id) {
    return draft_.method().tensor(id) != nullptr ? std::optional(id) : std::nullopt;
  }

  // Null unless it is a float constant with something in it.
  const Tensor* weight_of(ValueId id) const {
    const Tensor* weight = draft_.is_float32(id) ? draft_.constant(id) : nullptr;
    return weight != nullptr && weight->numel() > 0 ? weight : nullptr;
  }

  bool is_bias(std::optional<ValueId> id, int64_t channels) const {
    return !id || (weight_of(*id) != nullptr && weight_of(*id)->sizes == Dims{channels});
  }

  // An unrolled recurrent layer uses one weight many times.
  Tensor packed_matrix(const Tensor& matrix) {
    auto& entry = packed_[{matrix.data, matrix.sizes[0], matrix.sizes[1], matrix.strides[0],
                           matrix.strides[1]}];
    if (entry.first.expired() || !matrix.owner) {
      entry = {matrix.owner,
               std::get<Tensor>(draft_.evaluate("etlens::pack_matrix.out", {matrix})[0])};
    }
    return entry.second;
  }

  ValueId optional_value(const std::optional<Tensor>& tensor) {
    return draft_.add_value(tensor ? Operand(*tensor) : Operand());
  }

  // Replaces `task`. The fused operator works on `shape`, which may be a reshape of the result's.
  void replace(Task& task, std::string_view op, std::vector<ValueId> arguments,
               const Epilogue& epilogue, const Dims& shape) {
    const ValueId residual = epilogue.residual ? draft_.reshape(*epilogue.residual, shape, task)
                                               : draft_.add_value(None());
    arguments.insert(arguments.begin() + kResidualPosition, residual);
    arguments.push_back(draft_.add_value(static_cast<int64_t>(epilogue.activation)));
    arguments.push_back(draft_.add_value(epilogue.min));
    arguments.push_back(draft_.add_value(epilogue.max));

    const ValueId result = draft_.sizes(task.result()) == shape
                               ? task.result()
                               : draft_.add_tensor(DType::Float32, shape);
    draft_.insert(task, op, std::move(arguments), {result});
    if (result != task.result()) draft_.insert_reshape(task, result, task.result());
    draft_.remove(task, {Fate::Kind::Fused, task.origin});
  }

  void fuse_product(Task& task, ValueId input, ValueId weight, std::optional<ValueId> bias) {
    if (weight_of(weight) == nullptr || weight_of(weight)->rank() != 2 ||
        !draft_.is_float32(input) || !draft_.is_float32(task.result())) {
      return;
    }
    const Tensor matrix =
        task.is("aten::linear.out") ? transposed(*weight_of(weight), 0, 1) : *weight_of(weight);
    const Dims input_sizes = draft_.sizes(input);
    Dims shape = draft_.sizes(task.result());
    if (!is_bias(bias, matrix.sizes[1]) || shape.empty() || shape.back() != matrix.sizes[1]) return;
    if (input_sizes.size() != 2) {
      if (!draft_.is_static(input) || input_sizes.empty() ||
          input_sizes.back() != matrix.sizes[0]) {
        return;
      }
      shape = {element_count(input_sizes) / matrix.sizes[0], matrix.sizes[1]};
      input = draft_.reshape(input, {shape[0], matrix.sizes[0]}, task);
    }
    const Epilogue epilogue = absorb_epilogue(draft_, task, /*is_convolution=*/false, !bias);
    replace(task, "etlens::linear.out",
            {input, draft_.add_value(packed_matrix(matrix)), draft_.add_value(matrix.sizes[1]),
             bias ? *bias : optional_value(epilogue.bias)},
            epilogue, shape);
  }

  void fold(const ChannelAffine& norm, Tensor& weight, std::optional<Tensor>& bias) {
    const int64_t channels = weight.sizes[0];
    const Tensor scale = Tensor::zeros(DType::Float32, {channels, 1, 1, 1});
    const Tensor shift = Tensor::zeros(DType::Float32, {channels});
    const std::vector<double> before = bias ? bias->to_doubles() : std::vector<double>(channels);
    for (int64_t c = 0; c < channels; ++c) {
      store(scale, c, norm.scale[c]);
      store(shift, c, before[c] * norm.scale[c] + norm.shift[c]);
    }
    weight = std::get<Tensor>(draft_.evaluate("aten::mul.out", {weight, scale})[0]);
    bias = shift;
  }

  // A setting for height and width. A 1-D convolution runs as one of height 1.
  std::optional<Integers> both_axes(ValueId id, bool is_1d, int64_t neutral) {
    const Operand operand = draft_.is_known(id) ? draft_.operand(id) : Operand();
    const auto* items = std::get_if<Integers>(&operand);
    if (items == nullptr || items->empty() || items->size() > (is_1d ? 1 : 2)) return std::nullopt;
    return Integers{is_1d ? neutral : items->front(), items->back()};
  }

  void fuse_convolution(Task& task) {
    const std::vector<ValueId> args = task.arguments;
    ValueId input = args[0];
    if (weight_of(args[1]) == nullptr || !draft_.is_float32(input) ||
        !draft_.is_float32(task.result()) || draft_.known_number(args[6]) != 0 ||
        !draft_.is_known(args[8])) {
      return;
    }
    Tensor weight = *weight_of(args[1]);
    Dims shape = draft_.sizes(task.result());
    const bool is_1d = weight.rank() == 3 && draft_.is_static(input);
    const auto stride = both_axes(args[3], is_1d, 1);
    const auto padding = both_axes(args[4], is_1d, 0);
    const auto dilation = both_axes(args[5], is_1d, 1);
    if ((weight.rank() != 4 && !is_1d) || draft_.sizes(input).size() != weight.rank() ||
        shape.size() != weight.rank() || shape[1] != weight.sizes[0] || !stride || !padding ||
        !dilation || !is_bias(present(args[2]), weight.sizes[0])) {
      return;
    }
    if (is_1d) {
      Dims input_sizes = draft_.sizes(input);
      input_sizes.insert(2, 1);
      shape.insert(2, 1);
      input = draft_.reshape(input, input_sizes, task);
      weight = unsqueezed(weight, 2);
    }

    std::optional<Tensor> bias;
    if (present(args[2])) bias = *weight_of(args[2]);
    const Epilogue epilogue =
        absorb_epilogue(draft_, task, /*is_convolution=*/true, /*takes_bias=*/false);
    if (epilogue.batch_norm) fold(*epilogue.batch_norm, weight, bias);
    const Value packed =
        draft_.evaluate("etlens::pack_convolution.out", {weight, draft_.operand(args[8])})[0];
    replace(task, "etlens::convolution.out",
            {input, draft_.add_value(std::get<Tensor>(packed)), draft_.add_integers(weight.sizes),
             optional_value(bias), draft_.add_value(*stride), draft_.add_value(*padding),
             draft_.add_value(*dilation), args[8]},
            epilogue, shape);
  }

  Draft& draft_;
  // By address and layout. The owner tells whether that address still means the same matrix.
  std::map<std::tuple<const std::byte*, int64_t, int64_t, int64_t, int64_t>,
           std::pair<std::weak_ptr<const void>, Tensor>>
      packed_;
};

}  // namespace

void fuse_layers(Draft& draft) {
  LayerFuser fuser(draft);
  for (Task& task : draft.tasks()) fuser.visit(task);
}

}  // namespace etlens::tuning
