#include <cmath>

#include <etlens/backends/xnnpack/constants.h>
#include <etlens/backends/xnnpack/graph_builder.h>
#include <etlens/backends/xnnpack/import.h>
#include <etlens/core/error.h>
#include <etlens/ops/elements.h>

namespace etlens::xnnpack {
namespace {

// For the kinds that are one operator on each element.
std::string_view elementwise_op(Kind kind) {
  static const std::map<Kind, std::string_view> kOps = {
      {Kind::Abs, "abs"},
      {Kind::Add, "add.Tensor"},
      {Kind::Ceiling, "ceil"},
      {Kind::Cos, "cos"},
      {Kind::Divide, "div.Tensor"},
      {Kind::Exp, "exp"},
      {Kind::Floor, "floor"},
      {Kind::Gelu, "gelu"},
      {Kind::Hardswish, "hardswish"},
      {Kind::Log, "log"},
      {Kind::Maximum, "maximum"},
      {Kind::Minimum, "minimum"},
      {Kind::Multiply, "mul.Tensor"},
      {Kind::Negate, "neg"},
      {Kind::ReciprocalSquareRoot, "rsqrt"},
      {Kind::Sigmoid, "sigmoid"},
      {Kind::Sin, "sin"},
      {Kind::SquareRoot, "sqrt"},
      {Kind::Subtract, "sub.Tensor"},
      {Kind::Tanh, "tanh"},
  };
  const auto found = kOps.find(kind);
  return found != kOps.end() ? found->second : std::string_view();
}

// The first ten numbers of a convolution or a pooling.
struct Window {
  explicit Window(const std::vector<uint32_t>& n)
      : top(n[0]),
        right(n[1]),
        bottom(n[2]),
        left(n[3]),
        size(integers({n[4], n[5]})),
        stride(integers({n[6], n[7]})),
        dilation(integers({std::max(n[8], 1U), std::max(n[9], 1U)})),
        is_even(top == bottom && left == right),
        is_within_half(2 * top <= n[4] && 2 * left <= n[5]) {}

  Argument sides(int64_t sign = 1) const {
    return integers({sign * left, sign * right, sign * top, sign * bottom});
  }

  int64_t top, right, bottom, left;
  Argument size, stride, dilation;
  bool is_even;
  bool is_within_half;  // As PyTorch's pooling demands.
};

class LayerImporter {
 public:
  LayerImporter(const Blob& blob, const Layer& layer, const NamedData& named_data,
                GraphBuilder& graph)
      : blob_(blob), layer_(layer), named_data_(named_data), graph_(graph) {}

  void run() {
    const bool is_unchanged = spec(0).datatype == output().datatype && !layer_.clamp &&
                              spec(0).quantization.scale == output().quantization.scale &&
                              spec(0).quantization.zero_point == output().quantization.zero_point;
    if (layer_.kind == Kind::Transpose && is_unchanged) {
      return graph_.set_stored(layer_.output, transposed(graph_.stored(input(0))));
    }
    if (!is_integer_product() && !is_integer_sum()) {
      return graph_.set_real(layer_.output, clamped(real_result(), 1));
    }
    const Held levels = is_integer_sum() ? integer_sum() : requantized(real_result());
    graph_.set_levels(layer_.output, clamped(levels, output().quantization.scale));
  }

 private:
  // `result` counts in these units.
  Held clamped(Held result, double unit) {
    if (!layer_.clamp || (std::isinf(layer_.clamp->first) && std::isinf(layer_.clamp->second)))
      return result;
    const auto bound = [&](double limit) {
      return std::isinf(limit) ? Argument() : Argument{limit / unit};
    };
    result.tensor = graph_.call(
        "clamp", {result.tensor, bound(layer_.clamp->first), bound(layer_.clamp->second)});
    return result;
  }

