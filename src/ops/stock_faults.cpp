// The calls that ExecuTorch 1.6's kernels reject or miscompute. A test holds these tables to the
// kernels themselves.
#include <algorithm>
#include <cmath>
#include <map>

#include <etlens/ops/operator_table.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/stock_runtime.h>

namespace etlens {
namespace {

constexpr std::string_view kQuantizedAdd = "quantized_decomposed::add.out";

struct StockCall {
  std::span<const Operand> operands;
  std::span<const Tensor> results;

  template <class T>
  const T* get(size_t index) const {
    return index < operands.size() ? std::get_if<T>(&operands[index]) : nullptr;
  }

  /// The result stands in for an operand that is no tensor, as for a factory.
  Tensor tensor(size_t index = 0) const {
    if (const auto* operand = get<Tensor>(index)) return *operand;
    return results.empty() ? Tensor() : results[0];
  }

  DType dtype(size_t index = 0) const { return tensor(index).dtype; }
  bool is_integral() const { return !is_inexact(dtype()); }

  std::optional<double> number(size_t index) const {
    if (const auto* integer = get<int64_t>(index)) return static_cast<double>(*integer);
    if (const auto* flag = get<bool>(index)) return *flag ? 1 : 0;
    return get<double>(index) != nullptr ? std::optional(*get<double>(index)) : std::nullopt;
  }

  size_t list_size(size_t index) const {
    const auto* list = get<std::vector<int64_t>>(index);
    return list != nullptr ? list->size() : 0;
  }

