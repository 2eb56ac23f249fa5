#include <algorithm>
#include <map>
#include <numeric>

#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/decompose/result_sizes.h>
#include <etlens/ops/views.h>

namespace etlens::compiler {
namespace {

using Size = SizeExpression;
using Shapes = std::vector<Shape>;

// The arguments of one call, by their position in its signature.
struct SizedCall {
  Lowering& lowering;
  const Term::List& arguments;

  const Term& operator[](size_t index) const { return arguments.at(index); }
  const Shape& shape_of(const Term& tensor) const { return lowering.facts(tensor).sizes; }
  Shape shape(size_t index = 0) const { return shape_of((*this)[index]); }
  Size number(const Term& term) const { return lowering.facts_or_literal(term).number.value(); }
  Size number(size_t index) const { return number((*this)[index]); }
  size_t dim(size_t index) const { return (*this)[0].wrap((*this)[index].integer()); }

  Shape numbers(size_t index) const {
    Shape numbers;
    for (const Term& item : (*this)[index].items()) numbers.push_back(number(item));
    return numbers;
  }

  /// A layer's setting, such as a stride, which may be given once for all axes.
  Size setting(size_t index, size_t axis) const {
    const Shape all = numbers(index);
    return all.at(all.size() == 1 ? 0 : axis);
  }
};

Size element_count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), Size(1), std::multiplies<>());
}

// Of two sizes that broadcast, a static one other than 1 decides. Two dynamic ones that differ as
// expressions are equal, or one of them is 1.
Shape broadcast_shape(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  auto size = a.end() - std::ssize(b);
  for (const Size& other : b) {
    if (*size == 1 || (other.constant() && other != 1)) *size = other;
    if (!size->constant() && !other.constant()) *size = max_of(*size, other);
    ++size;
  }
  return a;
}

Shape elementwise_sizes(const SizedCall& call) {
  Shape shape;
  for (const Term& argument : call.arguments) {
    if (argument.is_tensor()) shape = broadcast_shape(shape, call.shape_of(argument));
  }
  return shape;
}

Shape replaced(Shape shape, size_t dim, const Size& size) {
  if (!shape.empty()) shape.at(dim) = size;
  return shape;
}

Shape followed_by(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape without_last(Shape shape, size_t count) {
  shape.resize(shape.size() - count);
  return shape;
}

template <class Predicate>
Shape without_dims(const Shape& shape, Predicate is_dropped) {
  Shape kept;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (!is_dropped(dim)) kept.push_back(shape[dim]);
  }
  return kept;
}

bool is_listed_dim(const SizedCall& call, size_t index, size_t dim) {
  return std::ranges::any_of(call[index].integers(), [&](int64_t listed) {
    return static_cast<size_t>(call[0].wrap(listed)) == dim;
  });
}

Shape view_sizes(const SizedCall& call) {
  Shape shape = call.numbers(1);
  const auto open = std::ranges::find(shape, Size(-1));
  if (open == shape.end()) return shape;
  Shape source = call.shape();
  Size rest = 1;
  for (const Size& size : shape) {
    if (&size == &*open) continue;
    const auto same = std::ranges::find(source, size);
    same != source.end() ? * same = 1 : rest = rest * size;
  }
  *open = floor_divide(element_count_of(source), rest);
  return shape;
}

Shape expand_sizes(const SizedCall& call) {
  Shape shape = call.numbers(1);
  auto size = shape.end() - call[0].rank();
  for (const Size& own : call.shape()) {
    if (*size == -1) *size = own;
    ++size;
  }
  return shape;
}

Shape permute_sizes(const SizedCall& call) {
  const Shape source = call.shape();
  Shape shape;
  for (const int64_t dim : call[1].integers()) shape.push_back(source[call[0].wrap(dim)]);
  return shape;
}

Shape transpose_sizes(const SizedCall& call) {
  Shape shape = call.shape();
  if (call.arguments.size() == 1) std::ranges::reverse(shape);
  if (call.arguments.size() > 1 && !shape.empty())
    std::swap(shape[call.dim(1)], shape[call.dim(2)]);
  return shape;
}