  // One step of difference spreads through a deep model. So the layers that most int8 models are
  // made of follow XNNPACK's own arithmetic, whose integers floats can hold.
  bool is_int8(size_t position) const {
    return spec(position).datatype == Datatype::Int8 && !spec(position).constant;
  }

  bool is_integer_product() const {
    const bool has_filter = layer_.inputs.size() == 3 && concatenated_count(layer_.kind) == 0;
    return has_filter && is_int8(0) && spec(1).constant && output().datatype == Datatype::Int8 &&
           (!layer_.inputs[2] || dtype_of(spec(2).datatype) == DType::Int32);
  }

  bool is_integer_sum() const {
    return (layer_.kind == Kind::Add || layer_.kind == Kind::Subtract) && is_int8(0) &&
           is_int8(1) && output().datatype == Datatype::Int8;
  }

  Held requantized(const Held& sums) {
    const std::vector<double> scales = scales_of(spec(1), named_data_);
    const Tensor factors = Tensor::zeros(DType::Float32, {std::ssize(scales)});
    for (int64_t i = 0; i < std::ssize(scales); ++i) {
      const float factor =
          spec(0).quantization.scale * static_cast<float>(scales[i]) / output().quantization.scale;
      store(factors, i, double{factor});
    }
    const Argument by_channel = graph_.reordered({graph_.constant(factors), {0}}, sums.order);
    return {graph_.call("mul.Tensor", {sums.tensor, by_channel}), sums.order};
  }

  // Its factors have 21 bits, and it rounds halves up.
  Held integer_sum() {
    const float left = spec(0).quantization.scale / output().quantization.scale;
    const float right = spec(1).quantization.scale / output().quantization.scale;
    require(std::isnormal(left) && std::isnormal(right), "its scales make no sense");
    const int shift = 20 - std::ilogb(std::max(left, right));
    const Dims order = spec(0).sizes.size() == output().sizes.size()
                           ? graph_.stored(input(0)).order
                           : identity_order(output().sizes.size());
    const auto term = [&](size_t position, double factor) {
      const Argument levels = graph_.reordered(graph_.levels(input(position)), order);
      return graph_.call("mul.Scalar",
                         {graph_.call("to.dtype", {levels, {DType::Float64}}),
                          {std::ldexp(std::rint(std::ldexp(factor, shift)), -shift)}});
    };
    const Argument sum = graph_.call(
        "add.Tensor", {term(0, left), term(1, layer_.kind == Kind::Add ? right : -right)});
    const Argument rounded = graph_.call("floor", {graph_.call("add.Scalar", {sum, {0.5}})});
    return {graph_.call("to.dtype", {rounded, {DType::Float32}}), order};
  }

  size_t input(size_t position) const {
    require(position < layer_.inputs.size() && layer_.inputs[position], "it lacks an input");
    return *layer_.inputs[position];
  }

  const BlobValue& spec(size_t position) const { return blob_.values[input(position)]; }
  const BlobValue& output() const { return blob_.values[layer_.output]; }
  Dims plain_order(size_t position) const { return identity_order(spec(position).sizes.size()); }

  Argument operand(size_t position, const Dims& order) {
    if (!is_integer_product()) return graph_.real(input(position), order);
    if (position > 0) return graph_.constant(levels_of(spec(position), named_data_));
    return graph_.reordered(graph_.levels(input(position)), order);
  }

  Argument plain(size_t position) { return operand(position, plain_order(position)); }
  Argument image() { return operand(0, kChannelsFirst); }
  Argument bias() { return layer_.inputs[2] ? plain(2) : Argument(); }

  Held plain_result(Argument tensor) const {
    return {std::move(tensor), identity_order(output().sizes.size())};
  }