  /// Whether the first operand's dtype has no such number.
  bool cannot_hold(double value) const {
    return !std::isnan(value) && rounded_to(dtype(), value) != value;
  }
};

struct DtypeLimit {
  std::string_view ops;  // Without their namespace, and with spaces between.
  size_t operand;
  std::vector<DType> taken;
};

const std::vector<DtypeLimit>& dtype_limits() {
  using enum DType;
  const auto and_floats = [](std::vector<DType> dtypes) {
    dtypes.insert(dtypes.end(), {Float16, BFloat16, Float32, Float64});
    return dtypes;
  };
  static const std::vector<DtypeLimit> kLimits = {
      {"addmm.out arange.out arange.start_out argmax.out argmin.out bucketize.Tensor_out "
       "convolution.out grid_sampler_2d.out linear.out max_pool2d_with_indices.out mm.out "
       "topk.values _upsample_bilinear2d_aa.out upsample_bilinear2d.vec_out "
       "upsample_nearest2d.vec_out",
       0, and_floats({UInt8, Int8, Int16, Int32, Int64})},
      {"bucketize.Scalar_out bucketize.Tensor_out", 1,
       and_floats({UInt8, Int8, Int16, Int32, Int64})},
      {"_adaptive_avg_pool2d.out avg_pool2d.out", 0, and_floats({Int64})},
      {"_upsample_bicubic2d_aa.out", 0, and_floats({UInt8})},
      {"_log_softmax.out _softmax.out _native_batch_norm_legit.no_stats_out "
       "_native_batch_norm_legit.out _native_batch_norm_legit_no_training.out "
       "native_group_norm.out native_layer_norm.out",
       0, and_floats({})},
      {"_local_scalar_dense logit.out",
       0,
       {Bool, UInt8, Int8, Int16, Int32, Int64, Float32, Float64}},
      {"convolution_backward.out max_pool2d_with_indices_backward.grad_input", 0, and_floats({})},
      {"bmm.out", 0,
       and_floats({UInt8, Int8, Int16, Int32, Int64, Complex32, Complex64, Complex128})},
      {"_fft_r2c.out", 0, {Float32, Float64}},
      {"_fft_c2r.out", 0, {Complex64, Complex128}},
      {"_conj_physical.out", 0, {Complex32, Complex64, Complex128}},
      {"gather.out scatter.src_out scatter.value_out scatter_add.out", 2, {Int64}},
      {"masked_fill.Scalar_out masked_scatter.out masked_select.out", 1, {Bool}},
      {"choose_qparams.Tensor_out choose_qparams_per_token_asymmetric.out", 0, {Float32}},
      {"quantize_per_channel.out quantize_per_tensor.out quantize_per_tensor.Tensor_out "
       "quantize_per_token.out",
       0,
       {Float16, Float32, Float64}},
      {"quantize_per_channel.out quantize_per_tensor.Tensor_out quantize_per_token.out "
       "dequantize_per_tensor.Tensor_out",
       1,
       {Float64}},
      {"dequantize_per_channel.out dequantize_per_token.out", 1, {Float32, Float64}},
      {kQuantizedAdd, 0, {UInt8, Int8, Int16, Int32, Int64}},
      {"mixed_linear.out mixed_mm.out", 0, {Float16, Float32}},
      {"embedding_byte.out embedding_byte.dtype_out embedding_2bit.out embedding_2bit.dtype_out "
       "embedding_4bit.out embedding_4bit.dtype_out",
       1,
       {Float16, BFloat16, Float32}},
  };
  return kLimits;
}

bool is_common(DType dtype) {
  return dtype <= DType::Float64 || dtype == DType::Bool || dtype == DType::BFloat16;
}

bool has_operand_of_other_dtype(const StockCall& call) {
  return std::ranges::any_of(call.operands, [&](const Operand& operand) {
    const auto* tensor = std::get_if<Tensor>(&operand);
    return tensor != nullptr && tensor->dtype != call.dtype();
  });
}

bool has_real_number(const StockCall& call) {
  return call.get<double>(0) != nullptr || call.get<double>(1) != nullptr;
}

bool has_number_out_of_range(const StockCall& call) {
  if (!call.is_integral() || call.dtype() == DType::Bool || call.results.empty() ||
      call.results[0].dtype != call.dtype()) {
    return false;
  }
  for (size_t i = 1; i < call.operands.size(); ++i) {
    if (call.cannot_hold(std::floor(call.number(i).value_or(0)))) return true;
  }
  return false;
}

// Stock promotes two dtypes alike, where PyTorch lets a tensor of no dimensions give way.
bool promotes_otherwise(const StockCall& call, size_t first) {
  const Tensor a = call.tensor(first);
  const Tensor b = call.tensor(first + 1);
  const auto with_dimension = [](const Tensor& x) { return Tensor::without_data(x.dtype, {1}); };
  return Promotion().add(a).add(b).dtype() !=
         Promotion().add(with_dimension(a)).add(with_dimension(b)).dtype();
}

bool puts_along_one_dim(const StockCall& call) {
  const auto* indices = call.get<std::vector<std::optional<Tensor>>>(1);
  if (indices == nullptr) return false;
  const auto is_given = [](const std::optional<Tensor>& index) { return index.has_value(); };
  const auto index = std::ranges::find_if(*indices, is_given);
  return std::ranges::count_if(*indices, is_given) == 1 && index->value_or(Tensor()).rank() == 1 &&
         size_of(index->value_or(Tensor()).dtype) >= 4 &&
         call.tensor(2).rank() == call.tensor().rank();
}

struct KnownFault {
  std::string_view ops;
  StockFault::Kind kind;
  std::string_view cause;
  bool (*applies)(const StockCall&) = [](const StockCall&) { return true; };
};

std::span<const KnownFault> known_faults() {
  using enum DType;
  using enum StockFault::Kind;
  using C = const StockCall&;
  static const KnownFault kFaults[] = {
      {"amax.out amin.out _log_softmax.out", Rejected, "it takes no empty tensor",
       [](C call) { return call.tensor().numel() == 0; }},
      {"embedding_byte.dtype_out embedding_2bit.dtype_out embedding_4bit.dtype_out", Rejected,
       "it takes zero points only of its result's dtype",
       [](C call) { return call.dtype(2) != call.results[0].dtype; }},
      {"ceil.Scalar round.Scalar trunc.Scalar", Rejected, "it takes only floats",
       [](C call) { return call.get<double>(0) == nullptr; }},
      {"_to_copy.out _to_dim_order_copy.out", Rejected,
       "it converts only booleans, signed integers, uint8 and floats of 16 bits or more",
       [](C call) { return !is_common(call.dtype()) || !is_common(call.results[0].dtype); }},
      {"unfold_copy.out roll.out", Rejected, "it takes no tensor without dimensions",
       [](C call) { return call.tensor().rank() == 0; }},
      {"cumsum.out", Rejected, "it takes no negative dim of a tensor without dimensions",
       [](C call) { return call.tensor().rank() == 0 && call.number(1) < 0; }},
      {"sum.IntList_out", Rejected, "it takes no dim of a tensor without dimensions",
       [](C call) {
         return call.tensor().rank() == 0 && call.list_size(1) == 1 &&
                call.dtype() == call.results[0].dtype;
       }},
      {"roll.out", Rejected, "it needs a dim for each shift",
       [](C call) { return call.list_size(1) != call.list_size(2); }},
      {"_fft_r2c.out", Rejected, "it gives only one side of a spectrum",
       [](C call) { return call.number(3) == 0; }},
      {"convolution_backward.out", Rejected, "it takes only planes, and no transposed convolution",
       [](C call) { return call.tensor(2).rank() != 4 || call.number(7) != 0; }},
      {"sym_size.int", Rejected, "it takes no negative dim",
       [](C call) { return call.number(1) < 0; }},
      {"narrow_copy.out", Rejected, "it takes no negative start",
       [](C call) { return call.number(2) < 0; }},
      {"linear.out", Rejected, "it takes no vector for a matrix",
       [](C call) { return call.tensor(0).rank() < 2 || call.tensor(1).rank() < 2; }},
      {"index_put_", Rejected, "it takes only one vector of indices, and values of full rank",
       [](C call) { return !puts_along_one_dim(call); }},
      {"_native_batch_norm_legit.out", Rejected, "it cannot train",
       [](C call) { return call.number(5) != 0; }},
      {"_native_batch_norm_legit_no_training.out native_group_norm.out native_layer_norm.out",
       Rejected, "it takes parameters only of its input's dtype", has_operand_of_other_dtype},
      {"add.Scalar_out", Rejected, "it takes no number that widens the tensor's dtype",
       [](C call) { return call.results[0].dtype != call.dtype(); }},
      {"where.self_out", Rejected, "it promotes dtypes otherwise than PyTorch",
       [](C call) { return promotes_otherwise(call, 1); }},
      {"pow.Tensor_Tensor_out", Rejected, "it takes no booleans",
       [](C call) { return call.results[0].dtype == Bool; }},
      {"sym_min.Scalar sym_max.Scalar mod.Scalar", Rejected, "it takes only integers",
       has_real_number},
      {"add.Scalar mul.Scalar sub.Scalar floordiv.Scalar truediv.Scalar", Rejected,
       "it takes no booleans",
       [](C call) { return call.get<bool>(0) != nullptr || call.get<bool>(1) != nullptr; }},

      {"add.out", Miscomputed,
       "it applies alpha to the wrong operand when the first has one element",
       [](C call) {
         return call.number(2) != 1 && call.tensor(0).numel() == 1 && call.tensor(1).numel() != 1;
       }},
      {"max_pool2d_with_indices_backward.grad_input", Miscomputed,
       "it adds the gradients to whatever its result's memory held"},
      {"native_group_norm.out", Miscomputed,
       "its variance cancels where the mean is large beside the spread, and may give NaN"},
      {"native_layer_norm.out", Miscomputed, "it rounds eps to zero in float16",
       [](C call) { return call.dtype() == Float16 && call.number(4) < 0x1p-24; }},
      {"_cdist_forward.out _pdist_forward.out glu.out grid_sampler_2d.out prod.out prod.int_out "
       "convolution_backward.out "
       "_native_batch_norm_legit_no_training.out _native_batch_norm_legit.no_stats_out",
       Miscomputed, "it rounds each step to half precision",
       [](C call) { return is_half(call.dtype()); }},
      {"eq.Scalar_out ne.Scalar_out lt.Scalar_out le.Scalar_out gt.Scalar_out ge.Scalar_out",
       Miscomputed, "it does not round the number to the tensor's dtype, as PyTorch does",
       [](C call) {
         return is_half(call.dtype()) && call.cannot_hold(call.number(1).value_or(0));
       }},
      {"div.out_mode div.Scalar_mode_out", Miscomputed,
       "it does not round the quotient to half precision before it truncates, as PyTorch does",
       [](C call) {
         const auto* mode = call.get<std::string>(2);
         return is_half(call.dtype()) && mode != nullptr && *mode == "trunc";
       }},
      {"div.out_mode div.Scalar_mode_out", Miscomputed, "it truncates int64 in floating point",
       [](C call) {
         const auto* mode = call.get<std::string>(2);
         return call.results[0].dtype == Int64 && mode != nullptr && *mode == "trunc";
       }},
      {"pow.Scalar_out pow.Tensor_Scalar_out pow.Tensor_Tensor_out ceil.out floor.out trunc.out "
       "grid_sampler_2d.out _adaptive_avg_pool2d.out upsample_bilinear2d.vec_out "
       "_upsample_bilinear2d_aa.out _upsample_bicubic2d_aa.out",
       Miscomputed, "it computes integers in floating point, and loses their low digits",
       [](C call) { return !is_floating(call.results[0].dtype); }},
      {"fmod.Tensor_out", Miscomputed,
       "it computes integers in floating point, and loses their low digits",
       [](C call) { return call.results[0].dtype == Int64; }},
      {"sum.IntList_out", Miscomputed,
       "over a single dim it adds up in float32, whatever the dtype",
       [](C call) {
         return call.list_size(1) == 1 && call.dtype() == call.results[0].dtype &&
                size_of(call.dtype()) >= 4 && call.dtype() != Float32;
       }},
      {"remainder.Tensor_out remainder.Scalar_out", Miscomputed,
       "on integers it gives the dividend's sign, and not the divisor's",
       [](C call) { return !is_floating(call.results[0].dtype); }},
      {"sign.out", Miscomputed, "it keeps a NaN, where PyTorch gives 0",
       [](C call) { return !call.is_integral(); }},
      {"bmm.out", Miscomputed, "it leaves a product over no terms unwritten",
       [](C call) { return call.tensor().numel() == 0 && call.results[0].numel() > 0; }},
      {"var_mean.correction_out", Miscomputed, "it gives NaN as the mean of a single element",
       [](C call) { return call.tensor().numel() == call.results[0].numel(); }},
      {"var.correction_out var_mean.correction_out", Miscomputed,
       "it gives NaN for infinity when no degree of freedom is left",
       [](C call) {
         const int64_t groups = std::max<int64_t>(call.results[0].numel(), 1);
         const int64_t count = call.tensor().numel() / groups;
         return count > 1 && call.number(2).value_or(1) >= static_cast<double>(count);
       }},
      {"eq.Tensor_out ne.Tensor_out lt.Tensor_out le.Tensor_out gt.Tensor_out ge.Tensor_out "
       "maximum.out minimum.out",
       Miscomputed, "it promotes dtypes otherwise than PyTorch",
       [](C call) {
         return promotes_otherwise(call, 0) ||
                (call.is_integral() && is_floating(call.dtype(1)) && call.dtype(1) != Float32);
       }},
      {"add.out add.Scalar_out sub.out sub.Scalar_out clamp.out hardtanh.out constant_pad_nd.out "
       "fmod.Scalar_out masked_fill.Scalar_out",
       Miscomputed, "it fails on a number that the tensor's dtype cannot hold, or wraps it",
       has_number_out_of_range},
      {"choose_qparams.Tensor_out choose_qparams_per_token_asymmetric.out", Miscomputed,
       "it gives no scale below 6.1e-5, and 0.1 for zeros"},
  };
  return kFaults;
}

template <class Row>
std::multimap<std::string_view, const Row*> by_operator(std::span<const Row> rows) {
  std::multimap<std::string_view, const Row*> index;
  for (const Row& row : rows) {
    for (const std::string_view op : split(row.ops, ' ')) index.emplace(op, &row);
  }
  return index;
}

}  // namespace

std::optional<StockFault> stock_fault(const Operator& op, std::span<const Operand> operands,
                                      std::span<const Tensor> results) {
  static const auto kLimits = by_operator<DtypeLimit>(dtype_limits());
  static const auto kFaults = by_operator(known_faults());
  if (op.shape != nullptr && results.empty()) return std::nullopt;
  // A user's own operator may share its name with a built-in one of another namespace.
  if (OperatorTable::built_in().find(op.name) == nullptr) return std::nullopt;
  // Only the quantized add needs its namespace, to tell it from ATen's.
  const std::string_view name = op.name == kQuantizedAdd ? kQuantizedAdd : OpName(op.name).in_trace;
  const StockCall call{operands, results};
  for (auto [at, end] = kLimits.equal_range(name); at != end; ++at) {
    const DType dtype = call.dtype(at->second->operand);
    if (std::ranges::count(at->second->taken, dtype) > 0) continue;
    const std::string_view parameter = Signature(op.signature).parameters[at->second->operand].name;
    return StockFault{StockFault::Kind::Rejected,
                      format("it takes no {} as its {}", name_of(dtype), parameter)};
  }
  for (auto [at, end] = kFaults.equal_range(name); at != end; ++at) {
    const KnownFault& fault = *at->second;
    if (fault.applies(call)) return StockFault{fault.kind, std::string(fault.cause)};
  }
  return std::nullopt;
}

}  // namespace etlens
