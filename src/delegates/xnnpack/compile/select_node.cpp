#include <cmath>
#include <map>

#include <etlens/delegates/xnnpack/compile/fusion.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>
#include <etlens/ops/views.h>

namespace etlens::xnnpack {
namespace {

using ir::Argument;
using ir::Id;
using ir::Op;
using ir::Type;

// Each check gives what is in the way, or nothing.
class NodeSelector {
  using Obstacle = std::string;

 public:
  NodeSelector(const ir::Function& function, const Op& op, Kind kind)
      : function_(function), op_(op), node_{.layer = {kind}, .result = op.result()} {
    const size_t count = kind == Kind::Concatenate2 || facts_of(kind).layout != "iiof" ? 1 : 2;
    for (size_t i = 0; i < count; ++i) {
      op.arguments[i].for_each_id([&](Id id) { node_.inputs.push_back(id); });
    }
  }

  Selection select() && {
    for (const auto check :
         {&NodeSelector::check_dtypes, &NodeSelector::check_shapes, &NodeSelector::read_settings}) {
      if (Obstacle obstacle = (this->*check)(); !obstacle.empty()) return {{}, std::move(obstacle)};
    }
    fuse_neighbours(function_, op_, node_);
    if (facts_of(layer().kind).has_filter() && !node_.filter) {
      return {{}, "its weight is computed at run time"};
    }
    return {std::move(node_)};
  }

 private:
  static constexpr const char* kNotConstant = "one of its settings is known only at run time";

  Layer& layer() { return node_.layer; }
  const Type& input() const { return function_.type(node_.inputs[0]); }
  const Type& result() const { return function_.type(node_.result); }
  std::optional<double> number(size_t index) const {
    return function_.known_number(op_.arguments[index]);
  }

  Obstacle check_dtypes() {
    if (op_.is(kQuantize) || op_.is(kDequantize)) {
      return is_plain_conversion(function_, op_)
                 ? ""
                 : "XNNPACK converts only between float32 and the whole range of 8 bits";
    }
    const Kind kind = layer().kind;
    const bool moves = kind == Kind::Reshape || kind == Kind::Transpose || kind == Kind::Slice;
    if (moves && per_tensor_of(input()) && per_tensor_of(input()) == per_tensor_of(result())) {
      return "";
    }
    for (const Id id : values()) {
      const DType dtype = function_.type(id).dtype;
      if (!is_node_float(dtype)) return format("XNNPACK does not compute in {}", name_of(dtype));
      if (dtype != result().dtype && kind != Kind::Convert) return "its operands differ in dtype";
    }
    return kind == Kind::Convert && input().dtype == result().dtype ? "it only copies" : "";
  }

  std::vector<Id> values() const {
    std::vector<Id> all = node_.inputs;
    all.push_back(node_.result);
    return all;
  }

  Obstacle check_shapes() {
    for (const Id id : values()) {
      const Type& type = function_.type(id);
      // Where no reshape can do it, changing a value's rank takes one spare dimension.
      const size_t most = type.dynamic_size_count() > 1 ? kMostDims - 1 : kMostDims;
      if (type.rank() > most) return format("it has more than {} dimensions", most);
      if (element_count(type.bounds) == 0 || std::ranges::any_of(type.sizes, [&](const auto& size) {
            return size.range().least < 1 && depends_on_data(size);
          })) {
        return "one of its tensors may be empty";
      }
    }
    const auto is_used = [&](Id id) { return function_.is_used(id); };
    return std::any_of(op_.results.begin() + 1, op_.results.end(), is_used)
               ? "XNNPACK does not give the indices"
               : "";
  }

  bool depends_on_data(const SizeExpression& size) const {
    const auto is_of_input = [&](const SizeExpression::Atom* symbol) {
      return function_.symbols.has_example(*symbol);
    };
    return !std::ranges::all_of(size.symbols(), is_of_input);
  }