  Held real_result() {
    if (const std::string_view op = elementwise_op(layer_.kind); !op.empty())
      return elementwise(op);
    if (concatenated_count(layer_.kind) > 0) return concatenation();
    switch (layer_.kind) {
      case Kind::Clamp:
      case Kind::Convert:
      case Kind::Copy:
        return graph_.real(input(0));
      case Kind::ApproximateGelu:
        return elementwise("gelu", {std::string("tanh")});
      case Kind::Elu:
        return elementwise("elu", {double{layer_.real}});
      case Kind::LeakyRelu:
        return elementwise("leaky_relu", {double{layer_.real}});
      case Kind::Square:
        return elementwise("pow.Tensor_Scalar", {int64_t{2}});
      case Kind::Prelu:
        return prelu();
      case Kind::Softmax:
        return plain_result(graph_.call("_softmax", {plain(0), {int64_t{-1}}, {false}}));
      case Kind::FullyConnected:
        return plain_result(graph_.call("linear", {plain(0), filter(), bias()}));
      case Kind::BatchMatrixMultiply:
        return plain_result(graph_.call("matmul", {plain(0), right_matrix()}));
      case Kind::Convolution:
      case Kind::DepthwiseConvolution:
      case Kind::TransposedConvolution:
        return {convolution(), kChannelsFirst};
      case Kind::MaxPooling:
        return {max_pooling(), kChannelsFirst};
      case Kind::AveragePooling:
        return {average_pooling(), kChannelsFirst};
      case Kind::GlobalAveragePooling:
        return {graph_.call("mean.dim", {image(), integers({2, 3}), {true}}), kChannelsFirst};
      case Kind::ResizeBilinear:
        return {resize(), kChannelsFirst};
      case Kind::Transpose:
        return transposed(graph_.real(input(0)));
      case Kind::Reshape:
        return reshape();
      case Kind::Slice:
        return slice();
      case Kind::Pad:
        return pad();
      default:
        throw Error(
            "etlens cannot run this kind, which ExecuTorch's exporter does not emit",
            "Trace it on ExecuTorch's own runtime with the runner in integrations/executorch");
    }
  }

  // All operands in the order of the first that has the result's rank and is no constant.
  std::pair<std::vector<Argument>, Dims> operands_alike() {
    Dims order = identity_order(output().sizes.size());
    for (size_t i = layer_.inputs.size(); i-- > 0;) {
      if (!spec(i).constant && spec(i).sizes.size() == order.size())
        order = graph_.real(input(i)).order;
    }
    std::vector<Argument> operands;
    for (size_t i = 0; i < layer_.inputs.size(); ++i)
      operands.push_back(graph_.real(input(i), order));
    return {std::move(operands), order};
  }

  Held elementwise(std::string_view op, const Argument& setting = {}) {
    auto [operands, order] = operands_alike();
    if (setting.get_if<None>() == nullptr) operands.push_back(setting);
    return {graph_.call(op, std::move(operands)), order};
  }

  Held concatenation() {
    auto [operands, order] = operands_alike();
    require(layer_.numbers[0] < order.size(), "it has no dimension {}", layer_.numbers[0]);
    return {graph_.call("cat", {{std::move(operands)}, {order[layer_.numbers[0]]}}), order};
  }

  Held prelu() {
    const Held x = graph_.real(input(0));
    const Held slopes{graph_.call("view_copy", {plain(1), integers({-1})}), {0}};
    const Argument scaled =
        graph_.call("mul.Tensor", {x.tensor, graph_.reordered(slopes, x.order)});
    const Argument is_positive = graph_.call("gt.Scalar", {x.tensor, {0.0}});
    return {graph_.call("where.self", {is_positive, x.tensor, scaled}), x.order};
  }

  Argument filter() {
    if (spec(1).constant) {
      const Tensor stored = is_integer_product() ? levels_of(spec(1), named_data_)
                                                 : real_constant(spec(1), named_data_);
      return graph_.constant(torch_filter(stored, blob_, layer_));
    }
    require(layer_.kind == Kind::FullyConnected, "its filter is not a constant");
    return graph_.real(input(1), (layer_.flags & 1U) != 0 ? Dims{1, 0} : Dims{0, 1});
  }

