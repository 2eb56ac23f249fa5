// Operators that repeat, reorder or blank a tensor's elements in a regular pattern.
#include <etlens/ops/data/movement.h>
#include <etlens/ops/families.h>

namespace etlens::movement {
namespace {

// Self, with leading dimensions of size 1 until it has one for each repeat.
Tensor repeated_tile(const Call& call) {
  Tensor tile = call.tensor(0);
  const size_t rank = call.integers(1).size();
  require(rank >= tile.rank(), "it has {} repeats for {} dimensions", rank, tile.rank());
  while (tile.rank() < rank) tile = unsqueezed(tile, 0);
  return tile;
}

void repeat_shape(const Call& call) {
  const Tensor tile = repeated_tile(call);
  Dims sizes = call.integers(1);
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    require(sizes[dim] >= 0, "it cannot repeat dimension {} {} times", dim, sizes[dim]);
    sizes[dim] = element_count({sizes[dim], tile.sizes[dim]});
  }
  call.shape_result(0, tile.dtype, sizes);
}

void repeat_kernel(const Call& call) {
  const Tensor tile = repeated_tile(call);
  copy_by_coordinates(call.result(), tile,
                      [&](size_t dim, int64_t i) { return i % tile.sizes[dim]; });
}

int64_t total_repeats(const Tensor& repeats) {
  int64_t total = 0;
  for_each_integer(repeats, [&](int64_t count, int64_t position) {
    require(count >= 0 && count <= INT64_MAX - total,
            "{} at position {} is not a possible number of repeats", count, position);
    total += count;
  });
  return total;
}

void repeat_interleave_shape(const Call& call) {
  const Tensor& repeats = call.tensor(0);
  require_indices(repeats);
  if (repeats.rank() != 1) fail("its repeats should be a vector, but are {}", type_string(repeats));
  const std::optional<int64_t> stated = call.optional_integer(1);
  require(stated || repeats.has_data(),
          "without output_size or the repeats, its size has no bound");
  call.shape_result(0, repeats.dtype, {stated ? *stated : total_repeats(repeats)});
}

void repeat_interleave_kernel(const Call& call) {
  const Tensor& result = call.result();
  const int64_t total = total_repeats(call.tensor(0));
  require(total == result.sizes[0], "its repeats add up to {}, but its output_size is {}", total,
          result.sizes[0]);
  int64_t start = 0;
  for_each_integer(call.tensor(0), [&](int64_t count, int64_t position) {
    fill_elements(narrowed(result, 0, start, count), position);
    start += count;
  });
}

void flip_shape(const Call& call) {
  distinct_dims(call.integers(1), call.tensor(0).rank());
  shape_like_self(call);
}

void flip_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const auto flipped = distinct_dims(call.integers(1), self.rank());
  copy_by_coordinates(call.result(), self, [&](size_t dim, int64_t i) {
    return flipped[dim] ? self.sizes[dim] - 1 - i : i;
  });
}

// The index that a roll by `shift` moves to `index`.
int64_t rolled_from(int64_t index, int64_t shift, int64_t size) {
  return (index - shift % size + size) % size;
}

void roll_shape(const Call& call) {
  const Dims shifts = call.integers(1);
  const Dims dims = call.integers(2);
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) {
    fail("the shifts {} do not match the dimensions {}", to_string(shifts), to_string(dims));
  }
  for (const int64_t dim : dims) existing_dim(dim, call.tensor(0).rank());
  shape_like_self(call);
}

void roll_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Dims shifts = call.integers(1);
  const Dims dims = call.integers(2);
  const int64_t count = self.numel();
  if (count == 0) return;
  if (dims.empty()) {
    return copy_by_position(call.result(), self, [&](int64_t position) {
      return rolled_from(position, shifts[0], count);
    });
  }
  Dims total_shifts = Dims::filled(self.rank(), 0);
  for (size_t i = 0; i < dims.size(); ++i) {
    const size_t dim = existing_dim(dims[i], self.rank());
    total_shifts[dim] += shifts[i] % self.sizes[dim];
  }
  copy_by_coordinates(call.result(), self, [&](size_t dim, int64_t i) {
    return rolled_from(i, total_shifts[dim], self.sizes[dim]);
  });
}

void tril_shape(const Call& call) {
  const size_t rank = call.tensor(0).rank();
  require(rank >= 2, "it takes at least 2 dimensions, but was given {}", rank);
  shape_like_self(call);
}

void tril_kernel(const Call& call) {
  const Tensor& result = call.result();
  const int64_t diagonal = call.integer(1);
  copy_elements(result, call.tensor(0));
  for_each_index(result.sizes, [&](const Dims& index) {
    const int64_t row = index[index.size() - 2];
    if (index.back() - row > diagonal) store(result, offset_of(result, index), int64_t{0});
  });
}

