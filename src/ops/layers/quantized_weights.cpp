// Embeddings and products whose weight is a quantized matrix, which they decode a row at a time.
#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>

namespace etlens::layers {
namespace {

// A weight, its scales and its optional zero points, which are neighbours in every signature. Each
// row has a scale for each group of its columns, and the last group may be short.
class QuantizedMatrix {
 public:
  QuantizedMatrix(const Call& call, size_t index, int bits = 8)
      : levels_(call.tensor(index)),
        scales_(call.tensor(index + 1)),
        zero_points_(call.optional_tensor(index + 2)),
        bits_(bits) {
    require_rank(levels_, 2, "weight");
    if (scales_.rank() == 2) groups_ = scales_.sizes[1];
    require(groups_ > 0, "its scales have no groups");
    require_sizes(&scales_, scales_.rank() == 2 ? Dims{rows(), groups_} : Dims{rows()}, "scale");
    require_sizes(zero_points_, scales_.sizes, "zero point");
  }

  int64_t rows() const { return levels_.sizes[0]; }
  int64_t columns() const { return levels_.sizes[1] * (8 / bits_); }

  void read_row(int64_t row, std::span<double> numbers) const {
    read_dense(levels_, row * levels_.sizes[1], numbers.first(levels_.sizes[1]));
    if (bits_ < 8) unpack(numbers);
    const int64_t group_size = (columns() + groups_ - 1) / groups_;
    for (int64_t first = 0, at = row * groups_; first < columns(); first += group_size, ++at) {
      const double scale = read_one(scales_, at);
      const double zero_point = zero_points_ != nullptr ? read_one(*zero_points_, at) : 0;
      for (double& number : numbers.subspan(first, std::min(group_size, columns() - first))) {
        number = (number - zero_point) * scale;
      }
    }
  }

 private:
  // Spreads the bytes at the front over all of `numbers`. A byte's first 4-bit level is its high
  // half, but its first 2-bit level is its lowest. Both are stored with half their range added.
  void unpack(std::span<double> numbers) const {
    const int per_byte = 8 / bits_;
    for (int64_t byte = levels_.sizes[1]; byte-- > 0;) {
      const int64_t packed = truncate_to_integer(numbers[byte]);
      for (int i = 0; i < per_byte; ++i) {
        const int shift = bits_ * (bits_ == 4 ? 1 - i : i);
        const int64_t level = ((packed >> shift) & ((1 << bits_) - 1)) - (1 << (bits_ - 1));
        numbers[byte * per_byte + i] = static_cast<double>(level);
      }
    }
  }

