#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

// Replaces `dim` with two: the place within a sliding window, and the window.
Term sliding_windows(const Site& at, const Term& x, int64_t dim, const Term& kernel,
                     const Term& stride, const Term& dilation) {
  const Term count = floor_divide(x.size(dim) - (dilation * (kernel - 1) + 1), stride) + 1;
  return pick(x, dim, (at.arange(kernel) * dilation).unsqueeze(1) + at.arange(count) * stride);
}

// Puts `stride - 1` zeros between the slices of a volume.
Term spread_in_depth(const Term& volume, const Term& stride) {
  const Term depth = volume.size(2);
  const Term spaced = pad_dimension(volume.unsqueeze(3), 3, 0, stride - 1);
  return reshape_from(spaced, 2, joined({depth * stride}, sizes_from(volume, 3)))
      .slice(2, 0, (depth - 1) * stride + 1);
}

struct Convolution {
  Term input, weight, bias;
  List stride, padding, dilation;
  bool transposed = false;
  List output_padding;
  Term groups;

  // From arguments in the order of aten.convolution.
  static Convolution of(const List& given) {
    const auto setting = [&](size_t i) { return per_dimension(given[i], given[1].rank() - 2); };
    return {given[0],   given[1],        given[2],   setting(3), setting(4),
            setting(5), given[6].flag(), setting(7), given[8]};
  }

  Term lower(const Site& at) const {
    if (input.rank() < weight.rank()) {
      Convolution batched = *this;
      batched.input = input.unsqueeze(0);
      return reshape_before(batched.lower(at), 1, {});
    }
    if (stride.size() == 3 && !at.keeps("aten::convolution.out")) return lower_volume(at);
    return at.emit("convolution", {input, weight, bias, stride, padding, dilation, transposed,
                                   output_padding, groups});
  }

  // A convolution of planes, with the kernel's depth among the input channels and the result's
  // depth in the batch.
  Term lower_volume(const Site& at) const {
    const Term depth = weight.size(2);
    const List kernel_plane = sizes_from(weight, 3);
    Convolution planar = *this;
    Term windows;
    if (transposed) {
      const Term margin = dilation[0] * (depth - 1) - padding[0];
      const Term spread = spread_in_depth(input, stride[0]);
      const Term padded = pad_dimension(spread, 2, margin, margin + output_padding[0]);
      windows = sliding_windows(at, padded, 2, depth, 1, dilation[0]);
      const Term flipped = weight.op("flip", {Term(List{2})}).transpose(1, 2);
      planar.weight = reshape_before(flipped, 2, {weight.size(0) * depth});
    } else {
      const Term padded = pad_dimension(input, 2, padding[0], padding[0]);
      windows = sliding_windows(at, padded, 2, depth, stride[0], dilation[0]);
      planar.weight = reshape_from(weight, 1, joined({weight.size(1) * depth}, kernel_plane));
    }
    const List batch = {input.size(0), windows.size(3)};
    planar.input = reshape_before(windows.permute({0, 3, 1, 2, 4, 5}), 4,
                                  {product_of(batch), input.size(1) * depth});
    for (List* setting :
         {&planar.stride, &planar.padding, &planar.dilation, &planar.output_padding}) {
      setting->erase(setting->begin());
    }
    return unflatten(planar.lower(at), 0, batch).transpose(1, 2);
  }
};

Term convolve(const Site& at) {
  return Convolution::of({at[0], at[1], at[2], at[3], at[4], at[5], false, 0, at[6]}).lower(at);
}

Term convolve_transposed(const Site& at) {
  return Convolution::of({at[0], at[1], at[2], at[3], at[4], at[7], true, at[5], at[6]}).lower(at);
}

Term convolve_with_named_padding(const Site& at) {
  Convolution layer = Convolution::of({at[0], at[1], at[2], at[3], 0, at[5], false, 0, at[6]});
  if (at[4].is_none() || at[4].text() == "valid") return layer.lower(at);

  // An odd total puts the extra zero at the end.
  List extra;
  for (int64_t i = std::ssize(layer.padding) - 1; i >= 0; --i) {
    const int64_t total = (layer.dilation[i] * (layer.weight.size(2 + i) - 1)).integer();
    layer.padding[i] = total / 2;
    extra = joined(extra, {0, total % 2});
  }
  layer.input = layer.input.op("constant_pad_nd", {Term(extra), 0});
  return layer.lower(at);
}

// The sliding blocks of an image, as im2col and col2im describe them.
struct Blocks {
  List kernel, dilation, padding, stride;

  // From the last four arguments.
  explicit Blocks(const Site& at) {
    size_t index = at.arguments().size() - 4;
    for (List* setting : {&kernel, &dilation, &padding, &stride}) {
      *setting = per_dimension(at[index++], 2);
    }
  }

  Term padded(const Term& image, int sign) const {
    const Term rows = padding[0] * sign;
    const Term columns = padding[1] * sign;
    return image.op("constant_pad_nd", {Term(List{columns, columns, rows, rows}), 0});
  }

  // [..., H, W] as [..., kernel rows, kernel columns, block rows, block columns].
  Term cut(const Site& at, const Term& image) const {
    const Term rows = sliding_windows(at, image, -2, kernel[0], stride[0], dilation[0]);
    return sliding_windows(at, rows, -1, kernel[1], stride[1], dilation[1]).transpose(-3, -2);
  }
};

Term image_to_columns(const Site& at) {
  const Blocks blocks(at);
  const Term cut = blocks.cut(at, blocks.padded(at[0], 1));
  return reshape_from(
      cut, -5, {at[0].size(-3) * product_of(blocks.kernel), product_of(sizes_from(cut, -2))});
}

Term columns_to_image(const Site& at) {
  const Blocks blocks(at);
  List plane = per_dimension(at[1], 2);
  for (size_t i = 0; i < 2; ++i) plane[i] = plane[i] + blocks.padding[i] * 2;
  const Term places = blocks.cut(at, at.arange(product_of(plane)).reshape(plane));
  const Term channels = floor_divide(at[0].size(-2), product_of(blocks.kernel));
  const Term values = reshape_from(at[0], -2, {channels, places.numel()});
  const Term zeros =
      at.full(joined(sizes_before(values, -1), {product_of(plane)}), 0, values.dtype());
  const Term index = flattened(places).expand(values.sizes());
  const Term sums = zeros.op("scatter_add", {values.rank() - 1, index, values});
  return blocks.padded(unflatten(sums, -1, plane), -1);
}

}  // namespace

void add_convolution_rules(Rules& rules) {
  rules.add({
      {"convolution _convolution",
       "input, weight, bias, stride, padding, dilation, transposed, output_padding, groups",
       [](const Site& at) { return Convolution::of(at.arguments()).lower(at); }},
      {"conv1d conv2d conv3d",
       "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1", convolve},
      {"conv1d.padding conv2d.padding conv3d.padding",
       "input, weight, bias=None, stride=1, padding=None, dilation=1, groups=1",
       convolve_with_named_padding},
      {"conv_transpose1d conv_transpose2d.input conv_transpose3d.input",
       "input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1",
       convolve_transposed},
      {"im2col", "self, kernel_size, dilation, padding, stride", image_to_columns},
      {"col2im", "self, output_size, kernel_size, dilation, padding, stride", columns_to_image},
  });
}

}  // namespace etlens::compiler::decompositions