// A pixel shuffle moves elements between a deep image, [..., C * r * r, H, W], and a wide one,
// [..., C, H * r, W * r]. Both can be viewed as these blocks: [..., C, r, r, H, W].
class PixelBlocks {
 public:
  static PixelBlocks of_deep(const Tensor& image, int64_t factor) {
    PixelBlocks blocks(image, factor);
    divide(blocks.channels_, element_count({factor, factor}), "channels");
    return blocks;
  }

  static PixelBlocks of_wide(const Tensor& image, int64_t factor) {
    PixelBlocks blocks(image, factor);
    divide(blocks.height_, factor, "rows");
    divide(blocks.width_, factor, "columns");
    return blocks;
  }

  Dims deep_sizes() const {
    return after_batch({element_count({channels_, factor_, factor_}), height_, width_});
  }

  Dims wide_sizes() const {
    return after_batch(
        {channels_, element_count({height_, factor_}), element_count({width_, factor_})});
  }

  Tensor view_deep(const Tensor& image) const {
    return split_into(image, {channels_, factor_, factor_, height_, width_});
  }

  Tensor view_wide(const Tensor& image) const {
    const auto first = static_cast<int64_t>(batch_.size());
    Dims order = identity_order(batch_.size());
    for (const int64_t dim : {0, 2, 4, 1, 3}) order.push_back(first + dim);
    return permuted(split_into(image, {channels_, height_, factor_, width_, factor_}), order);
  }

 private:
  PixelBlocks(const Tensor& image, int64_t factor) : factor_(factor) {
    const size_t rank = image.rank();
    require(rank >= 3, "it takes at least 3 dimensions, but was given {}", rank);
    require(factor > 0, "its factor should be positive, but is {}", factor);
    batch_ = Dims::of(std::span(image.sizes.begin(), rank - 3));
    channels_ = image.sizes[rank - 3];
    height_ = image.sizes[rank - 2];
    width_ = image.sizes[rank - 1];
  }

  static void divide(int64_t& size, int64_t divisor, std::string_view what) {
    require(size % divisor == 0, "{} {} are not a multiple of {}", size, what, divisor);
    size /= divisor;
  }

  Dims after_batch(const Dims& inner) const {
    Dims sizes = batch_;
    for (const int64_t size : inner) sizes.push_back(size);
    return sizes;
  }

  Tensor split_into(const Tensor& image, const Dims& inner) const {
    const std::optional<Tensor> view = reshaped(image, after_batch(inner));
    if (!view) fail("{} does not split into {}", type_string(image), to_string(inner));
    return *view;
  }

  Dims batch_;
  int64_t channels_;
  int64_t height_;
  int64_t width_;
  int64_t factor_;
};

void pixel_shuffle_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  call.shape_result(0, self.dtype, PixelBlocks::of_deep(self, call.integer(1)).wide_sizes());
}

void pixel_shuffle_kernel(const Call& call) {
  const auto blocks = PixelBlocks::of_deep(call.tensor(0), call.integer(1));
  copy_elements(blocks.view_wide(call.result()), blocks.view_deep(call.tensor(0)));
}

void pixel_unshuffle_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  call.shape_result(0, self.dtype, PixelBlocks::of_wide(self, call.integer(1)).deep_sizes());
}

void pixel_unshuffle_kernel(const Call& call) {
  const auto blocks = PixelBlocks::of_wide(call.tensor(0), call.integer(1));
  copy_elements(blocks.view_deep(call.result()), blocks.view_wide(call.tensor(0)));
}

}  // namespace

void add_rearranging_operators(OperatorTable& table) {
  using namespace traits;
  table.group(kExpand).add({"aten::repeat.out", "default", "Tensor self, int[] repeats -> Tensor",
                            repeat_shape, repeat_kernel});
  table.group(exact(Family::Other).with(&Traits::has_data_dependent_sizes))
      .add({"aten::repeat_interleave.Tensor_out", "Tensor",
            "Tensor repeats, int? output_size=None -> Tensor", repeat_interleave_shape,
            repeat_interleave_kernel});
  table.group(kMove).add({
      {"aten::flip.out", "default", "Tensor self, int[] dims -> Tensor", flip_shape, flip_kernel},
      {"aten::roll.out", "default", "Tensor self, int[] shifts, int[] dims=[] -> Tensor",
       roll_shape, roll_kernel},
      {"aten::tril.out", "default", "Tensor self, int diagonal=0 -> Tensor", tril_shape,
       tril_kernel},
  });
  table.group(kMove.with(&Traits::is_kept_for_delegates))
      .add({
          {"aten::pixel_shuffle.out", "default", "Tensor self, int upscale_factor -> Tensor",
           pixel_shuffle_shape, pixel_shuffle_kernel},
          {"aten::pixel_unshuffle.out", "default", "Tensor self, int downscale_factor -> Tensor",
           pixel_unshuffle_shape, pixel_unshuffle_kernel},
      });
}

}  // namespace etlens::movement