Shape with_new_dim(Shape shape, int64_t dim, const Size& size) {
  shape.insert(shape.begin() + static_cast<int64_t>(wrap_dim(dim, shape.size() + 1)), size);
  return shape;
}

Shape slice_sizes(const SizedCall& call) {
  const Size size = call.shape().at(call.dim(1));
  const auto place = [&](size_t index, const Size& otherwise) {
    constexpr int64_t kBeyondAnySize = int64_t{1} << 40;
    if (call[index].is_none()) return otherwise;
    Size given = call.number(index);
    if (const auto literal = given.constant()) {
      given = std::clamp(*literal, -kBeyondAnySize, kBeyondAnySize);
    }
    return choice_of(is_at_least(given, 0), given, max_of(given + size, 0));
  };
  const Size length = min_of(max_of(min_of(place(3, size), size) - place(2, 0), 0), size);
  const Size step = min_of(call.number(4), INT32_MAX);
  return replaced(call.shape(), call.dim(1), floor_divide(length + step - 1, step));
}

Shape diagonal_sizes(const SizedCall& call) {
  const Shape source = call.shape();
  const Size offset = call.number(1);
  const Size length = min_of(source.at(call.dim(2)) + min_of(offset, 0),
                             source.at(call.dim(3)) - max_of(offset, 0));
  const auto is_taken = [&](size_t dim) { return dim == call.dim(2) || dim == call.dim(3); };
  return followed_by(without_dims(source, is_taken), {max_of(length, 0)});
}

Shape unfold_sizes(const SizedCall& call) {
  const Shape source = call.shape();
  if (source.empty()) return {call.number(2)};
  const Size count = floor_divide(source[call.dim(1)] - call.number(2), call.number(3)) + 1;
  return followed_by(replaced(source, call.dim(1), count), {call.number(2)});
}

Shape repeat_sizes(const SizedCall& call) {
  Shape shape = call.numbers(1);
  const Shape source = call.shape();
  const auto own = shape.end() - std::ssize(source);
  std::transform(source.begin(), source.end(), own, own, std::multiplies<>());
  return shape;
}

Shape cat_sizes(const SizedCall& call) {
  const Term::List parts = call[0].items();
  const Term widest = std::ranges::max(parts, {}, &Term::rank);
  const size_t dim = widest.wrap(call[1].integer());
  Size total = 0;
  for (const Term& part : parts) {
    if (part.rank() == widest.rank()) total = total + call.shape_of(part).at(dim);
  }
  return replaced(call.shape_of(widest), dim, total);
}

Shape pad_sizes(const SizedCall& call) {
  Shape shape = call.shape();
  const Shape amounts = call.numbers(1);
  for (size_t i = 0; i < amounts.size(); ++i) {
    Size& size = shape.at(shape.size() - 1 - i / 2);
    size = size + amounts[i];
  }
  return shape;
}

template <bool kShuffles>
Shape pixel_sizes(const SizedCall& call) {
  const Shape source = call.shape();
  const Size factor = call.number(1);
  const auto scaled = [&](const Size& size, bool grows) {
    return grows ? size * factor : floor_divide(size, factor);
  };
  const auto last = source.end() - 3;
  return followed_by(without_last(source, 3),
                     {scaled(scaled(last[0], !kShuffles), !kShuffles), scaled(last[1], kShuffles),
                      scaled(last[2], kShuffles)});
}

// The indices' common shape takes the place of the indexed dimensions if those are neighbours, and
// otherwise comes first.
Shape index_sizes(const SizedCall& call) {
  const Shape source = call.shape();
  Shape picked;
  std::vector<size_t> indexed;
  size_t next = 0;
  for (const Term& index : call[1].items()) {
    if (index.is_none()) {
      ++next;
      continue;
    }
    require(index.dtype() != DType::Bool && index.dtype() != DType::UInt8,
            "a mask stands where indices should");
    picked = broadcast_shape(picked, call.shape_of(index));
    indexed.push_back(next++);
  }
  Shape shape = without_dims(source, [&](size_t dim) { return std::ranges::count(indexed, dim); });
  const bool are_neighbours = !indexed.empty() && indexed.back() - indexed[0] < indexed.size();
  shape.insert(shape.begin() + (are_neighbours ? static_cast<int64_t>(indexed[0]) : 0),
               picked.begin(), picked.end());
  return shape;
}