  Obstacle read_settings() {
    switch (layer().kind) {
      case Kind::Add:
      case Kind::Subtract:
        return number(2) == 1 ? "" : "it scales an operand";
      case Kind::Multiply:
        if (node_.inputs[0] == node_.inputs[1]) {
          layer().kind = Kind::Square;
          node_.inputs.pop_back();
        }
        return "";
      case Kind::Clamp:
        layer().clamp = clamp_range(function_, op_);
        return layer().clamp ? "" : "its bounds are no fixed range";
      case Kind::Gelu:
        if (*op_.arguments[1].get_if<std::string>() == "tanh") layer().kind = Kind::ApproximateGelu;
        return "";
      case Kind::Elu:
        return number(2) == 1 && number(3) == 1 && number(1) > 0 ? read_real(1) : "it is scaled";
      case Kind::LeakyRelu:
        return read_real(1);
      case Kind::Pad:
        return read_padding();
      case Kind::Softmax:
        return number(1) ? "" : kNotConstant;
      case Kind::GlobalAveragePooling:
        return check_mean();
      case Kind::Reshape:
        return check_reshape();
      case Kind::Slice:
        return slice_range(function_, op_) ? ""
                                           : "it has a step, or where it starts or ends is dynamic";
      case Kind::Concatenate2:
        return read_concatenation();
      case Kind::BatchMatrixMultiply:
        return input().rank() >= 2 && function_.type(node_.inputs[1]).rank() >= 2
                   ? ""
                   : "an operand is a vector";
      case Kind::FullyConnected:
        return check_filter(2);
      case Kind::Convolution:
        return read_convolution();
      case Kind::MaxPooling:
      case Kind::AveragePooling:
        return read_pooling();
      case Kind::ResizeBilinear:
        return read_resize();
      default:
        return "";
    }
  }

  Obstacle read_real(size_t index) {
    if (!number(index)) return kNotConstant;
    layer().real = static_cast<float>(*number(index));
    // In float16 too, XNNPACK wants a slope that is finite and not rounded to zero.
    const float size = std::abs(layer().real);
    const bool fits = layer().kind == Kind::Pad || (size >= 0x1p-14F && size <= 0x1p14F);
    return fits ? "" : "its slope is out of XNNPACK's range";
  }

  Obstacle read_padding() {
    const std::optional<Dims> amounts = op_.arguments[1].integers();
    if (!amounts) return "its amounts are dynamic";
    return std::ranges::min(*amounts) >= 0 ? read_real(2) : "it crops";
  }

  Obstacle check_mean() const {
    const std::optional<Dims> dims = op_.arguments[1].integers();
    if (!dims || dims->empty() || dims->size() > 2) return "it reduces more than two dimensions";
    // The node needs a place for two reduced dimensions, and the others go around them.
    return long_dims(result()).size() + 2 <= kMostDims ? "" : "it has too many dimensions";
  }

  Obstacle check_reshape() const {
    const auto long_sizes = [](const Type& type) {
      ir::Shape sizes = type.sizes;
      std::erase(sizes, SizeExpression(1));
      return sizes;
    };
    return result().dynamic_size_count() <= 1 || long_sizes(input()) == long_sizes(result())
               ? ""
               : "XNNPACK cannot reshape to more than one dynamic size";
  }

  Obstacle read_concatenation() {
    using enum Kind;
    for (const Kind kind : {Concatenate2, Concatenate3, Concatenate4, Concatenate5}) {
      if (concatenated_count(kind) != node_.inputs.size()) continue;
      layer().kind = kind;
      return "";
    }
    return "XNNPACK joins from two to five tensors";
  }

  Obstacle check_filter(size_t rank) const {
    const Type& filter = function_.type(op_.operand(1));
    if (filter.rank() != rank || !filter.is_static() || element_count(filter.bounds) == 0) {
      return "its weight has a shape that XNNPACK does not take";
    }
    const Tensor* bias = function_.constant(op_.arguments[2]);
    const int64_t channels = result().bounds[rank == 2 ? result().rank() - 1 : 1];
    return op_.arguments[2].is_none() || (bias != nullptr && bias->sizes == Dims{channels})
               ? ""
               : "its bias is no constant with a number for each channel";
  }

  // A setting for rows and columns. A line is an image of one row, for which it is `neutral`.
  std::optional<Dims> both_axes(size_t index, int64_t neutral, bool is_line = false) const {
    const std::optional<Dims> items = op_.arguments[index].integers();
    if (!items) return std::nullopt;
    if (items->empty()) return Dims{neutral, neutral};
    return Dims{is_line ? neutral : (*items)[0], items->back()};
  }

  void set_window(const Dims& padding, const Dims& size, const Dims& stride, const Dims& dilation) {
    const Dims numbers = {padding[0], padding[1], padding[0], padding[1],  size[0],
                          size[1],    stride[0],  stride[1],  dilation[0], dilation[1]};
    layer().numbers.assign(numbers.begin(), numbers.end());
  }

