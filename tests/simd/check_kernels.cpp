// Checks the baseline SIMD kernels against scalar arithmetic. It needs nothing else of etlens, so
// it is quick to cross-compile. It prints the target's name, and then each disagreement.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include <etlens/ops/tuned/simd/kernels.h>

namespace {

using namespace etlens::simd;
using baseline::kKernels;
using etlens::Activation;
using Numbers = std::vector<float>;

int failures = 0;

void expect(const char* what, int64_t index, double found, double wanted) {
  if (found == wanted || (std::isnan(found) && std::isnan(wanted)) ||
      (std::isfinite(wanted) &&
       std::abs(found - wanted) <= 1e-5 * std::max(1.0, std::abs(wanted)))) {
    return;
  }
  std::printf("%s: element %ld is %g, not %g\n", what, static_cast<long>(index), found, wanted);
  ++failures;
}

Numbers random_numbers(int64_t count) {
  static std::mt19937 random;
  Numbers numbers(count);
  for (float& number : numbers) number = std::uniform_real_distribution<float>(-2, 2)(random);
  return numbers;
}

double larger(double x, double y) { return std::isnan(y) ? y : std::max(x, y); }

void check_maps() {
  const struct {
    const char* name;
    Formula formula;
    double (*reference)(double x, double y);
  } cases[] = {
      {"add", {Function::AddScaled, 2}, [](double x, double y) { return x + 2 * y; }},
      {"divide", {Function::Divide}, [](double x, double y) { return x / y; }},
      {"maximum", {Function::Maximum}, larger},
      {"minimum", {Function::Minimum}, [](double x, double y) { return -larger(-x, -y); }},
      {"clamp", {Function::Clamp, 0, 1}, [](double x, double) { return std::clamp(x, 0.0, 1.0); }},
      {"rsqrt", {Function::Rsqrt}, [](double x, double) { return 1 / std::sqrt(x); }},
      {"exp", {Function::Exp}, [](double x, double) { return std::exp(x); }},
      {"erf", {Function::Erf}, [](double x, double) { return std::erf(x); }},
      {"tanh", {Function::Tanh}, [](double x, double) { return std::tanh(x); }},
      {"sigmoid", {Function::Sigmoid}, [](double x, double) { return 1 / (1 + std::exp(-x)); }},
      {"gelu",
       {Function::Gelu},
       [](double x, double) { return x * std::erfc(-x / std::sqrt(2)) / 2; }},
  };
  Numbers x = random_numbers(201);
  x.insert(x.end(), {NAN, INFINITY, -INFINITY, 0, 80, -200});
  const Numbers y(x.rbegin(), x.rend());
  const int64_t count = std::ssize(x);
  const Run inputs[] = {{x.data()}, {y.data()}};
  Numbers result(count);
  for (const auto& item : cases) {
    kKernels.map(item.formula, inputs, result.data(), count);
    for (int64_t i = 0; i < count; ++i) expect(item.name, i, result[i], item.reference(x[i], y[i]));
  }

  std::vector<uint8_t> flags(count);
  kKernels.compare(x.data(), 80, true, flags.data(), count);
  kKernels.negate(flags.data(), flags.data(), count);
  kKernels.select(flags.data(), inputs[0], {&y[9], true}, result.data(), count);
  for (int64_t i = 0; i < count; ++i) expect("select", i, result[i], x[i] != 80 ? x[i] : y[9]);
}

void check_product(int64_t rows, int64_t columns) {
  constexpr int64_t kDepth = 11;
  const Numbers left = random_numbers(rows * kDepth);
  const Numbers transposed_right = random_numbers(columns * kDepth);
  const Numbers bias = random_numbers(columns);
  const Numbers residual = random_numbers(rows * columns);
  Numbers panel(kDepth * kPanelWidth);
  Numbers result(rows * columns);
  kKernels.copy_matrix(panel.data(), kPanelWidth, transposed_right.data(), 1, kDepth, kDepth,
                       columns);
  kKernels.multiply_panel({{left.data(), rows, kDepth, kDepth},
                           panel.data(),
                           nullptr,
                           columns,
                           result.data(),
                           columns,
                           {bias.data(), residual.data(), columns, Activation::Clamp, -3, 4}});
  for (int64_t i = 0; i < rows * columns; ++i) {
    double sum = bias[i % columns] + residual[i];
    for (int64_t k = 0; k < kDepth; ++k) {
      sum += left[i / columns * kDepth + k] * transposed_right[i % columns * kDepth + k];
    }
    expect("product", i, result[i], std::clamp(sum, -3.0, 4.0));
  }
}

void check_rows(int64_t count, float special) {
  Numbers x = random_numbers(count);
  x[count / 2] = special;
  double sum = 0;
  double squares = 0;
  double exponentials = 0;
  double largest = -HUGE_VAL;
  for (const double number : x) {
    sum += number;
    exponentials += std::exp(number);
    largest = larger(largest, number);
  }
  const double mean = sum / static_cast<double>(count);
  for (const double number : x) squares += (number - mean) * (number - mean);
  expect("sum", count, kKernels.reduce_row(Reduction::Sum, x.data(), count), sum);
  expect("max", count, kKernels.reduce_row(Reduction::Max, x.data(), count), largest);
  expect("variance", count, kKernels.moments(x.data(), count).variance,
         squares / static_cast<double>(count));
  Numbers result(count);
  kKernels.reduce_columns(Reduction::Max, x.data(), 1, count, 1, result.data());
  expect("column max", count, result[0], largest);
  kKernels.softmax(Softmax::Plain, x.data(), 1, nullptr, result.data(), count);
  for (int64_t i = 0; i < count; ++i)
    expect("softmax", i, result[i], std::exp(x[i]) / exponentials);
}

// The top row of a 3x3 window with a padding of one, over an image of two rows.
void check_windows(int64_t channels) {
  constexpr int64_t kWidth = 11;
  const int64_t count = kWidth * channels;
  Numbers image = random_numbers(2 * count);
  image[count / 2] = NAN;
  const Numbers weights = random_numbers(9 * channels);
  const auto row_into = [&](Numbers& result) {
    return WindowRow{image.data(), {2, 3, 1, 1}, {kWidth, 3, 1, 1}, channels, 0,
                     kWidth,       result.data()};
  };
  Numbers convolved(count);
  Numbers maxima(count);
  Numbers averages(count);
  std::vector<int64_t> indices(count);
  kKernels.convolve_depthwise(row_into(convolved), weights.data(), {});
  kKernels.pool_max(row_into(maxima), indices.data());
  kKernels.pool_average(row_into(averages), {.counts_padding = true});
  for (int64_t i = 0; i < count; ++i) {
    const int64_t channel = i % channels;
    double weighted = 0;
    double sum = 0;
    double largest = -HUGE_VAL;
    for (int64_t tap = 3; tap < 9; ++tap) {
      const int64_t x = i / channels + tap % 3 - 1;
      if (x < 0 || x >= kWidth) continue;
      const double value = image[((tap / 3 - 1) * kWidth + x) * channels + channel];
      weighted += value * weights[tap * channels + channel];
      sum += value;
      largest = larger(largest, value);
    }
    expect("depthwise", i, convolved[i], weighted);
    expect("average pool", i, averages[i], sum / 9);
    expect("max pool", i, maxima[i], largest);
    expect("max pool's index", i, image[indices[i] * channels + channel], largest);
  }
}

void check_halves() {
  const Numbers numbers = {1.00048828125F, 1.00146484375F, 1.01171875F, 1e5F, -3e-8F, NAN, 0.5F};
  const double as_float16[] = {1, 1.001953125, 1.01171875, INFINITY, -0x1p-24, NAN, 0.5};
  const double as_bfloat16[] = {1, 1, 1.015625, 99840, -3e-8, NAN, 0.5};
  const int64_t count = std::ssize(numbers);
  std::vector<uint16_t> halves(count);
  Numbers back(count);
  kKernels.narrow_float16(numbers.data(), halves.data(), count);
  kKernels.widen_float16(halves.data(), back.data(), count);
  for (int64_t i = 0; i < count; ++i) expect("float16", i, back[i], as_float16[i]);
  kKernels.narrow_bfloat16(numbers.data(), halves.data(), count);
  kKernels.widen_bfloat16(halves.data(), back.data(), count);
  for (int64_t i = 0; i < count; ++i) expect("bfloat16", i, back[i], as_bfloat16[i]);
}

}  // namespace

int main() {
  std::puts(kKernels.name);
  check_maps();
  check_halves();
  for (int64_t size = 1; size <= kPanelWidth; ++size) {
    for (int64_t rows = 1; rows <= 2 * kKernels.tile_rows + 1; ++rows) check_product(rows, size);
    for (const float special : {0.0F, NAN, -INFINITY}) check_rows(size, special);
    check_windows(size);
  }
  return failures == 0 ? 0 : 1;
}
