#include <set>

#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/core/text.h>

namespace etlens::comparing {
namespace {

class NameSet {
 public:
  explicit NameSet(std::string_view words) {
    for (const std::string_view word : split(words, ' ')) names_.insert(word);
  }

  bool has(const Node& node) const { return names_.contains(plain_name(node)); }

 private:
  std::set<std::string_view> names_;
};

const Tensor* tensor_at(std::span<const Value> operands, size_t index) {
  return index < operands.size() ? std::get_if<Tensor>(&operands[index]) : nullptr;
}

}  // namespace

std::string_view plain_name(const Node& node) {
  std::string_view name = base_name_of_op(node.op);
  if (name.starts_with('_')) name.remove_prefix(1);
  if (name.ends_with('_')) name.remove_suffix(1);
  if (name.ends_with("_copy")) name.remove_suffix(5);
  return name;
}

bool is_selection(const Node& node) {
  static const NameSet kNames(
      "alias as_strided cat chunk clone clone_dim_order constant_pad_nd contiguous copy detach "
      "diagonal embedding expand flatten flip gather index index_select lift_fresh masked_fill "
      "masked_scatter masked_select narrow permute pixel_shuffle pixel_unshuffle reflection_pad1d "
      "reflection_pad2d reflection_pad3d repeat replication_pad1d replication_pad2d "
      "replication_pad3d reshape roll select select_scatter slice slice_scatter split "
      "split_with_sizes squeeze stack t transpose tril triu unbind unflatten unfold unsqueeze "
      "upsample_nearest2d view where");
  return kNames.has(node);
}

bool is_choice(const Node& node) {
  static const NameSet kNames("masked_fill where");
  return kNames.has(node);
}

bool is_cast(const Node& node) {
  static const NameSet kNames("to to_dim_order");
  return kNames.has(node);
}

bool is_guard(const Node& node) {
  static const NameSet kNames(
      "clamp clamp_max clamp_min empty_like eq fill full_like index_put isfinite isinf isnan "
      "nan_to_num ne ones_like scatter sym_numel sym_size zeros_like");
  return is_selection(node) || kNames.has(node);
}

bool is_ordering(const Node& node) {
  static const NameSet kNames("ge gt le lt sign signbit");
  return kNames.has(node);
}

bool takes_masks(const Node& node) {
  static const NameSet kNames(
      "amax argmax custom_sdpa exp max max_pool2d max_pool2d_with_indices maximum safe_softmax "
      "scaled_dot_product_attention sdpa_with_kv_cache softmax topk");
  return kNames.has(node);
}

bool is_quantize(const Node& node) { return plain_name(node).starts_with("quantize_"); }
bool is_dequantize(const Node& node) { return plain_name(node).starts_with("dequantize_"); }

bool quantizes(const Graph& graph) {
  bool found = false;
  graph.for_each_node([&](const Node& node, const Graph&) {
    found |= is_dequantize(node) || is_quantizer_op(node);
  });
  return found;
}

Arithmetic arithmetic_of(const Node& node) {
  static const NameSet kExact(
      "abs amax amin any argmax argmin ceil clamp eq floor ge gt hardtanh isinf isnan le "
      "logical_and logical_not logical_or lt max max_pool2d max_pool2d_with_indices maximum min "
      "minimum ne neg nonzero relu round sign sort topk trunc");
  static const NameSet kApproximated(
      "acos acosh asinh atanh cos elu erf expm1 gelu hardsigmoid hardswish log log10 log1p log2 "
      "logit mish sigmoid silu sin sinh softplus tan tanh");
  static const NameSet kElementwise(
      "add arange asin atan atan2 cosh div exp floor_divide fmod full full_like leaky_relu mul "
      "ones pow prelu reciprocal remainder rsqrt rsub scalar_tensor sqrt sub zeros");
  if (is_selection(node) || kExact.has(node)) return Arithmetic::Exact;
  if (is_quantize(node) || node.op.starts_with("quantized_decomposed.add")) {
    return Arithmetic::Quantizing;
  }
  if (is_dequantize(node) || is_cast(node) || kElementwise.has(node)) {
    return Arithmetic::Elementwise;
  }
  return kApproximated.has(node) ? Arithmetic::Approximated : Arithmetic::Accumulating;
}

bool is_product(const Node& node) {
  const std::string_view name = plain_name(node);
  return name.starts_with("conv") || name.ends_with("mm") || name == "linear" || name == "matmul";
}

int64_t reduction_length(const Node& node, std::span<const Value> operands, const Tensor& result) {
  const std::string_view name = plain_name(node);
  const Tensor* source = tensor_at(operands, name == "addmm" || name == "baddbmm" ? 1 : 0);
  if (source == nullptr || source->numel() == 0 || source->rank() == 0) return 1;
  const Tensor* filter = tensor_at(operands, 1);
  if (name.starts_with("conv") && filter != nullptr && result.rank() > 1) {
    return filter->numel() / std::max<int64_t>(result.sizes[1], 1);
  }
  if (is_product(node)) return source->sizes.back();
  if (name == "native_group_norm") return source->numel() / source->sizes[0];
  const int64_t shrinkage = source->numel() / std::max<int64_t>(result.numel(), 1);
  return shrinkage > 1 ? shrinkage : *std::max_element(source->sizes.begin(), source->sizes.end());
}

std::optional<double> number_argument(const Node& node, std::string_view name) {
  const Argument* argument = node.find_input(name);
  if (argument == nullptr) return std::nullopt;
  if (const auto* real = argument->get_if<double>()) return *real;
  if (const auto* integer = argument->get_if<int64_t>()) return static_cast<double>(*integer);
  if (const auto* flag = argument->get_if<bool>()) return *flag ? 1 : 0;
  return std::nullopt;
}

bool is_unrepeatable(const Node& node) {
  static const NameSet kNames(
      "bernoulli empty empty_dim_order empty_like empty_permuted empty_strided exponential "
      "multinomial normal rand rand_like randint randn randn_like randperm uniform");
  const std::string_view name = plain_name(node);
  if (name.ends_with("dropout")) return number_argument(node, "train") != 0;
  return kNames.has(node) || (name == "topk" && number_argument(node, "sorted") == 0);
}

bool pick_equal_elements(const Node& node, const Tensor& source, const Tensor& a, const Tensor& b) {
  static const NameSet kPickers("argmax argmin argsort cummax cummin max min sort topk");
  const std::string_view name = plain_name(node);
  const bool is_pool = name.find("max_pool") != std::string_view::npos;
  const auto rank = static_cast<int64_t>(source.rank());
  if ((!is_pool && !kPickers.has(node)) || rank == 0 || source.numel() == 0) return false;

  // An index counts through the dimensions from `first` to `last`.
  int64_t first = rank - 1;
  int64_t last = rank - 1;
  if (is_pool) {
    first = rank - (name.find("3d") != std::string_view::npos ? 3 : 2);
  } else if (const auto dim = number_argument(node, "dim")) {
    first = last = (static_cast<int64_t>(*dim) + rank) % rank;
  } else if (name == "argmax" || name == "argmin") {
    first = 0;
  }
  int64_t outer = 1;
  int64_t inner = 1;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (dim < first) outer *= source.sizes[dim];
    if (dim > last) inner *= source.sizes[dim];
  }
  const int64_t length = source.numel() / outer / inner;
  const std::vector<double> elements = source.to_doubles();
  const std::vector<double> ours = a.to_doubles();
  const std::vector<double> theirs = b.to_doubles();
  for (int64_t i = 0; i < std::ssize(ours); ++i) {
    if (ours[i] == theirs[i]) continue;
    const auto [low, high] = std::minmax(ours[i], theirs[i]);
    if (low < 0 || high >= static_cast<double>(length)) return false;
    const auto picked = [&](double index) {
      const int64_t row = i / (a.numel() / outer) * length + static_cast<int64_t>(index);
      return elements[row * inner + i % inner];
    };
    if (picked(low) != picked(high)) return false;
  }
  return true;
}

}  // namespace etlens::comparing