Size count_up_to(const SizedCall& call, const Size& most) {
  const std::optional<int64_t> bound = call.lowering.symbols().upper_bound(most);
  return call.lowering.symbols().unknown({0, bound ? static_cast<double>(*bound) : kInfinity});
}

Shape repeat_interleave_sizes(const SizedCall& call) {
  if (!call[1].is_none()) return {call.number(1)};
  const std::optional<Tensor>& repeats = call.lowering.facts(call[0]).constant;
  if (!repeats) return {call.lowering.symbols().unknown({0, kInfinity})};
  const std::vector<double> counts = repeats->to_doubles();
  return {truncate_to_integer(std::accumulate(counts.begin(), counts.end(), 0.0))};
}

Shape arange_sizes(const SizedCall& call) {
  if (call.arguments.size() == 1) return {max_of(ceil_of(call.number(0)), 0)};
  return {max_of(ceil_divide(call.number(1) - call.number(0), call.number(2)), 0)};
}

// The second argument lists the dimensions, or stands for all of them.
template <size_t kKeepIndex>
Shape reduction_sizes(const SizedCall& call) {
  Shape shape = call.shape();
  const auto is_reduced = [&](size_t dim) {
    return call[1].items().empty() || is_listed_dim(call, 1, dim);
  };
  if (!call[kKeepIndex].flag()) return without_dims(shape, is_reduced);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (is_reduced(dim)) shape[dim] = 1;
  }
  return shape;
}

// The first operand's sizes, with the last replaced by one of the next operand.
template <size_t kFirst>
Shape product_sizes(const SizedCall& call) {
  return followed_by(without_last(call.shape(kFirst), 1), {call.shape(kFirst + 1).back()});
}

Shape linear_sizes(const SizedCall& call) {
  return followed_by(without_last(call.shape(0), 1), without_last(call.shape(1), 1));
}

Size window_count(const Size& size, const Size& extent, const Size& stride, const Size& padding,
                  bool rounds_up) {
  const Size last =
      floor_divide(size + padding * 2 - extent + (rounds_up ? stride - 1 : 0), stride);
  // The last window must start before the padding at the end.
  return rounds_up ? last + 1 - is_at_least(last * stride, size + padding) : last + 1;
}

Shape convolution_sizes(const SizedCall& call) {
  Shape shape = call.shape(0);
  const Shape weight = call.shape(1);
  const bool is_transposed = call[6].flag();
  const size_t count = weight.size() - 2;
  shape[shape.size() - count - 1] = is_transposed ? weight[1] * call.number(8) : weight[0];
  for (size_t axis = 0; axis < count; ++axis) {
    Size& size = shape[shape.size() - count + axis];
    const Size stride = call.setting(3, axis);
    const Size padding = call.setting(4, axis);
    const Size extent = call.setting(5, axis) * (weight[2 + axis] - 1) + 1;
    size = is_transposed ? (size - 1) * stride - padding * 2 + extent + call.setting(7, axis)
                         : window_count(size, extent, stride, padding, false);
  }
  return shape;
}

template <bool kDilates>
Shape pool_sizes(const SizedCall& call) {
  Shape shape = call.shape();
  for (size_t axis = 0; axis < 2; ++axis) {
    Size& size = shape[shape.size() - 2 + axis];
    const Size kernel = call.setting(1, axis);
    size = window_count(size, kDilates ? call.setting(4, axis) * (kernel - 1) + 1 : kernel,
                        call[2].items().empty() ? kernel : call.setting(2, axis),
                        call.setting(3, axis), call[kDilates ? 5 : 4].flag());
  }
  return shape;
}