  Obstacle read_convolution() {
    if (input().rank() != 3 && input().rank() != 4)
      return "XNNPACK convolves only lines and images";
    if (Obstacle obstacle = check_filter(input().rank()); !obstacle.empty()) return obstacle;
    const bool is_line = input().rank() == 3;
    const auto stride = both_axes(3, 1, is_line);
    const auto padding = both_axes(4, 0, is_line);
    const auto dilation = both_axes(5, 1, is_line);
    const auto extra = number(6) == 0 ? Dims{0, 0} : both_axes(7, 0, is_line);
    if (!stride || !padding || !dilation || !extra || !number(8)) return kNotConstant;
    if ((*extra)[0] >= (*stride)[0] || (*extra)[1] >= (*stride)[1]) {
      return "its output padding is not less than its stride";
    }
    const Dims& filter = function_.type(op_.operand(1)).bounds;
    set_window(*padding, {is_line ? 1 : filter[2], filter.back()}, *stride, *dilation);
    const auto groups = static_cast<int64_t>(*number(8));
    const Dims channels = {input().bounds[1] / groups, result().bounds[1] / groups, groups,
                           (*extra)[0], (*extra)[1]};
    layer().numbers.insert(layer().numbers.end(), channels.begin(), channels.end());
    if (channels[0] == 1 && groups > 1) layer().kind = Kind::DepthwiseConvolution;
    if (number(6) != 0) layer().kind = Kind::TransposedConvolution;
    return "";
  }

  Obstacle read_pooling() {
    const bool is_max = layer().kind == Kind::MaxPooling;
    const auto size = both_axes(1, 1);
    const auto stride = op_.arguments[2].integers() == Dims() ? size : both_axes(2, 1);
    const auto padding = both_axes(3, 0);
    const auto dilation = is_max ? both_axes(4, 1) : Dims{1, 1};
    if (!size || !stride || !padding || !dilation) return kNotConstant;
    if (element_count(*size) == 1 || (*stride)[0] > (*size)[0] || (*stride)[1] > (*size)[1]) {
      return "its window is one element, or skips elements";
    }
    if (!is_max && (!op_.arguments[6].is_none() || (number(5) != 0 && *padding != Dims{0, 0}))) {
      return "XNNPACK divides only by the number of elements inside the image";
    }
    set_window(*padding, *size, *stride, *dilation);
    if (number(is_max ? 5 : 4) == 0) return "";
    // In ceil mode the last window may reach further, which more padding allows.
    for (const size_t axis : {0, 1}) {
      const size_t dim = input().rank() - 2 + axis;
      if (!input().sizes[dim].constant()) return "it rounds a dynamic size up";
      const int64_t reach = (result().bounds[dim] - 1) * (*stride)[axis] +
                            ((*size)[axis] - 1) * (*dilation)[axis] + 1;
      layer().numbers[axis == 0 ? kPadBottom : kPadRight] =
          std::max<int64_t>(reach - input().bounds[dim] - (*padding)[axis], 0);
    }
    return "";
  }

  Obstacle read_resize() {
    constexpr uint32_t kAlignCorners = 8;
    const auto* factors = op_.arguments[3].get_if<Argument::List>();
    const bool aligns = number(2) != 0;
    for (const size_t dim : {2, 3}) {
      const std::optional<int64_t> size = result().sizes[dim].constant();
      if (!size) return "XNNPACK resizes only to a fixed size";
      const bool has_own_ratio = factors != nullptr && !aligns &&
                                 function_.known_number(factors->at(dim - 2)).value_or(0) *
                                         static_cast<double>(input().bounds[dim]) !=
                                     static_cast<double>(*size);
      if (has_own_ratio) return "its scale factor is not the ratio of the two sizes";
      layer().numbers.push_back(*size);
    }
    layer().flags = aligns ? kAlignCorners : 0;
    return "";
  }

