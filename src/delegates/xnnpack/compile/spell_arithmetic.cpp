// Norms, reductions and powers, as means and elementwise nodes. Statistics are taken in float32.
#include <cmath>
#include <numbers>

#include <etlens/delegates/xnnpack/compile/legalize.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>

namespace etlens::xnnpack {
namespace {

using namespace compiler::decompositions;

// Without the rule, which takes a long mean apart for the sake of the stock kernel.
Term mean_over(const CallSite& at, const Term& x, const Term& dims, bool keeps_dims = true) {
  return at.emit("mean.dim", {x, dims, keeps_dims});
}

// The rounding of a mean would swamp the deviation of a nearly flat row, so it is taken out too.
Term recentered(const CallSite& at, const Term& roughly_centered, const Term& dims) {
  return roughly_centered - mean_over(at, roughly_centered, dims);
}

// No dimensions stands for all of them.
List reduced_dims(const CallSite& at) {
  return at[1].items().empty() ? Term(first_axes(at[0].rank())).items() : at[1].items();
}

Term count_of(const Term& x, const List& dims) {
  Term count = 1;
  for (const Term& dim : dims) count = count * x.size(dim.integer());
  return count;
}

// The node reduces two dimensions at most.
Term mean_in_steps(const CallSite& at) {
  std::vector<int64_t> dims = Term(reduced_dims(at)).integers();
  if (dims.size() <= 2 || !at[3].is_none()) return {};
  for (int64_t& dim : dims) dim = at[0].wrap(dim);
  std::ranges::sort(dims);
  const std::vector<int64_t> last(dims.end() - 2, dims.end());
  dims.resize(dims.size() - 2);
  return mean_over(at, mean_over(at, at[0], last, at[2].flag()), dims, at[2].flag());
}

// The mean of the means of blocks, and of what is left over.
Term long_mean_in_blocks(const CallSite& at) {
  constexpr int64_t kBlock = 1024;
  const List dims = reduced_dims(at);
  const auto long_dim = std::ranges::find_if(dims, [&](const Term& dim) {
    return at[0].size(dim.integer()).known_integer() > kLongestMean;
  });
  if (long_dim == dims.end() || at.type(at[0]).dynamic_size_count() > 1) return {};
  const int64_t dim = at[0].wrap(long_dim->integer());
  const int64_t size = at[0].size(dim).integer();
  const int64_t whole = size / kBlock * kBlock;
  const Term blocks = unflatten(at[0].slice(dim, 0, whole), dim, {size / kBlock, kBlock});
  Term mean = mean_over(at, mean_over(at, blocks, List{dim + 1}, false), dims, at[2].flag());
  if (whole == size) return mean;
  const Term rest = mean_over(at, at[0].slice(dim, whole, size), dims, at[2].flag());
  const double share = static_cast<double>(whole) / static_cast<double>(size);
  return mean * share + rest * (1 - share);
}

Term sum_as_mean(const CallSite& at) {
  const List dims = reduced_dims(at);
  Term x = at[0];
  // The mean of nothing is NaN, so a dimension that may be empty gains a zero.
  for (const Term& dim : dims) {
    if (!x.may_have_size(dim.integer(), 0)) continue;
    List amounts(2 * (x.rank() - x.wrap(dim.integer())), Term(0));
    amounts.back() = 1;
    x = x.op("constant_pad_nd", {Term(amounts)});
  }
  return mean_over(at, x, dims, at[2].flag()) * count_of(x, dims);
}

Term variance_as_means(const CallSite& at) {
  const List dims = reduced_dims(at);
  const Term count = count_of(at[0], dims);
  const Term centered = recentered(at, at[0] - mean_over(at, at[0], dims), dims);
  Term biased = mean_over(at, centered * centered, dims, at[3].flag());
  const double correction = or_else(at[2], 1).real();
  if (correction == 0) return biased;
  if (count.known_integer())
    return biased * (count.real() / std::max(count.real() - correction, 0.0));
  const Term total = at.full({}, count, biased.dtype());
  return biased * (total / (total - correction).op("clamp", {0}));
}

// The stock kernel is somewhat faster on one thread, but would cut the call twice in each layer.
Term spelled_layer_norm(const CallSite& at) {
  const Term x = widened(at[0]);
  const Term dims = last_dims(x, std::ssize(at[1].items()));
  const Term mean = mean_over(at, x, dims);
  const Term centered = recentered(at, x - mean, dims);
  const Term inverse = (mean_over(at, centered * centered, dims) + at[4]).op("rsqrt");
  return List{scale_and_shift(centered * inverse, at[2], at[3]).to(at[0].dtype()), mean, inverse};
}

// Only the means of the channels are regrouped, so an image stays channels-last.
Term spelled_group_norm(const CallSite& at) {
  const Term x = widened(at[0]);
  const Term& groups = at[1];
  const Term channels = x.size(1);
  const List grouped = {x.size(0), groups, floor_divide(channels, groups)};
  List spread(x.rank(), Term(1));
  spread[0] = x.size(0);
  spread[1] = channels;
  const auto group_means = [&](const Term& y) {
    Term means = y.rank() > 2 ? mean_over(at, y, last_dims(y, y.rank() - 2)) : y;
    if (equals(grouped[2], 1)) return means;
    return mean_over(at, means.reshape(grouped), List{2}).expand(grouped).reshape(spread);
  };
  // A sum over an image drifts, which would swamp the deviation of a flat one. So the error of the
  // mean is measured too, and taken out.
  const Term centered = x - group_means(x);
  const Term error = group_means(centered);
  const Term variance = (group_means(centered * centered) - error * error).op("clamp", {0});
  const Term factor = scale_and_shift((variance + at[4]).op("rsqrt"), per_channel(at[2], x), {});
  const Term shift = or_else(per_channel(at[3], x), 0) - error * factor;
  return (centered * factor + shift).to(at[0].dtype());
}

Term spelled_batch_norm(const CallSite& at) {
  const auto wide = [&](size_t i) { return at[i].is_none() ? Term() : widened(at[i]); };
  const Term scale = scale_and_shift(1 / (wide(4) + at[6]).op("sqrt"), wide(1), {});
  const Term shift = or_else(wide(2), 0) - wide(3) * scale;
  const Term& x = at[0];
  return x * per_channel(scale.to(x.dtype()), x) + per_channel(shift.to(x.dtype()), x);
}

Term whole_power(const Term& x, int64_t exponent) {
  if (exponent == 1) return x;
  const Term half = whole_power(x * x, exponent / 2);
  return exponent % 2 == 1 ? half * x : half;
}

Term spelled_power(const CallSite& at) {
  constexpr double kLargestExponent = 16;
  const double exponent = at[1].real();
  const double size = std::abs(exponent);
  if (size == 0 || size > kLargestExponent || 2 * size != std::floor(2 * size)) return {};
  if (exponent == 2) return at[0] * at[0];
  const Term x = widened(at[0]);
  const Term base = exponent < 0 ? 1 / x : x;
  const auto whole = static_cast<int64_t>(size);
  Term power = whole > 0 ? whole_power(base, whole) : Term(1);
  if (size != std::floor(size)) power = power * careful_root(base);
  return power.to(at[0].dtype());
}

Term spelled_elu(const CallSite& at) {
  if ((equals(at[2], 1) && equals(at[3], 1)) || at[3].real() <= 0) return {};
  const double inner = at[3].real();
  const Term x = inner == 1 ? widened(at[0]) : widened(at[0]) * inner;
  return (x.op("elu", {at[1].real() * inner}) * (at[2].real() / inner)).to(at[0].dtype());
}

// XNNPACK would add up in float16, and overflow.
Term average_in_float32(const CallSite& at) {
  return at[0].dtype() == DType::Float32 ? Term() : in_float32(at).to(at[0].dtype());
}

Term spelled_glu(const CallSite& at) {
  const int64_t dim = at[1].integer();
  const int64_t half = at[0].size(dim).integer() / 2;
  return at[0].slice(dim, 0, half) * at[0].slice(dim, half, Term()).op("sigmoid");
}

// A weight of bytes is then widened inside the call, just before it is used.
Term cast_as_conversion(const CallSite& at) {
  if (at[0].dtype() != DType::Int8 || !at.function.is_known(at[0].argument()) ||
      at.result_type().dtype != DType::Float32 || at.type(at[0]).quantization) {
    return {};
  }
  return at[0].op("quantized_decomposed.dequantize_per_tensor.default",
                  {1.0, 0, INT8_MIN, INT8_MAX, DType::Int8});
}

}  // namespace

// x * (1 + tanh(u)) / 2 is x * sigmoid(2 * u).
Term spelled_tanh_gelu(const Term& x) {
  const double factor = 2 * std::sqrt(2 / std::numbers::pi);
  const Term wide = widened(x);
  return (wide * (wide * (wide * wide * (0.044715 * factor) + factor)).op("sigmoid")).to(x.dtype());
}

void add_arithmetic_spellings(Spellings& spellings) {
  spellings.insert({
      {"aten::_native_batch_norm_legit_no_training.out", spelled_batch_norm},
      {"aten::_to_copy.out", cast_as_conversion},
      {"aten::avg_pool2d.out", average_in_float32},
      {"aten::elu.out", spelled_elu},
      {"aten::glu.out", spelled_glu},
      {"aten::group_norm.out", spelled_group_norm},
      {"aten::mean.out", mean_in_steps},
      {"aten::mean.out", long_mean_in_blocks},
      {"aten::mul.Scalar_out", [](const CallSite& at) { return at[0] * at[1]; }},
      {"aten::native_layer_norm.out", spelled_layer_norm},
      {"aten::pow.Tensor_Scalar_out", spelled_power},
      {"aten::reciprocal.out", [](const CallSite& at) { return 1 / at[0]; }},
      {"aten::sum.IntList_out", sum_as_mean},
      {"aten::var.correction_out", variance_as_means},
  });
}

}  // namespace etlens::xnnpack
