// Softmax, and the batch, layer and group norms, which differ in which elements share statistics.
#include <cmath>

#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/views.h>

namespace etlens::layers {
namespace {

struct Moments {
  double mean;
  double variance;

  double inverse_deviation(double epsilon) const { return 1 / std::sqrt(variance + epsilon); }
};

Moments moments_of(std::span<const double> numbers) {
  const auto count = static_cast<double>(numbers.size());
  double sum = 0;
  for (const double number : numbers) sum += number;
  const double mean = numbers.empty() ? 0 : sum / count;
  double squares = 0;
  for (const double number : numbers) squares += (number - mean) * (number - mean);
  return {mean, squares / count};
}

// The mean of the squares less the square of the mean, from sums in float, which can cancel.
Moments moments_as_stock(std::span<const double> numbers) {
  float sum = 0;
  float squares = 0;
  for (const double number : numbers) {
    sum += static_cast<float>(number);
    squares += static_cast<float>(number) * static_cast<float>(number);
  }
  const auto count = static_cast<double>(numbers.size());
  const double mean = numbers.empty() ? 0 : sum / count;
  return {mean, squares / count - mean * mean};
}

// Gives the second and third results the statistics of the `index`th set of elements.
void save_moments(const Call& call, int64_t index, Moments moments, double epsilon) {
  write_one(call.result(1), index, moments.mean);
  write_one(call.result(2), index, moments.inverse_deviation(epsilon));
}

// The optional weight and bias, which are neighbours in every signature.
struct Affine {
  Affine(const Call& call, size_t weight_index, int64_t count)
      : weight(dense_or(call, call.optional_tensor(weight_index), count, 1.0)),
        bias(dense_or(call, call.optional_tensor(weight_index + 1), count, 0.0)) {}

  // Normalizes `numbers`, of which each `run` in a row share a weight, from the `first` on.
  void normalize(std::span<double> numbers, Moments moments, double epsilon, int64_t first,
                 int64_t run) const {
    const double factor = moments.inverse_deviation(epsilon);
    for (int64_t start = 0, at = first; start < std::ssize(numbers); start += run, ++at) {
      for (double& number : numbers.subspan(start, run)) {
        number = (number - moments.mean) * factor * weight[at] + bias[at];
      }
    }
  }

