// Softmax, and the layer, group and batch norms.
#include <cmath>

#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/elementwise.h>
#include <etlens/ops/tuned/loops.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

// Calls `visit(index, from, to)` for each run of `length` elements, in row-major order.
template <class Visit>
void transform_rows(Workspace& workspace, const Tensor& result, const Tensor& input, int64_t length,
                    const Visit& visit) {
  const float* from = staged_floats(workspace, &input);
  write_staged(workspace, result, Layout::Contiguous, [&](const Tensor& target) {
    parallel_for(workspace, input.numel() / length, 3 * length, [&](int64_t row) {
      visit(row, from + row * length, floats_of(target) + row * length);
    });
  });
}

template <simd::Softmax kKind>
bool tuned_softmax(const Call& call) {
  const Tensor& input = call.tensor(0);
  if (!are_floats({&input, &call.result()}) || input.rank() == 0) return false;
  const auto dim = static_cast<int64_t>(wrap_dim(call.integer(1), input.rank()));
  Dims order = memory_order(input);
  *std::remove(order.begin(), order.end(), dim) = dim;  // Which moves it to the end.
  const int64_t length = input.sizes[dim];
  transform_rows(call.workspace(), permuted(call.result(), order), permuted(input, order), length,
                 [&](int64_t, const float* from, float* to) {
                   kernels().softmax(kKind, from, 1, nullptr, to, length);
                 });
  return true;
}

bool is_float_norm(const Call& call, size_t weight_index) {
  return are_floats({&call.tensor(0), call.optional_tensor(weight_index),
                     call.optional_tensor(weight_index + 1), &call.result(0), &call.result(1),
                     &call.result(2)});
}

// Calls `normalize(set, from, to, mean, scale)` for each set of elements, and saves its statistics.
template <class Normalize>
void normalize_sets(const Call& call, double epsilon, const Normalize& normalize) {
  const Tensor means = scratch_tensor(call.workspace(), DType::Float32, call.result(1).sizes);
  const Tensor scales = scratch_tensor(call.workspace(), DType::Float32, means.sizes);
  const int64_t length = call.tensor(0).numel() / call.result(1).numel();
  transform_rows(call.workspace(), call.result(), call.tensor(0), length,
                 [&](int64_t set, const float* from, float* to) {
                   const simd::Moments moments = kernels().moments(from, length);
                   const float scale =
                       1 / std::sqrt(moments.variance + static_cast<float>(epsilon));
                   normalize(set, from, to, moments.mean, scale);
                   floats_of(means)[set] = moments.mean;
                   floats_of(scales)[set] = scale;
                 });
  copy(call.workspace(), call.result(1), means);
  copy(call.workspace(), call.result(2), scales);
}

bool tuned_layer_norm(const Call& call) {
  if (!is_float_norm(call, 2)) return false;
  const float* weight = staged_floats(call.workspace(), call.optional_tensor(2));
  const float* bias = staged_floats(call.workspace(), call.optional_tensor(3));
  const int64_t length = element_count(call.integers(1));
  normalize_sets(call, call.real(4),
                 [&](int64_t, const float* from, float* to, float mean, float scale) {
                   kernels().normalize(from, mean, scale, weight, bias, to, length);
                 });
  return true;
}

bool tuned_group_norm(const Call& call) {
  if (!is_float_norm(call, 1)) return false;
  const float* weight = staged_floats(call.workspace(), call.optional_tensor(1));
  const float* bias = staged_floats(call.workspace(), call.optional_tensor(2));
  const int64_t pixels = call.integer(5);
  const int64_t groups = call.integer(6);
  const int64_t group_channels = call.integer(4) / groups;
  const auto normalize = [&](int64_t set, const float* from, float* to, float mean, float scale) {
    for (int64_t i = 0; i < group_channels; ++i, from += pixels, to += pixels) {
      const int64_t channel = set % groups * group_channels + i;
      const float factor = weight != nullptr ? scale * weight[channel] : scale;
      kernels().normalize(from, mean, factor, nullptr, nullptr, to, pixels);
      if (bias != nullptr) kernels().normalize(to, -bias[channel], 1, nullptr, nullptr, to, pixels);
    }
  };
  normalize_sets(call, call.real(7), normalize);
  return true;
}

bool tuned_batch_norm(const Call& call) {
  const Tensor& input = call.tensor(0);
  if (!are_floats({&input, &call.result()})) return false;
  const int64_t channels = input.sizes[1];
  const auto weight = layers::dense_or(call, call.optional_tensor(1), channels, 1.0);
  const auto bias = layers::dense_or(call, call.optional_tensor(2), channels, 0.0);
  const auto mean = layers::dense<double>(call, call.tensor(3));
  const auto variance = layers::dense<double>(call, call.tensor(4));
  const double epsilon = call.real(6);

  Dims per_channel = Dims::filled(input.rank() - 1, 1);
  per_channel[0] = channels;
  const Tensor scales = scratch_tensor(call.workspace(), DType::Float32, per_channel);
  const Tensor shifts = scratch_tensor(call.workspace(), DType::Float32, per_channel);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double scale = weight[channel] / std::sqrt(variance[channel] + epsilon);
    floats_of(scales)[channel] = static_cast<float>(scale);
    floats_of(shifts)[channel] = static_cast<float>(bias[channel] - mean[channel] * scale);
  }
  map(call.workspace(), {simd::Function::MultiplyAdd}, call.result(), {&input, &scales, &shifts});
  return true;
}

}  // namespace

void tune_normalization(OperatorTable& table) {
  table.tune("aten::_softmax.out", tuned_softmax<simd::Softmax::Plain>);
  table.tune("aten::_log_softmax.out", tuned_softmax<simd::Softmax::Log>);
  table.tune("aten::native_layer_norm.out", tuned_layer_norm);
  table.tune("aten::native_group_norm.out", tuned_group_norm);
  table.tune("aten::_native_batch_norm_legit_no_training.out", tuned_batch_norm);
}

}  // namespace etlens::tuned
