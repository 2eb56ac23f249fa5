// Convolution in one to three dimensions, its transpose, and the gradients of both.
#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/views.h>

namespace etlens::layers {
namespace {

// A position in the kernel, and the position in the input that it weighs.
struct Tap {
  int64_t kernel;
  int64_t input;
};

// The checked arguments of a call.
struct Convolution {
  // The input is the argument `first`, which those of aten::convolution follow.
  explicit Convolution(const Call& call, size_t first = 0);

  // Where the kernel's `k`th element reads for the `output`th result, or -1 if that is no input.
  int64_t source(const Axis& axis, int64_t output, int64_t k) const {
    if (!is_transposed) {
      const int64_t at = output * axis.stride - axis.padding + k * axis.dilation;
      return at >= 0 && at < axis.input ? at : -1;
    }
    const int64_t at = output + axis.padding - k * axis.dilation;
    return at >= 0 && at % axis.stride == 0 && at / axis.stride < axis.input ? at / axis.stride
                                                                             : -1;
  }

  std::span<Tap> find_taps(int64_t z, int64_t y, int64_t x, std::span<Tap> room) const;

  const Tensor& input;
  const Tensor& weight;
  bool is_transposed;
  int64_t groups;
  int64_t group_inputs = 0;  // Channels in each group.
  int64_t group_outputs = 0;
  Axes axes;
  Dims result_sizes;
};

Convolution::Convolution(const Call& call, size_t first)
    : input(call.tensor(first)),
      weight(call.tensor(first + 1)),
      is_transposed(call.flag(first + 6)),
      groups(bounded(call.integer(first + 8), 1, "number of groups")) {
  require(input.rank() >= 3 && input.rank() <= 5,
          "its input should have 3 to 5 dimensions, but has {}", input.rank());
  require_rank(weight, input.rank(), "weight");
  group_inputs = is_transposed ? weight.sizes[0] / groups : weight.sizes[1];
  group_outputs = is_transposed ? weight.sizes[1] : weight.sizes[0] / groups;
  if (weight.sizes[0] % groups != 0 ||
      input.sizes[1] != bounded(group_inputs, 0, "number of input channels") * groups) {
    fail("it cannot apply the weight {} to {} in {}", type_string(weight), type_string(input),
         counted(groups, "group"));
  }

  const size_t count = input.rank() - 2;
  const Dims stride = per_axis(call, first + 3, count, 1, "stride");
  const Dims padding = per_axis(call, first + 4, count, 0, "padding");
  const Dims dilation = per_axis(call, first + 5, count, 1, "dilation");
  const Dims extra = is_transposed ? per_axis(call, first + 7, count, 0, "output padding") : Dims();
  for (size_t i = 0; i < count; ++i) {
    Axis& axis = axes[axes.size() - count + i];
    axis = {.input = bounded(input.sizes[2 + i], 0, "input's size"),
            .kernel = bounded(weight.sizes[2 + i], 1, "kernel size"),
            .stride = stride[i],
            .padding = padding[i],
            .dilation = dilation[i]};
    axis.output = is_transposed
                      ? (axis.input - 1) * axis.stride - 2 * axis.padding + axis.extent() + extra[i]
                      : axis.window_count(/*ceil_mode=*/false);
    bounded(axis.output, 0, "result's size");
  }
  result_sizes = with_outputs(input.sizes, axes, count);
  result_sizes[1] = bounded(group_outputs, 0, "number of output channels") * groups;
}

std::span<Tap> Convolution::find_taps(int64_t z, int64_t y, int64_t x, std::span<Tap> room) const {
  if (room.empty()) return room;
  const auto& [depth, height, width] = axes;
  size_t count = 0;
  for (int64_t kz = 0; kz < depth.kernel; ++kz) {
    const int64_t iz = source(depth, z, kz);
    for (int64_t ky = 0; iz >= 0 && ky < height.kernel; ++ky) {
      const int64_t iy = source(height, y, ky);
      for (int64_t kx = 0; iy >= 0 && kx < width.kernel; ++kx) {
        const int64_t ix = source(width, x, kx);
        if (ix < 0) continue;
        room[count++] = {(kz * height.kernel + ky) * width.kernel + kx,
                         (iz * height.input + iy) * width.input + ix};
      }
    }
  }
  return room.first(count);
}

// The view in which `dim` comes last.
Tensor moved_last(const Tensor& tensor, size_t dim) {
  Dims order = identity_order(tensor.rank());
  std::rotate(order.begin() + dim, order.begin() + dim + 1, order.end());
  return permuted(tensor, order);
}

// The weight as [output channel, kernel position, input channel of the group].
template <class T>
std::span<T> dense_filters(const Call& call, const Convolution& conv) {
  if (!conv.is_transposed) return dense<T>(call, moved_last(conv.weight, 1));
  const std::span<T> filters = call.workspace().scratch<T>(conv.weight.numel());
  const size_t group_size = filters.size() / conv.groups;
  for (int64_t group = 0; group < conv.groups; ++group) {
    const Tensor part = narrowed(conv.weight, 0, group * conv.group_inputs, conv.group_inputs);
    read_dense(moved_last(part, 0), 0, filters.subspan(group * group_size, group_size));
  }
  return filters;
}

void convolution_shape(const Call& call) {
  const Dims sizes = Convolution(call).result_sizes;
  require_count(call.optional_tensor(2), sizes[1], "bias");
  call.shape_result(0, call.tensor(0).dtype, sizes);
}

// With channels last, each tap adds one dot product to each output channel.
template <class T>
void convolution_kernel(const Call& call) {
  if (call.result().numel() == 0) return;
  const Convolution conv(call);
  const Tensor result = moved_last(call.result(), 1);
  const int64_t channels = conv.input.sizes[1];
  const int64_t image_size = count_from(conv.input.sizes, 1);
  const int64_t kernel_size = channels > 0 ? count_from(conv.weight.sizes, 2) : 0;
  const std::span<T> images = dense<T>(call, moved_last(conv.input, 1));
  const std::span<T> filters = dense_filters<T>(call, conv);
  const std::span<T> bias = dense_or<T>(call, call.optional_tensor(2), result.sizes.back(), 0);
  const std::span<T> sums = call.workspace().scratch<T>(bias.size());
  const std::span<Tap> room = call.workspace().scratch<Tap>(kernel_size);

  int64_t written = 0;
  for (int64_t batch = 0; batch < result.sizes[0]; ++batch) {
    for_each_output(conv.axes, [&](int64_t z, int64_t y, int64_t x) {
      const std::span<Tap> taps = conv.find_taps(z, y, x, room);
      for (int64_t group = 0, channel = 0; group < conv.groups; ++group) {
        const T* image = images.data() + batch * image_size + group * conv.group_inputs;
        for (int64_t i = 0; i < conv.group_outputs; ++i, ++channel) {
          const T* filter = filters.data() + channel * kernel_size * conv.group_inputs;
          T sum = bias[channel];
          for (const Tap& tap : taps) {
            sum = dot(image + tap.input * channels, filter + tap.kernel * conv.group_inputs,
                      conv.group_inputs, sum);
          }
          sums[channel] = sum;
        }
      }
      write_dense(result, written, sums);
      written += std::ssize(sums);
    });
  }
}

// The gradients of the input, the weight and the bias. One that is not wanted is empty.
void convolution_backward_shape(const Call& call) {
  const Convolution conv(call, 1);
  require_sizes(&call.tensor(0), conv.result_sizes, "gradient");
  const std::span<const double> is_wanted = call.reals(10);
  require(is_wanted.size() == 3, "its mask should have 3 items, but has {}", is_wanted.size());
  const std::array<Dims, 3> sizes = {conv.input.sizes, conv.weight.sizes, {conv.result_sizes[1]}};
  for (size_t i = 0; i < sizes.size(); ++i) {
    call.shape_result(i, conv.input.dtype, is_wanted[i] != 0 ? sizes[i] : Dims{0});
  }
}

// Each term of the forward pass gives each of its factors the other one, times the gradient.
void convolution_backward_kernel(const Call& call) {
  const Convolution conv(call, 1);
  const int64_t inputs = conv.input.sizes[1];
  const int64_t outputs = conv.result_sizes[1];
  const int64_t pixels = count_from(conv.input.sizes, 2);
  const int64_t kernel_size = inputs > 0 ? count_from(conv.weight.sizes, 2) : 0;
  const std::span<double> gradients = dense<double>(call, moved_last(call.tensor(0), 1));
  const std::span<double> images = dense<double>(call, conv.input);
  const std::span<double> filters = dense<double>(call, conv.weight);
  const std::array sums = {
      dense_or<double>(call, nullptr, conv.input.numel(), 0),
      dense_or<double>(call, nullptr, conv.weight.numel(), 0),
      dense_or<double>(call, nullptr, gradients.empty() ? call.result(2).numel() : outputs, 0)};
  const std::span<Tap> room = call.workspace().scratch<Tap>(gradients.empty() ? 0 : kernel_size);

  const auto add_terms = [&](int64_t batch, int64_t output, std::span<Tap> taps, double gradient) {
    sums[2][output] += gradient;
    for (int64_t i = 0; i < conv.group_inputs; ++i) {
      const int64_t input = output / conv.group_outputs * conv.group_inputs + i;
      const int64_t filter = conv.is_transposed
                                 ? input * conv.group_outputs + output % conv.group_outputs
                                 : output * conv.group_inputs + i;
      for (const Tap& tap : taps) {
        const int64_t in_image = (batch * inputs + input) * pixels + tap.input;
        const int64_t in_filter = filter * kernel_size + tap.kernel;
        sums[0][in_image] += gradient * filters[in_filter];
        sums[1][in_filter] += gradient * images[in_image];
      }
    }
  };
  auto gradient = gradients.begin();
  for (int64_t batch = 0; gradient != gradients.end(); ++batch) {
    for_each_output(conv.axes, [&](int64_t z, int64_t y, int64_t x) {
      const std::span<Tap> taps = conv.find_taps(z, y, x, room);
      for (int64_t output = 0; output < outputs; ++output)
        add_terms(batch, output, taps, *gradient++);
    });
  }
  for (size_t i = 0; i < sums.size(); ++i) {
    if (call.result(i).numel() > 0) write_dense(call.result(i), 0, sums[i]);
  }
}

}  // namespace

void add_convolution(OperatorTable& table) {
  table.group(traits::kConvolution)
      .add({"aten::convolution.out", "default",
            "Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, "
            "int[] dilation, bool transposed, int[] output_padding, int groups -> Tensor",
            convolution_shape, by_dtype<convolution_kernel<double>, convolution_kernel<int64_t>>});
  table.group(traits::kOther)
      .add({"aten::convolution_backward.out", "default",
            "Tensor grad_output, Tensor input, Tensor weight, int[]? bias_sizes, int[] stride, "
            "int[] padding, int[] dilation, bool transposed, int[] output_padding, int groups, "
            "bool[] output_mask -> Tensor, Tensor, Tensor",
            convolution_backward_shape, convolution_backward_kernel});
}

}  // namespace etlens::layers