  const Tensor& levels_;
  const Tensor& scales_;
  const Tensor* zero_points_;
  int bits_;
  int64_t groups_ = 1;
};

template <int kBits, bool kTakesDtype>
void quantized_embedding_shape(const Call& call) {
  Dims sizes = call.tensor(5).sizes;
  sizes.push_back(QuantizedMatrix(call, 0, kBits).columns());
  const bool has_dtype = kTakesDtype && !call.is_none(6);
  call.shape_result(0, has_dtype ? call.dtype(6) : call.tensor(1).dtype, sizes);
}

template <int kBits>
void quantized_embedding_kernel(const Call& call) {
  if (call.result().numel() == 0) return;
  const QuantizedMatrix weight(call, 0, kBits);
  const std::span<double> row = call.workspace().scratch<double>(weight.columns());
  int64_t written = 0;
  for (const int64_t index : dense<int64_t>(call, call.tensor(5))) {
    require(index >= 0 && index < weight.rows(), "index {} is out of range for a table of {} rows",
            index, weight.rows());
    weight.read_row(index, row);
    write_dense(call.result(), written, row);
    written += weight.columns();
  }
}

void shape_mixed_product(const Call& call, int64_t depth, int64_t columns, DType dtype) {
  const Tensor& input = call.tensor(0);
  if (input.rank() == 0 || input.sizes.back() != depth) {
    fail("it cannot apply the weight {} to {}", type_string(call.tensor(1)), type_string(input));
  }
  Dims sizes = input.sizes;
  sizes.back() = columns;
  call.shape_result(0, dtype, sizes);
}

void mixed_mm_shape(const Call& call) {
  const QuantizedMatrix weight(call, 1);
  shape_mixed_product(call, weight.rows(), weight.columns(), call.tensor(0).dtype);
}

void mixed_mm_kernel(const Call& call) {
  if (call.result().numel() == 0) return;
  const QuantizedMatrix weight(call, 1);
  const std::span<double> input = dense<double>(call, call.tensor(0));
  const std::span<double> row = call.workspace().scratch<double>(weight.columns());
  const std::span<double> sums = dense_or(call, nullptr, call.result().numel(), 0.0);
  const int64_t width = weight.columns();
  for (int64_t k = 0; k < weight.rows(); ++k) {
    weight.read_row(k, row);
    for (int64_t i = 0; i < std::ssize(sums) / width; ++i) {
      const double factor = input[i * weight.rows() + k];
      for (int64_t j = 0; j < width; ++j) sums[i * width + j] += factor * row[j];
    }
  }
  write_dense(call.result(), 0, sums);
}

void mixed_linear_shape(const Call& call) {
  const QuantizedMatrix weight(call, 1);
  shape_mixed_product(call, weight.columns(), weight.rows(),
                      call.is_none(4) ? call.tensor(0).dtype : call.dtype(4));
}

void mixed_linear_kernel(const Call& call) {
  if (call.result().numel() == 0) return;
  const QuantizedMatrix weight(call, 1);
  const std::span<double> input = dense<double>(call, call.tensor(0));
  const std::span<double> row = call.workspace().scratch<double>(weight.columns());
  const std::span<double> sums = call.workspace().scratch<double>(call.result().numel());
  const int64_t width = weight.rows();
  for (int64_t j = 0; j < width; ++j) {
    weight.read_row(j, row);
    for (int64_t i = 0; i < std::ssize(sums) / width; ++i) {
      sums[i * width + j] = dot(input.data() + i * weight.columns(), row.data(), weight.columns());
    }
  }
  write_dense(call.result(), 0, sums);
}

template <int kBits>
void add_quantized_embedding(OperatorTable& table, std::string_view name) {
  table.group(traits::kGather.with(Rounding::Relative).with(&Traits::table_bits, kBits))
      .add({
          {format("quantized_decomposed::{}.out", name), "default",
           "Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int weight_quant_min, "
           "int weight_quant_max, Tensor indices -> Tensor",
           quantized_embedding_shape<kBits, false>, quantized_embedding_kernel<kBits>},
          {format("quantized_decomposed::{}.dtype_out", name), "dtype",
           "Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int weight_quant_min, "
           "int weight_quant_max, Tensor indices, ScalarType? dtype=None -> Tensor",
           quantized_embedding_shape<kBits, true>, quantized_embedding_kernel<kBits>},
      });
}

}  // namespace

void add_quantized_weights(OperatorTable& table) {
  add_quantized_embedding<8>(table, "embedding_byte");
  add_quantized_embedding<4>(table, "embedding_4bit");
  add_quantized_embedding<2>(table, "embedding_2bit");
  table.group(traits::kProduct)
      .add({
          {"quantized_decomposed::mixed_mm.out", "default",
           "Tensor input, Tensor weight, Tensor weight_scales, Tensor? weight_zero_points -> "
           "Tensor",
           mixed_mm_shape, mixed_mm_kernel},
          {"quantized_decomposed::mixed_linear.out", "default",
           "Tensor input, Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, "
           "ScalarType? dtype=None -> Tensor",
           mixed_linear_shape, mixed_linear_kernel},
      });
}

}  // namespace etlens::layers