  const ir::Function& function_;
  const Op& op_;
  SelectedNode node_;
};

}  // namespace

std::optional<Kind> kind_for(const Op& op) {
  using enum Kind;
  static const std::map<std::string_view, Kind> kKinds = {
      {"aten::_prelu_kernel.out", Prelu},
      {"aten::_softmax.out", Softmax},
      {"aten::_to_copy.out", Convert},
      {"aten::abs.out", Abs},
      {"aten::add.out", Add},
      {"aten::avg_pool2d.out", AveragePooling},
      {"aten::bmm.out", BatchMatrixMultiply},
      {"aten::cat.out", Concatenate2},
      {"aten::ceil.out", Ceiling},
      {"aten::clamp.out", Clamp},
      {"aten::constant_pad_nd.out", Pad},
      {"aten::convolution.out", Convolution},
      {"aten::cos.out", Cos},
      {"aten::div.out", Divide},
      {"aten::elu.out", Elu},
      {"aten::exp.out", Exp},
      {"aten::floor.out", Floor},
      {"aten::gelu.out", Gelu},
      {"aten::hardswish.out", Hardswish},
      {"aten::hardtanh.out", Clamp},
      {"aten::leaky_relu.out", LeakyRelu},
      {"aten::linear.out", FullyConnected},
      {"aten::log.out", Log},
      {"aten::matmul.out", BatchMatrixMultiply},
      {"aten::max_pool2d_with_indices.out", MaxPooling},
      {"aten::maximum.out", Maximum},
      {"aten::mean.out", GlobalAveragePooling},
      {"aten::minimum.out", Minimum},
      {"aten::mm.out", BatchMatrixMultiply},
      {"aten::mul.out", Multiply},
      {"aten::narrow_copy.out", Slice},
      {"aten::neg.out", Negate},
      {"aten::permute_copy.out", Transpose},
      {"aten::relu.out", Clamp},
      {"aten::rsqrt.out", ReciprocalSquareRoot},
      {"aten::select_copy.int_out", Slice},
      {"aten::sigmoid.out", Sigmoid},
      {"aten::sin.out", Sin},
      {"aten::slice_copy.Tensor_out", Slice},
      {"aten::sqrt.out", SquareRoot},
      {"aten::sub.out", Subtract},
      {"aten::tanh.out", Tanh},
      {"aten::upsample_bilinear2d.vec_out", ResizeBilinear},
      {ir::kReshape, Reshape},
      {kDequantize, Convert},
      {kQuantize, Convert},
  };
  const auto found = op.op != nullptr ? kKinds.find(op.op->name) : kKinds.end();
  return found != kKinds.end() ? std::optional(found->second) : std::nullopt;
}

Selection select_node(const ir::Function& function, const Op& op) {
  const std::optional<Kind> kind = kind_for(op);
  if (!kind) return {{}, "XNNPACK has no node for it"};
  return NodeSelector(function, op, *kind).select();
}

std::optional<std::pair<float, float>> clamp_range(const ir::Function& function, const Op& op) {
  if (kind_for(op) != Kind::Clamp) return std::nullopt;
  if (op.arguments.size() == 1) return {{0, INFINITY}};
  const auto bound = [&](size_t index, float absent) {
    const Argument& given = op.arguments[index];
    return given.is_none() ? absent
                           : static_cast<float>(function.known_number(given).value_or(NAN));
  };
  const std::pair range(bound(1, -INFINITY), bound(2, INFINITY));
  return range.first < range.second ? std::optional(range) : std::nullopt;
}

std::optional<SliceRange> slice_range(const ir::Function& function, const Op& op) {
  const Type& source = function.type(op.operand(0));
  const Type& result = function.type(op.result());
  const auto integer = [&](size_t index, int64_t absent) {
    const auto* given = op.arguments[index].get_if<int64_t>();
    if (given != nullptr) return std::optional(*given);
    return op.arguments[index].is_none() ? std::optional(absent) : std::nullopt;
  };
  if (!integer(1, 0) || !integer(2, 0)) return std::nullopt;
  SliceRange range{existing_dim(*integer(1, 0), source.rank()), *integer(2, 0), 1};
  if (range.start < 0) {
    if (!source.sizes[range.dim].constant()) return std::nullopt;
    range.start = std::max<int64_t>(range.start + source.bounds[range.dim], 0);
  }
  if (result.rank() < source.rank()) return range;
  range.length = result.bounds[range.dim];
  const bool has_step = op.arguments.size() > 4 && integer(4, 1) != 1;
  const bool has_known_end = result.sizes[range.dim].constant() || integer(3, 1) > 0;
  return !has_step && has_known_end ? std::optional(range) : std::nullopt;
}

Dims long_dims(const Type& type) {
  Dims dims;
  for (size_t dim = 0; dim < type.rank(); ++dim) {
    if (type.sizes[dim] != 1) dims.push_back(static_cast<int64_t>(dim));
  }
  return dims;
}

}  // namespace etlens::xnnpack
