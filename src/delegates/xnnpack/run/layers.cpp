#include <algorithm>

#include <etlens/core/error.h>
#include <etlens/delegates/xnnpack/run/constants.h>
#include <etlens/delegates/xnnpack/run/layers.h>
#include <etlens/ops/operator_table.h>

namespace etlens::xnnpack {
namespace {

Held plain_result(const LayerSite& at, Argument tensor) {
  return {std::move(tensor), identity_order(at.output().sizes.size())};
}

std::pair<std::vector<Argument>, Dims> operands_alike(const LayerSite& at) {
  const Dims order = at.common_order();
  std::vector<Argument> operands;
  for (size_t i = 0; i < at.layer.inputs.size(); ++i)
    operands.push_back(at.graph.real(at.input(i), order));
  return {std::move(operands), order};
}

Held elementwise(const LayerSite& at, std::string_view op, const Argument& setting = {}) {
  auto [operands, order] = operands_alike(at);
  if (setting.get_if<None>() == nullptr) operands.push_back(setting);
  return {at.graph.call(op, std::move(operands)), order};
}

// The mean over the third-last and second-last dimensions, at any rank.
Held global_average(const LayerSite& at) {
  const Held x = at.graph.real(at.input(0));
  const size_t rank = x.order.size();
  require(rank >= 3, "it needs three dimensions or more");
  const auto [first, second] = std::minmax({x.order[rank - 3], x.order[rank - 2]});
  const bool keeps = (at.layer.flags & kKeepsDimensions) != 0;
  Held mean{at.graph.call("mean.dim", {x.tensor, integer_list({first, second}), {keeps}})};
  for (const int64_t dim : x.order) {
    if (keeps) {
      mean.order.push_back(dim);
    } else if (dim != first && dim != second) {
      mean.order.push_back(dim - (dim > first ? 1 : 0) - (dim > second ? 1 : 0));
    }
  }
  return mean;
}

Argument resize(const LayerSite& at) {
  return at.graph.call(
      "upsample_bilinear2d.vec",
      {at.image(), resized_plane(at), {(at.layer.flags & kAlignCorners) != 0}, {}});
}

Held transposition(const LayerSite& at, const Held& source) {
  const Dims permutation = Dims::of(at.layer.lists[0]);
  require(is_dim_order(permutation, source.order.size()),
          "{} is no order of its input's dimensions", to_string(permutation));
  Held result = source;
  for (size_t dim = 0; dim < permutation.size(); ++dim)
    result.order[dim] = source.order[permutation[dim]];
  return result;
}

Held reshape(const LayerSite& at, const Held& source) {
  Dims sizes = Dims::of(at.layer.lists[0]);
  std::replace(sizes.begin(), sizes.end(), 0, -1);
  if (sizes.empty()) sizes = at.output().sizes;
  const Argument plain = at.graph.reordered(source, at.plain_order(0));
  return {at.graph.call("view_copy", {plain, integer_list(sizes)}), identity_order(sizes.size())};
}

// As in Python, a slice that passes the end stops there.
Held slice(const LayerSite& at, Held held) {
  const std::vector<uint32_t>& starts = at.layer.lists[0];
  const std::vector<uint32_t>& lengths = at.layer.lists[1];
  require(starts.size() == held.order.size() && lengths.size() == starts.size(),
          "it needs a start and a length for each dimension");
  for (size_t dim = 0; dim < starts.size(); ++dim) {
    const int64_t start = starts[dim];
    const int64_t end = start + lengths[dim];
    if (end == 0) continue;  // The whole dimension.
    held.tensor =
        at.graph.call("slice_copy.Tensor", {held.tensor, {held.order[dim]}, {start}, {end}});
  }
  return held;
}

}  // namespace

Held padded(const LayerSite& at, const Held& held, const Argument& filler) {
  const size_t rank = held.order.size();
  require(at.layer.lists[0].size() == rank && at.layer.lists[1].size() == rank,
          "it needs a padding for each dimension");
  std::vector<int64_t> sides(2 * rank);  // From the last dimension to the first.
  for (size_t dim = 0; dim < rank; ++dim) {
    const size_t pair = 2 * (rank - 1 - held.order[dim]);
    require(dim < at.output().sizes.size() &&
                int64_t{at.layer.lists[0][dim]} + at.layer.lists[1][dim] <= at.output().sizes[dim],
            "damaged: it pads to more than its result, {}", type_string(at.output()));
    sides[pair] = at.layer.lists[0][dim];
    sides[pair + 1] = at.layer.lists[1][dim];
  }
  return {at.graph.call("constant_pad_nd", {held.tensor, integer_list(sides), filler}), held.order};
}

Held concatenated(const LayerSite& at, std::vector<Argument> operands, const Dims& order) {
  require(at.layer.numbers[0] < order.size(), "it has no dimension {}", at.layer.numbers[0]);
  return {at.graph.call("cat", {{std::move(operands)}, {order[at.layer.numbers[0]]}}), order};
}

Dims right_matrix_order(const LayerSite& at) {
  Dims order = at.plain_order(1);
  if (has_transposed_weights(at.layer) && order.size() >= 2)
    std::swap(order.back(), order[order.size() - 2]);
  return order;
}

Argument resized_plane(const LayerSite& at) {
  const Dims& sizes = at.output().sizes;
  require(sizes.size() == 4 && at.layer.numbers[0] <= sizes[1] && at.layer.numbers[1] <= sizes[2],
          "damaged: it resizes to more than its result, {}", type_string(at.output()));
  return integer_list(at.layer.numbers);
}

Held float_result(const LayerSite& at) {
  if (concatenated_count(at.layer.kind) > 0) {
    auto [operands, order] = operands_alike(at);
    return concatenated(at, std::move(operands), order);
  }
  if (only_moves_elements(at.layer.kind)) return moved_elements(at, at.graph.real(at.input(0)));
  switch (at.layer.kind) {
    case Kind::Clamp:
    case Kind::Convert:
      return at.graph.real(at.input(0));
    case Kind::ApproximateGelu:
      return elementwise(at, "gelu", {std::string("tanh")});
    case Kind::Elu:
      return elementwise(at, "elu", {double{at.layer.real}});
    case Kind::LeakyRelu:
      return elementwise(at, "leaky_relu", {double{at.layer.real}});
    case Kind::Square:
      return elementwise(at, "pow.Tensor_Scalar", {int64_t{2}});
    case Kind::Prelu:
      return elementwise(at, "_prelu_kernel");
    case Kind::Softmax:
      return plain_result(at, at.graph.call("_softmax", {at.plain(0), {int64_t{-1}}, {false}}));
    case Kind::FullyConnected:
      return plain_result(at, at.graph.call("linear", {at.plain(0), at.filter(), at.bias()}));
    case Kind::BatchMatrixMultiply:
      return plain_result(
          at, at.graph.call("matmul", {at.plain(0), at.operand(1, right_matrix_order(at))}));
    case Kind::Convolution:
    case Kind::DepthwiseConvolution:
    case Kind::TransposedConvolution:
      return {convolution(at), kChannelsFirst};
    case Kind::MaxPooling:
      return {max_pooling(at), kChannelsFirst};
    case Kind::AveragePooling:
      return {average_pooling(at), kChannelsFirst};
    case Kind::GlobalAveragePooling:
      return global_average(at);
    case Kind::ResizeBilinear:
      return {resize(at), kChannelsFirst};
    case Kind::Pad:
      return padded(at, at.graph.real(at.input(0)), {double{at.layer.real}});
    default:
      if (const std::string_view op = facts_of(at.layer.kind).ops; traits_of(op).is_elementwise()) {
        const Operator* entry = OperatorTable::built_in().resolve(format("{}.out", op));
        return elementwise(at, entry != nullptr ? entry->graph_name() : std::string(op));
      }
      throw Error("etlens cannot run this kind, which ExecuTorch's exporter does not emit",
                  "Run it on ExecuTorch's own runtime with --on");
  }
}

bool only_moves_elements(Kind kind) {
  return kind == Kind::Copy || kind == Kind::Transpose || kind == Kind::Reshape ||
         kind == Kind::Slice;
}

Held moved_elements(const LayerSite& at, const Held& source) {
  if (at.layer.kind == Kind::Transpose) return transposition(at, source);
  if (at.layer.kind == Kind::Reshape) return reshape(at, source);
  return at.layer.kind == Kind::Slice ? slice(at, source) : source;
}

}  // namespace etlens::xnnpack