  std::span<double> weight;
  std::span<double> bias;
};

// The statistics have the dtype of the parameters, which may be wider than the input's.
void shape_norm_results(const Call& call, size_t weight_index, int64_t weight_count,
                        const Dims& statistics_sizes, const Tensor* running_mean = nullptr) {
  const Tensor& input = call.tensor(0);
  const Tensor* weight = call.optional_tensor(weight_index);
  const Tensor* bias = call.optional_tensor(weight_index + 1);
  require_count(weight, weight_count, "weight");
  require_count(bias, weight_count, "bias");
  DType dtype = input.dtype;
  for (const Tensor* parameter : {running_mean, bias, weight}) {
    if (parameter != nullptr) dtype = parameter->dtype;
  }
  call.shape_result(0, input.dtype, input.sizes);
  call.shape_result(1, dtype, statistics_sizes);
  call.shape_result(2, dtype, statistics_sizes);
}

// The checked arguments of any of the three batch norms.
struct BatchNorm {
  const Tensor* running_mean;
  const Tensor* running_variance;
  bool is_training;
  double momentum;
  double epsilon;
};

BatchNorm batch_norm_for_inference(const Call& call) {
  return {&call.tensor(3), &call.tensor(4), false, call.real(5), call.real(6)};
}

BatchNorm batch_norm_with_statistics(const Call& call) {
  return {&call.tensor(3), &call.tensor(4), call.flag(5), call.real(6), call.real(7)};
}

// With no running statistics there are only the batch's, whatever `training` says.
BatchNorm batch_norm_without_statistics(const Call& call) {
  return {nullptr, nullptr, true, call.real(4), call.real(5)};
}

template <BatchNorm (*kRule)(const Call&)>
void batch_norm_shape(const Call& call) {
  const BatchNorm norm = kRule(call);
  const Tensor& input = call.tensor(0);
  require(input.rank() >= 2, "its input should have at least 2 dimensions, but has {}",
          input.rank());
  const int64_t channels = input.sizes[1];
  require_count(norm.running_mean, channels, "running mean");
  require_count(norm.running_variance, channels, "running variance");
  shape_norm_results(call, 1, channels, {norm.is_training ? channels : 0}, norm.running_mean);
}

void update_running(const Tensor* running, int64_t channel, double seen, double momentum) {
  if (running == nullptr) return;
  write_one(*running, channel, momentum * seen + (1 - momentum) * read_one(*running, channel));
}

template <BatchNorm (*kRule)(const Call&)>
void batch_norm_kernel(const Call& call) {
  const BatchNorm norm = kRule(call);
  const Tensor input = transposed(call.tensor(0), 0, 1);
  const Tensor result = transposed(call.result(), 0, 1);
  if (input.sizes[0] == 0 || (input.numel() == 0 && !norm.is_training)) return;
  if (norm.is_training && norm.running_mean != nullptr) {
    require(call.slot(3).is_writable && call.slot(4).is_writable,
            "it should update its running statistics, but they are constants");
  }
  const Affine affine(call, 1, input.sizes[0]);
  const int64_t size = count_from(input.sizes, 1);
  const std::span<double> numbers = call.workspace().scratch<double>(size);
  for (int64_t channel = 0; channel < input.sizes[0]; ++channel) {
    read_dense(input, channel * size, numbers);
    const Moments moments = norm.is_training ? moments_of(numbers)
                                             : Moments{read_one(*norm.running_mean, channel),
                                                       read_one(*norm.running_variance, channel)};
    affine.normalize(numbers, moments, norm.epsilon, channel, size);
    write_dense(result, channel * size, numbers);
    if (!norm.is_training) continue;
    const auto count = static_cast<double>(size);
    save_moments(call, channel, moments, norm.epsilon);
    update_running(norm.running_mean, channel, moments.mean, norm.momentum);
    update_running(norm.running_variance, channel, moments.variance * count / (count - 1),
                   norm.momentum);
  }
}

// Normalizes consecutive sets of elements, one for each saved mean. Each `run` of elements shares a
// weight, and the weights repeat after `groups` sets.
template <Moments (*kMomentsOf)(std::span<const double>) = moments_of>
void normalize_sets(const Call& call, size_t weight_index, int64_t weight_count, int64_t groups,
                    int64_t run, double epsilon) {
  const int64_t sets = call.result(1).numel();
  if (sets == 0) return;
  const Affine affine(call, weight_index, weight_count);
  const int64_t size = call.tensor(0).numel() / sets;
  const std::span<double> numbers = call.workspace().scratch<double>(size);
  for (int64_t set = 0; set < sets; ++set) {
    read_dense(call.tensor(0), set * size, numbers);
    const Moments moments = kMomentsOf(numbers);
    affine.normalize(numbers, moments, epsilon, set % groups * (weight_count / groups), run);
    write_dense(call.result(), set * size, numbers);
    save_moments(call, set, moments, epsilon);
  }
}

void layer_norm_shape(const Call& call) {
  Dims sizes = call.tensor(0).sizes;
  const Dims normalized = call.integers(1);
  if (normalized.empty() || normalized.size() > sizes.size() ||
      !std::equal(normalized.begin(), normalized.end(), sizes.end() - normalized.size())) {
    fail("its input has the shape {}, which should end with {}", to_string(sizes),
         to_string(normalized));
  }
  std::fill(sizes.end() - normalized.size(), sizes.end(), 1);
  shape_norm_results(call, 2, element_count(normalized), sizes);
}

void layer_norm_kernel(const Call& call) {
  normalize_sets(call, 2, element_count(call.integers(1)), 1, 1, call.real(4));
}

void group_norm_shape(const Call& call) {
  const int64_t batches = call.integer(3);
  const int64_t channels = call.integer(4);
  const int64_t groups = call.integer(6);
  require_count(&call.tensor(0), element_count({batches, channels, call.integer(5)}), "input");
  require(groups > 0 && channels % groups == 0, "it cannot divide {} channels into {} groups",
          channels, groups);
  shape_norm_results(call, 1, channels, {batches, groups});
}

template <Moments (*kMomentsOf)(std::span<const double>)>
void group_norm_kernel(const Call& call) {
  normalize_sets<kMomentsOf>(call, 1, call.integer(4), call.integer(6), call.integer(5),
                             call.real(7));
}

bool group_norm_as_stock(const Call& call) {
  group_norm_kernel<moments_as_stock>(call);
  return true;
}

void softmax_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  wrap_dim(call.integer(1), self.rank());
  call.shape_result(0, call.flag(2) ? DType::Float32 : self.dtype, self.sizes);
}

template <void (*kApply)(std::span<double>)>
void softmax_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const int64_t count = self.numel();
  if (count == 0) return;
  const size_t dim = wrap_dim(call.integer(1), self.rank());
  const size_t last = wrap_dim(-1, self.rank());
  const Tensor input = transposed(self, dim, last);
  const Tensor result = transposed(call.result(), dim, last);
  const std::span<double> line = call.workspace().scratch<double>(count_from(input.sizes, last));
  for (int64_t first = 0; first < count; first += std::ssize(line)) {
    read_dense(input, first, line);
    kApply(line);
    write_dense(result, first, line);
  }
}

}  // namespace

