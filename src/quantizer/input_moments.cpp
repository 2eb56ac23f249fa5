#include <cmath>
#include <numeric>

#include <etlens/ops/views.h>
#include <etlens/quantizer/input_moments.h>
#include <etlens/quantizer/matrix.h>

namespace etlens::quantizer {
namespace {

// Correlations are kept only within blocks of this many columns, which bounds time and memory.
constexpr int64_t kWidestBlock = 1536;

// Each input is taken to vary by this much more, relative to their mean, than the samples show.
constexpr float kDamping = 0.01F;

// Variances are drawn toward their mean, as by so many more rows in which all inputs vary alike.
constexpr float kPriorRows = 4;

// Takes out the share of the means that chance alone would give (James and Stein). `squares` sums
// the squared deviations from them, over `count` rows.
void shrink_means(std::span<double> means, double squares, double count) {
  const double power = std::inner_product(means.begin(), means.end(), means.begin(), 0.0);
  const double by_chance = count > 1 ? squares / count / (count - 1) : power;
  const double kept = power > by_chance ? 1 - by_chance / power : 0;
  for (double& mean : means) mean *= kept;
}

// One place in each of `count` equal shares of `total`, without a pattern that an image could have.
int64_t scattered(int64_t index, int64_t count, int64_t total, int64_t turn) {
  const int64_t first = index * total / count;
  const auto mixed = static_cast<uint32_t>(index * 0x9E3779B1 + turn * 0x85EBCA6B) >> 8;
  return first + mixed % ((index + 1) * total / count - first);
}

// How a convolution moves along one dimension. A line is an image of one row.
struct Axis {
  int64_t extent = 1;
  int64_t taps = 1;
  int64_t places = 1;  // Of the result.
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  // -1 in the padding.
  int64_t source(int64_t place, int64_t tap) const {
    const int64_t position = place * stride - padding + tap * dilation;
    return position >= 0 && position < extent ? position : -1;
  }
};

Axis axis_of(const SeenCall& call, size_t dim) {
  const Dims& input = call.tensor(call.op.operand(0)).sizes;
  if (dim >= input.size()) return {};
  const auto setting = [&](size_t position, int64_t absent) {
    const Dims numbers = call.op.arguments[position].integers().value();
    return numbers.empty() ? absent : numbers[std::min(dim - 2, numbers.size() - 1)];
  };
  return {input[dim],
          call.tensor(call.op.operand(1)).sizes[dim],
          call.tensor(call.place.id).sizes[dim],
          setting(3, 1),
          setting(4, 0),
          setting(5, 1)};
}

Tensor patches_of(const SeenCall& call, int64_t count, int64_t turn) {
  Tensor image = aligned(call.tensor(call.op.operand(0)));
  if (image.rank() == 3) image = unsqueezed(image, 3);
  const Axis down = axis_of(call, 2);
  const Axis across = axis_of(call, 3);
  const int64_t taps = down.taps * across.taps;
  const int64_t total = image.sizes[0] * down.places * across.places;
  count = std::min(count, total);
  Tensor rows = Tensor::zeros(DType::Float32, {count, image.sizes[1] * taps});
  for (int64_t i = 0; i < count; ++i) {
    const Dims place =
        index_at(scattered(i, count, total, turn), {image.sizes[0], down.places, across.places});
    const std::span<float> row = row_of(rows, i);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t y = down.source(place[1], tap / across.taps);
      const int64_t x = across.source(place[2], tap % across.taps);
      if (y < 0 || x < 0) continue;
      const float* pixel = reinterpret_cast<const float*>(image.data) +
                           place[0] * image.strides[0] + y * image.strides[2] +
                           x * image.strides[3];
      for (int64_t c = 0; c < image.sizes[1]; ++c)
        row[c * taps + tap] = pixel[c * image.strides[1]];
    }
  }
  return rows;
}

}  // namespace

Tensor input_rows(const Layer& layer, const SeenCall& call, int64_t count, int64_t turn,
                  Workspace& workspace) {
  if (layer.kind == Layer::Kind::Convolution) return patches_of(call, count, turn);
  const Tensor& input = call.tensor(call.op.operand(0));
  const int64_t total = input.numel() / input.sizes.back();
  Tensor all = copy_of(workspace, input).reshaped({total, input.sizes.back()});
  if (total <= count) return all;
  Tensor rows = Tensor::zeros(DType::Float32, {count, all.sizes[1]});
  for (int64_t i = 0; i < count; ++i) {
    std::ranges::copy(row_of(all, scattered(i, count, total, turn)), row_of(rows, i).begin());
  }
  return rows;
}

