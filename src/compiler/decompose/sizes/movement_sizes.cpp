#include <algorithm>
#include <numeric>

#include <etlens/compiler/decompose/sizes/size_rules.h>
#include <etlens/ops/views.h>

namespace etlens::compiler::size_rules {
namespace {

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
  const Size size = item_of(call.shape(), call.dim(1));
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
  const Size length = min_of(item_of(source, call.dim(2)) + min_of(offset, 0),
                             item_of(source, call.dim(3)) - max_of(offset, 0));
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
    if (part.rank() == widest.rank()) total = total + item_of(call.shape_of(part), dim);
  }
  return replaced(call.shape_of(widest), dim, total);
}

Shape pad_sizes(const SizedCall& call) {
  Shape shape = call.shape();
  const Shape amounts = call.numbers(1);
  for (size_t i = 0; i < amounts.size(); ++i) {
    Size& size = item_of(shape, shape.size() - 1 - i / 2);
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
  const Tensor* repeats = call.lowering.function().constant(call[0].argument());
  if (!repeats) return {call.lowering.symbols().unknown({0, kInfinity})};
  const std::vector<double> counts = repeats->to_doubles();
  return {truncate_to_integer(std::accumulate(counts.begin(), counts.end(), 0.0))};
}

Shape arange_sizes(const SizedCall& call) {
  if (call.arguments.size() == 1) return {max_of(ceil_of(call.number(0)), 0)};
  return {max_of(ceil_divide(call.number(1) - call.number(0), call.number(2)), 0)};
}

template <int64_t kPerByte>
Shape quantized_embedding_sizes(const SizedCall& call) {
  return followed_by(call.shape(5), {call.shape(0).back() * kPerByte});
}

}  // namespace

std::span<const SizeRule> movement_rules() {
  using C = const SizedCall&;
  static const SizeRule kRules[] = {
      {"bucketize.Tensor_out copy.out", first_operand_sizes},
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
  };
  return kRules;
}

}  // namespace etlens::compiler::size_rules