// By the sizes in the second argument, or else by the factors in the last.
Shape resized_plane_sizes(const SizedCall& call) {
  Shape shape = call.shape();
  for (size_t axis = 0; axis < 2; ++axis) {
    Size& size = shape[shape.size() - 2 + axis];
    size = call[1].items().empty() ? floor_of(size * call.setting(call.arguments.size() - 1, axis))
                                   : call.setting(1, axis);
  }
  return shape;
}

template <int64_t kPerByte>
Shape quantized_embedding_sizes(const SizedCall& call) {
  return followed_by(call.shape(5), {call.shape(0).back() * kPerByte});
}

struct SizeRule {
  std::string_view ops;  // Without their namespace, and with spaces between.
  Shape (*sizes)(const SizedCall&);
  Shape (*later_sizes)(const SizedCall&) = nullptr;  // If results after the first differ from it.
};

std::span<const SizeRule> size_rules() {
  using C = const SizedCall&;
  constexpr auto kLikeFirst = [](C call) { return call.shape(); };
  static const SizeRule kRules[] = {
      {"bucketize.Tensor_out copy.out index_put.out scatter.src_out scatter.value_out "
       "scatter_add.out select_scatter.out slice_scatter.out dequantize_per_channel.out "
       "dequantize_per_tensor.Tensor_out dequantize_per_token.out quantize_per_channel.out "
       "quantize_per_tensor.Tensor_out quantize_per_token.out",
       kLikeFirst},
      {"any.all_out bucketize.Scalar_out max.unary_out mean.dtype_out min.unary_out prod.out",
       [](C) { return Shape(); }},
      {"empty.out _empty_dim_order.out full.out ones.out rand.out randn.out zeros.out",
       [](C call) { return call.numbers(0); }},
      {"arange.out arange.start_out", arange_sizes},

      {"view_copy.out", view_sizes},
      {"expand_copy.out", expand_sizes},
      {"as_strided_copy.out", [](C call) { return call.numbers(1); }},
      {"permute_copy.out", permute_sizes},
      {"t_copy.out transpose_copy.int_out", transpose_sizes},
      {"unsqueeze_copy.out",
       [](C call) { return with_new_dim(call.shape(), call[1].integer(), 1); }},
      {"squeeze_copy.dim_out squeeze_copy.dims_out",
       [](C call) {
         return without_dims(call.shape(), [&](size_t dim) {
           return call.shape()[dim] == 1 && is_listed_dim(call, 1, dim);
         });
       }},
      {"select_copy.int_out",
       [](C call) {
         return without_dims(call.shape(), [&](size_t dim) { return dim == call.dim(1); });
       }},
      {"slice_copy.Tensor_out", slice_sizes},
      {"narrow_copy.out",
       [](C call) { return replaced(call.shape(), call.dim(1), call.number(3)); }},
      {"diagonal_copy.out", diagonal_sizes},
      {"unfold_copy.out", unfold_sizes},
      {"view_as_real_copy.out", [](C call) { return followed_by(call.shape(), {2}); }},
      {"repeat.out", repeat_sizes},
      {"cat.out", cat_sizes},
      {"stack.out",
       [](C call) {
         const Term::List parts = call[0].items();
         return with_new_dim(call.shape_of(parts[0]), call[1].integer(), std::ssize(parts));
       }},
      {"constant_pad_nd.out reflection_pad1d.out reflection_pad2d.out reflection_pad3d.out "
       "replication_pad1d.out replication_pad2d.out replication_pad3d.out",
       pad_sizes},
      {"pixel_shuffle.out", pixel_sizes<true>},
      {"pixel_unshuffle.out", pixel_sizes<false>},

      {"gather.out", [](C call) { return call.shape(2); }},
      {"index_select.out",
       [](C call) { return replaced(call.shape(), call.dim(1), element_count_of(call.shape(2))); }},
      {"index.Tensor_out", index_sizes},
      {"embedding.out", [](C call) { return followed_by(call.shape(1), {call.shape(0).back()}); }},
      {"embedding_byte.out embedding_byte.dtype_out", quantized_embedding_sizes<1>},
      {"embedding_4bit.out embedding_4bit.dtype_out", quantized_embedding_sizes<2>},
      {"embedding_2bit.out embedding_2bit.dtype_out", quantized_embedding_sizes<4>},
      {"masked_scatter.out", [](C call) { return broadcast_shape(call.shape(0), call.shape(1)); }},
      {"masked_select.out",
       [](C call) { return Shape{count_up_to(call, element_count_of(elementwise_sizes(call)))}; }},
      {"nonzero.out",
       [](C call) {
         return Shape{count_up_to(call, element_count_of(call.shape())), call[0].rank()};
       }},
      {"repeat_interleave.Tensor_out", repeat_interleave_sizes},

      {"amax.out amin.out any.out argmax.out argmin.out max.dim_max mean.out min.dim_min "
       "prod.int_out sum.IntList_out",
       reduction_sizes<2>},
      {"any.dims_out",
       [](C call) {
         return call[1].is_list() && call[1].items().empty() ? call.shape()
                                                             : reduction_sizes<2>(call);
       }},
      {"var.correction_out var.out var_mean.correction_out", reduction_sizes<3>},
      {"topk.values", [](C call) { return replaced(call.shape(), call.dim(2), call.number(1)); }},
      {"glu.out",
       [](C call) {
         return replaced(call.shape(), call.dim(1), floor_divide(call.shape()[call.dim(1)], 2));
       }},

      {"bmm.out mm.out mixed_mm.out", product_sizes<0>},
      {"addmm.out", product_sizes<1>},
      {"linear.out mixed_linear.out", linear_sizes},
      {"_cdist_forward.out",
       [](C call) {
         const Shape batch =
             broadcast_shape(without_last(call.shape(0), 2), without_last(call.shape(1), 2));
         return followed_by(batch, {call.shape(0).end()[-2], call.shape(1).end()[-2]});
       }},
      {"_pdist_forward.out",
       [](C call) { return Shape{floor_divide(call.shape()[0] * (call.shape()[0] - 1), 2)}; }},
      {"convolution.out", convolution_sizes},
      {"avg_pool2d.out", pool_sizes<false>},
      {"max_pool2d_with_indices.out", pool_sizes<true>},
      {"_adaptive_avg_pool2d.out _upsample_bicubic2d_aa.out _upsample_bilinear2d_aa.out "
       "upsample_bilinear2d.vec_out upsample_nearest2d.vec_out",
       resized_plane_sizes},
      {"grid_sampler_2d.out",
       [](C call) {
         return followed_by(without_last(call.shape(0), 2), {call.shape(1)[1], call.shape(1)[2]});
       }},

      {"_native_batch_norm_legit_no_training.out", kLikeFirst, [](C) { return Shape{0}; }},
      {"_native_batch_norm_legit.no_stats_out", kLikeFirst,
       [](C call) { return Shape{call.shape()[1]}; }},
      {"native_group_norm.out", kLikeFirst,
       [](C call) {
         return Shape{call.number(3), call.number(6)};
       }},
      {"native_layer_norm.out", kLikeFirst,
       [](C call) {
         const size_t count = call[1].items().size();
         return followed_by(without_last(call.shape(), count), Shape(count, 1));
       }},
      {"choose_qparams.Tensor_out", [](C) { return Shape{1}; }},
      {"choose_qparams_per_token_asymmetric.out",
       [](C call) { return followed_by(without_last(call.shape(), 1), {1}); }},
  };
  return kRules;
}