  Argument right_matrix() {
    Dims order = plain_order(1);
    if ((layer_.flags & 1U) != 0 && order.size() >= 2)
      std::swap(order.back(), order[order.size() - 2]);
    return graph_.real(input(1), order);
  }

  // Else damage could ask for hours of work.
  Window checked_window() const {
    const std::vector<uint32_t>& n = layer_.numbers;
    const bool is_transposed = layer_.kind == Kind::TransposedConvolution;
    const Dims& small = (is_transposed ? spec(0) : output()).sizes;
    const Dims& large = (is_transposed ? output() : spec(0)).sizes;
    require(small.size() == 4 && large.size() == 4, "it needs images of four dimensions");
    for (const size_t axis : {0, 1}) {
      const double padded =
          static_cast<double>(large[axis + 1]) + n[axis == 0 ? 0 : 3] + n[axis == 0 ? 2 : 1];
      const double reach = (n[4 + axis] - 1.0) * std::max(n[8 + axis], 1U) + 1;
      require(n[6 + axis] > 0 && std::abs(std::floor((padded - reach) / n[6 + axis]) + 1 -
                                          static_cast<double>(small[axis + 1])) <= 1,
              "damaged: its window does not lead from {} to {}", type_string(spec(0)),
              type_string(output()));
    }
    return Window(n);
  }

  Argument convolution() {
    const Window window = checked_window();
    const bool is_transposed = layer_.kind == Kind::TransposedConvolution;
    Argument source = image();
    if (!window.is_even && !is_transposed) {
      source = graph_.call("constant_pad_nd", {source, window.sides()});
    }
    Argument result = graph_.call(
        "convolution", {source,
                        filter(),
                        bias(),
                        window.stride,
                        window.is_even ? integers({window.top, window.left}) : integers({0, 0}),
                        window.dilation,
                        {is_transposed},
                        integers({layer_.numbers[13], layer_.numbers[14]}),
                        {group_count(blob_, layer_)}});
    if (window.is_even || !is_transposed) return result;
    return graph_.call("constant_pad_nd", {result, window.sides(-1)});
  }

  Argument max_pooling() {
    const Window window = checked_window();
    const bool pads_itself = window.is_even && window.is_within_half;
    const Argument source =
        pads_itself ? image()
                    : graph_.call("constant_pad_nd", {image(), window.sides(), {-HUGE_VAL}});
    return graph_.call(
        "max_pool2d",
        {source, window.size, window.stride,
         pads_itself ? integers({window.top, window.left}) : integers({0, 0}), window.dilation});
  }

  // Padding does not count towards the divisor.
  Argument average_pooling() {
    const Window window = checked_window();
    const Argument source = image();
    if (window.is_even && window.is_within_half) {
      return graph_.call("avg_pool2d", {source,
                                        window.size,
                                        window.stride,
                                        integers({window.top, window.left}),
                                        {false},
                                        {false}});
    }
    const auto average = [&](const Argument& x) {
      return graph_.call("avg_pool2d", {graph_.call("constant_pad_nd", {x, window.sides()}),
                                        window.size, window.stride});
    };
    return graph_.call("div.Tensor",
                       {average(source), average(graph_.call("ones_like", {source}))});
  }

  Argument resize() {
    constexpr uint32_t kAlignCorners = 8;
    const Dims& sizes = output().sizes;
    require(sizes.size() == 4 && layer_.numbers[0] <= sizes[1] && layer_.numbers[1] <= sizes[2],
            "damaged: it resizes to more than its result, {}", type_string(output()));
    return graph_.call(
        "upsample_bilinear2d.vec",
        {image(), integers(layer_.numbers), {(layer_.flags & kAlignCorners) != 0}, {}});
  }