InputMoments::InputMoments(const Layer& layer)
    : groups_(layer.groups), width_(layer.matrix_sizes()[1]), sums_(groups_ * width_) {
  const int64_t blocks = (width_ + kWidestBlock - 1) / kWidestBlock;
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t size = (block + 1) * width_ / blocks - block * width_ / blocks;
    products_.push_back(Tensor::zeros(DType::Float32, {size, size}));
  }
}

int64_t InputMoments::wanted_rows() const {
  constexpr int64_t kFewestRows = 2048;
  constexpr int64_t kRowsPerColumn = 4;
  return std::max(kFewestRows, kRowsPerColumn * products_[0].sizes[0]);
}

void InputMoments::add(const Tensor& rows, Workspace& workspace) {
  const int64_t count = rows.sizes[0];
  if (count == 0) return;
  if (origin_.empty()) {
    origin_.resize(sums_.size());
    for (int64_t i = 0; i < count; ++i)
      add_scaled(origin_, 1 / static_cast<float>(count), row_of(rows, i));
  }
  for (int64_t i = 0; i < count; ++i) {
    const std::span<float> row = row_of(rows, i);
    add_scaled(row, -1, origin_);
    for (size_t c = 0; c < row.size(); ++c) sums_[c] += row[c];
  }
  count_ += static_cast<double>(count);
  const Tensor of_groups = rows.reshaped({count * groups_, width_});
  int64_t first = 0;
  for (const Tensor& block : products_) {
    add_gram_matrix(workspace, block, narrowed(of_groups, 1, first, block.sizes[0]));
    first += block.sizes[0];
  }
}

std::optional<InputStatistics> InputMoments::finish(Workspace& workspace) && {
  if (count_ == 0) return std::nullopt;
  InputStatistics statistics;
  const Tensor offsets = Tensor::zeros(DType::Float32, {groups_, width_});
  for (size_t c = 0; c < sums_.size(); ++c) {
    statistics.means.push_back(origin_[c] + sums_[c] / count_);
    elements_of(offsets)[c] = static_cast<float>(sums_[c] / std::sqrt(count_));
  }
  for (Tensor& products : products_) {
    const int64_t size = products.sizes[0];
    const int64_t first = std::ssize(statistics.variances);
    const Tensor excess = Tensor::zeros(DType::Float32, products.sizes);
    add_gram_matrix(workspace, excess, narrowed(offsets, 1, first, size));
    add_scaled(elements_of(products), -1, elements_of(excess));
    for (int64_t c = 0; c < size; ++c)
      statistics.variances.push_back(std::max(row_of(products, c)[c], 0.0F));
    statistics.blocks.push_back(
        finish_block(std::exchange(products, {}), first, statistics, workspace));
  }
  const float total = std::reduce(statistics.variances.begin(), statistics.variances.end());
  shrink_means(statistics.means, total, count_);
  const float mean = total / static_cast<float>(width_);
  const float least = kDamping + kPriorRows / static_cast<float>(count_);
  for (float& variance : statistics.variances)
    variance = std::isnormal(mean) ? variance / mean + least : 1;
  return statistics;
}

InputStatistics::Block InputMoments::finish_block(const Tensor& products, int64_t first,
                                                  const InputStatistics& statistics,
                                                  Workspace& workspace) const {
  const int64_t size = products.sizes[0];
  const std::span<const float> variances = std::span(statistics.variances).subspan(first);
  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t c) { return variances[c]; });

  // The fewer rows there are for each column, the more of the correlations are chance.
  const double scarcity = static_cast<double>(size) / (count_ * static_cast<double>(groups_));
  const double mean =
      std::accumulate(variances.begin(), variances.end(), 0.0) / static_cast<double>(size);
  const double damping = kDamping + 0.3 * scarcity;
  InputStatistics::Block block{{}, Tensor::zeros(DType::Float32, products.sizes)};
  for (int64_t i = 0; i < size; ++i) {
    block.columns.push_back(first + order[i]);
    const std::span<float> row = row_of(block.factors, i);
    row[i] = static_cast<float>(variances[order[i]] + damping * (variances[order[i]] + mean));
    for (int64_t j = i + 1; j < size; ++j) {
      row[j] = row_of(products, std::min(order[i], order[j]))[std::max(order[i], order[j])];
    }
  }
  factorize(workspace, block.factors);
  return block;
}

}  // namespace etlens::quantizer