std::string_view without_namespace(const Operator& op) {
  return std::string_view(op.name).substr(op.name.rfind(':') + 1);
}

// Python's arithmetic. Nothing for an operator whose result only data decides.
std::optional<Size> prim_value(std::string_view name, const Shape& x) {
  using enum Size::Function;
  static const std::map<std::string_view, Size (*)(const Shape&)> kPrims = {
      {"add.Scalar", [](const Shape& x) { return x[0] + x[1]; }},
      {"sub.Scalar", [](const Shape& x) { return x[0] - x[1]; }},
      {"mul.Scalar", [](const Shape& x) { return x[0] * x[1]; }},
      {"neg.Scalar", [](const Shape& x) { return 0 - x[0]; }},
      {"floordiv.Scalar", [](const Shape& x) { return floor_divide(x[0], x[1]); }},
      {"truediv.Scalar", [](const Shape& x) { return Size::apply(FloatDivide, x); }},
      {"sym_min.Scalar", [](const Shape& x) { return min_of(x[0], x[1]); }},
      {"sym_max.Scalar", [](const Shape& x) { return max_of(x[0], x[1]); }},
      {"sym_ite.Scalar", [](const Shape& x) { return choice_of(x[0], x[1], x[2]); }},
      {"sym_float.Scalar", [](const Shape& x) { return x[0]; }},
      {"ceil.Scalar", [](const Shape& x) { return ceil_of(x[0]); }},
      {"round.Scalar", [](const Shape& x) { return Size::apply(Round, x); }},
      {"trunc.Scalar", [](const Shape& x) { return trunc_of(x[0]); }},
      {"sym_int.Scalar", [](const Shape& x) { return trunc_of(x[0]); }},
  };
  const auto found = kPrims.find(name);
  if (found == kPrims.end()) return std::nullopt;
  // Arithmetic on the elements of tensors may overflow, or go on for thousands of steps.
  constexpr size_t kLongestUsefulText = 2000;
  try {
    const Size value = found->second(x);
    return value.text().size() <= kLongestUsefulText ? std::optional(value) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

bool has_data_dependent_sizes(const Operator& op) {
  return op.name == "aten::nonzero.out" || op.name == "aten::masked_select.out" ||
         op.name == "aten::repeat_interleave.Tensor_out";
}

std::vector<Shape> result_sizes(Lowering& lowering, const Operator& op, const Term::List& arguments,
                                size_t result_count) {
  static const auto kByOperator = [] {
    std::map<std::string_view, const SizeRule*> index;
    for (const SizeRule& rule : size_rules()) {
      for (const std::string_view name : split(rule.ops, ' ')) index[name] = &rule;
    }
    return index;
  }();
  const SizedCall call{lowering, arguments};
  const auto found = kByOperator.find(without_namespace(op));
  if (found == kByOperator.end()) return Shapes(result_count, elementwise_sizes(call));
  const SizeRule& rule = *found->second;
  Shapes shapes = {rule.sizes(call)};
  shapes.resize(result_count, rule.later_sizes != nullptr ? rule.later_sizes(call) : shapes[0]);
  return shapes;
}

ValueFacts result_number(Lowering& lowering, const Operator& op, const Term::List& arguments) {
  const SizedCall call{lowering, arguments};
  const std::string_view name = without_namespace(op);
  if (name == "_local_scalar_dense") return lowering.symbols().unknown_number(call[0].dtype());
  if (name == "sym_numel") return {DType::Int64, {}, element_count_of(call.shape())};
  if (name == "sym_size.int") return {DType::Int64, {}, call.shape().at(call.dim(1))};

  // The kernel tells the kind of the result from stand-ins for the operands.
  Shape numbers;
  std::vector<Operand> stand_ins;
  for (const Term& argument : arguments) {
    if (argument.argument().get_if<std::string>() != nullptr) return {DType::Int64, {}, Size(0)};
    const ValueFacts facts = lowering.facts_or_literal(argument);
    require(!facts.is_tensor(), "a number was expected, but a tensor was given");
    numbers.push_back(facts.number.value_or(0));
    stand_ins.push_back(facts.dtype == DType::Bool    ? Operand(true)
                        : facts.dtype == DType::Int64 ? Operand(int64_t{1})
                                                      : Operand(1.0));
  }
  const DType dtype = as_tensor(evaluate(op, stand_ins).at(0)).value().dtype;
  const std::optional<Size> value = prim_value(name, numbers);
  if (!value) return lowering.symbols().unknown_number(dtype);
  const bool needs_float = is_floating(dtype) && !value->is_float();
  return {dtype, {}, needs_float ? *value * Size::real(1) : *value};
}

}  // namespace etlens::compiler