  Held transposed(const Held& source) const {
    const Dims permutation = Dims::of(layer_.lists[0]);
    require(is_dim_order(permutation, source.order.size()),
            "{} is no order of its input's dimensions", to_string(permutation));
    Held result = source;
    for (size_t dim = 0; dim < permutation.size(); ++dim)
      result.order[dim] = source.order[permutation[dim]];
    return result;
  }

  Held reshape() {
    Dims sizes = Dims::of(layer_.lists[0]);
    std::replace(sizes.begin(), sizes.end(), 0, -1);
    if (sizes.empty()) sizes = output().sizes;
    return {graph_.call("view_copy", {plain(0), integers(sizes)}), identity_order(sizes.size())};
  }

  Held slice() {
    Held held = graph_.real(input(0));
    const std::vector<uint32_t>& starts = layer_.lists[0];
    const std::vector<uint32_t>& lengths = layer_.lists[1];
    require(starts.size() == held.order.size() && lengths.size() == starts.size(),
            "it needs a start and a length for each dimension");
    for (size_t dim = 0; dim < starts.size(); ++dim) {
      const bool is_whole =
          starts[dim] == 0 && (lengths[dim] == 0 || lengths[dim] == spec(0).sizes[dim]);
      if (is_whole) continue;
      const int64_t start = starts[dim];
      held.tensor = graph_.call("slice_copy.Tensor",
                                {held.tensor, {held.order[dim]}, {start}, {start + lengths[dim]}});
    }
    return held;
  }

  Held pad() {
    const Held held = graph_.real(input(0));
    const size_t rank = held.order.size();
    require(layer_.lists[0].size() == rank && layer_.lists[1].size() == rank,
            "it needs a padding for each dimension");
    std::vector<int64_t> sides(2 * rank);  // From the last dimension to the first.
    for (size_t dim = 0; dim < rank; ++dim) {
      const size_t at = 2 * (rank - 1 - held.order[dim]);
      require(dim < output().sizes.size() &&
                  int64_t{layer_.lists[0][dim]} + layer_.lists[1][dim] <= output().sizes[dim],
              "damaged: it pads to more than its result, {}", type_string(output()));
      sides[at] = layer_.lists[0][dim];
      sides[at + 1] = layer_.lists[1][dim];
    }
    return {graph_.call("constant_pad_nd", {held.tensor, integers(sides), {double{layer_.real}}}),
            held.order};
  }

  const Blob& blob_;
  const Layer& layer_;
  const NamedData& named_data_;
  GraphBuilder& graph_;
};

// Ends the layer in an instruction that gives the blob's own value, even if that is only a copy.
void spell_out(size_t value, GraphBuilder& graph) {
  const Held held = graph.stored(value);
  const Dims plain = identity_order(held.order.size());
  graph.set_stored(value, {graph.call("permute_copy", {held.tensor, integers(held.order)}), plain});
}

}  // namespace

Model import_blob(const Blob& blob, const NamedData& named_data, std::span<const Dims> input_sizes,
                  bool keeps_layers) {
  GraphBuilder graph(blob, named_data);
  auto sizes = input_sizes.begin();
  for (const std::optional<size_t> input : blob.inputs) {
    if (input) graph.add_input(*input, *sizes++);
  }
  for (size_t index = 0; index < blob.layers.size(); ++index) {
    const Layer& layer = blob.layers[index];
    at_place(format("XNNPACK's node {} ({})", index, facts_of(layer.kind).name), [&] {
      graph.begin_layer(index);
      LayerImporter(blob, layer, named_data, graph).run();
      if (keeps_layers) spell_out(layer.output, graph);
    });
  }
  for (const size_t output : blob.outputs) graph.add_output(output);
  return std::move(graph).finish();
}

std::optional<size_t> layer_of(const Node& node) {
  if (node.origin.modules.empty()) return std::nullopt;
  return parse_integer(node.origin.modules.front().key);
}

}  // namespace etlens::xnnpack
