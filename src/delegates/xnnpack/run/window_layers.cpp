#include <cmath>

#include <etlens/core/error.h>
#include <etlens/delegates/xnnpack/run/constants.h>
#include <etlens/delegates/xnnpack/run/layers.h>

namespace etlens::xnnpack {
namespace {

struct WindowAxis {
  int64_t before, after;  // Padding.
  int64_t size, stride, dilation;

  // Whether it has `small` places along `large` elements, give or take one.
  bool connects(int64_t large, int64_t small) const {
    if (stride == 0) return false;
    const double padded = static_cast<double>(large) + before + after;
    const double reach = (size - 1.0) * dilation + 1;
    return std::abs(std::floor((padded - reach) / stride) + 1 - static_cast<double>(small)) <= 1;
  }
};

struct Window {
  explicit Window(const std::vector<uint32_t>& n)
      : rows{n[kPadTop], n[kPadBottom], n[kWindowSize], n[kStride], std::max(n[kDilation], 1U)},
        columns{n[kPadLeft], n[kPadRight], n[kWindowSize + 1], n[kStride + 1],
                std::max(n[kDilation + 1], 1U)} {}

  Argument size() const { return integer_list({rows.size, columns.size}); }
  Argument stride() const { return integer_list({rows.stride, columns.stride}); }
  Argument dilation() const { return integer_list({rows.dilation, columns.dilation}); }
  Argument padding() const { return integer_list({rows.before, columns.before}); }  // If even.

  Argument each_padding() const {
    return integer_list({rows.before, columns.before, rows.after, columns.after});
  }

  // As constant_pad_nd takes them.
  Argument sides(int64_t sign = 1) const {
    return integer_list(
        {sign * columns.before, sign * columns.after, sign * rows.before, sign * rows.after});
  }

  bool is_even() const { return rows.before == rows.after && columns.before == columns.after; }

  // PyTorch's pooling pads evenly, and by at most half a window.
  bool suits_pooling() const {
    return is_even() && 2 * rows.before <= rows.size && 2 * columns.before <= columns.size;
  }

  WindowAxis rows, columns;
};

Argument output_padding(const Layer& layer) {
  return integer_list({layer.numbers[kOutputPadding], layer.numbers[kOutputPadding + 1]});
}

// Else damage could ask for hours of work.
Window checked_window(const LayerSite& at) {
  const bool is_transposed = at.layer.kind == Kind::TransposedConvolution;
  const Dims& small = (is_transposed ? at.spec(0) : at.output()).sizes;
  const Dims& large = (is_transposed ? at.output() : at.spec(0)).sizes;
  require(small.size() == 4 && large.size() == 4, "it needs images of four dimensions");
  const Window window(at.layer.numbers);
  require(window.rows.connects(large[1], small[1]) && window.columns.connects(large[2], small[2]),
          "damaged: its window does not lead from {} to {}", type_string(at.spec(0)),
          type_string(at.output()));
  return window;
}

}  // namespace

Argument convolution(const LayerSite& at) {
  const Window window = checked_window(at);
  const bool is_transposed = at.layer.kind == Kind::TransposedConvolution;
  Argument source = at.image();
  if (!window.is_even() && !is_transposed) {
    source = at.graph.call("constant_pad_nd", {source, window.sides()});
  }
  Argument result =
      at.graph.call("convolution", {source,
                                    at.filter(),
                                    at.bias(),
                                    window.stride(),
                                    window.is_even() ? window.padding() : integer_list({0, 0}),
                                    window.dilation(),
                                    {is_transposed},
                                    output_padding(at.layer),
                                    {group_count(at.blob, at.layer)}});
  if (window.is_even() || !is_transposed) return result;
  return at.graph.call("constant_pad_nd", {result, window.sides(-1)});
}

Argument max_pooling(const LayerSite& at) {
  const Window window = checked_window(at);
  const bool pads_itself = window.suits_pooling();
  const Argument source =
      pads_itself ? at.image()
                  : at.graph.call("constant_pad_nd", {at.image(), window.sides(), {-HUGE_VAL}});
  return at.graph.call("max_pool2d",
                       {source, window.size(), window.stride(),
                        pads_itself ? window.padding() : integer_list({0, 0}), window.dilation()});
}

Argument integer_max_pooling(const LayerSite& at) {
  const Window window = checked_window(at);
  return at.graph.call(
      "etlens.integer_max_pool.default",
      {at.stored(0), window.size(), window.stride(), window.each_padding(), window.dilation()});
}

// A transposed convolution is a plain one, over its input spread out by the stride.
Argument quantized_convolution(const LayerSite& at, std::string_view op,
                               std::vector<Argument> operands,
                               const std::vector<Argument>& settings) {
  Window window = checked_window(at);
  Argument spread = integer_list({1, 1});
  std::vector<int64_t> crops(6);  // As constant_pad_nd takes them.
  if (at.layer.kind == Kind::TransposedConvolution) {
    spread = window.stride();
    const auto invert = [](WindowAxis& axis, int64_t extra, std::span<int64_t> crop) {
      require(std::max(axis.size, axis.dilation) <= INT32_MAX, "damaged: its window is too large");
      const int64_t margin = (axis.size - 1) * axis.dilation;
      crop[0] = std::min<int64_t>(margin - axis.before, 0);
      crop[1] = std::min<int64_t>(margin - axis.after + extra, 0);
      axis = {margin - axis.before - crop[0], margin - axis.after + extra - crop[1], axis.size, 1,
              axis.dilation};
    };
    invert(window.rows, at.layer.numbers[kOutputPadding], std::span(crops).subspan(4));
    invert(window.columns, at.layer.numbers[kOutputPadding + 1], std::span(crops).subspan(2));
  }
  operands.insert(operands.end(), {window.stride(),
                                   window.each_padding(),
                                   window.dilation(),
                                   {group_count(at.blob, at.layer)},
                                   spread});
  operands.insert(operands.end(), settings.begin(), settings.end());
  Argument result = at.graph.call(op, std::move(operands));
  if (std::ranges::min(crops) == 0) return result;
  return at.graph.call("constant_pad_nd", {result, integer_list(crops)});
}

// Padding does not count towards the divisor.
Argument average_pooling(const LayerSite& at) {
  const Window window = checked_window(at);
  const Argument source = at.image();
  if (window.suits_pooling()) {
    return at.graph.call(
        "avg_pool2d", {source, window.size(), window.stride(), window.padding(), {false}, {false}});
  }
  const auto average = [&](const Argument& x) {
    return at.graph.call("avg_pool2d", {at.graph.call("constant_pad_nd", {x, window.sides()}),
                                        window.size(), window.stride()});
  };
  return at.graph.call("div.Tensor",
                       {average(source), average(at.graph.call("ones_like", {source}))});
}

}  // namespace etlens::xnnpack