void add_normalization(OperatorTable& table) {
  using namespace traits;
  table.group(kBatchNorm.with(Layout::LikeOperands))
      .add({"aten::_native_batch_norm_legit_no_training.out", "default",
            "Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor running_var, "
            "float momentum, float eps -> Tensor, Tensor, Tensor",
            batch_norm_shape<batch_norm_for_inference>,
            batch_norm_kernel<batch_norm_for_inference>});
  table.group(kBatchNorm)
      .add({
          {"aten::_native_batch_norm_legit.out", "default",
           "Tensor input, Tensor? weight, Tensor? bias, Tensor! running_mean, Tensor! running_var, "
           "bool training, float momentum, float eps -> Tensor, Tensor, Tensor",
           batch_norm_shape<batch_norm_with_statistics>,
           batch_norm_kernel<batch_norm_with_statistics>},
          {"aten::_native_batch_norm_legit.no_stats_out", "no_stats",
           "Tensor input, Tensor? weight, Tensor? bias, bool training, float momentum, float eps "
           "-> Tensor, Tensor, Tensor",
           batch_norm_shape<batch_norm_without_statistics>,
           batch_norm_kernel<batch_norm_without_statistics>},
      });
  table.group(kOther).add({
      {"aten::native_layer_norm.out", "default",
       "Tensor input, int[] normalized_shape, Tensor? weight, Tensor? bias, float eps "
       "-> Tensor, Tensor, Tensor",
       layer_norm_shape, layer_norm_kernel},
      {"aten::native_group_norm.out", "default",
       "Tensor input, Tensor? weight, Tensor? bias, int N, int C, int HxW, int group, float eps "
       "-> Tensor, Tensor, Tensor",
       group_norm_shape, group_norm_kernel<moments_of>},
  });
  table.mimic_stock("aten::native_group_norm.out", group_norm_as_stock);
  constexpr std::string_view kSoftmaxes = "Tensor self, int dim, bool half_to_float -> Tensor";
  table.group(kSoftmax).add(
      {"aten::_softmax.out", "default", kSoftmaxes, softmax_shape, softmax_kernel<apply_softmax>});
  table.group(kOther).add({"aten::_log_softmax.out", "default", kSoftmaxes, softmax_shape,
                           softmax_kernel<apply_log_softmax>});
}

}  // namespace etlens::layers
