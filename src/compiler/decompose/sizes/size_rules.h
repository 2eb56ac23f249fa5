// The tables of rules for dynamic sizes, and the steps that they share.
#pragma once

#include <span>

#include <etlens/compiler/decompose/lowering.h>

namespace etlens::compiler::size_rules {

using Size = SizeExpression;

/// The arguments of one call, by their position in its signature.
struct SizedCall {
  Lowering& lowering;
  const Term::List& arguments;

  const Term& operator[](size_t index) const { return arguments.at(index); }
  const Shape& shape_of(const Term& tensor) const { return lowering.type(tensor).sizes; }
  Shape shape(size_t index = 0) const { return shape_of((*this)[index]); }
  Size number(const Term& term) const { return lowering.type_or_literal(term).number.value(); }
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
    return item_of(all, all.size() == 1 ? 0 : axis);
  }
};

struct SizeRule {
  std::string_view ops;  // Without their namespace, and with spaces between.
  Shape (*sizes)(const SizedCall&);
  Shape (*later_sizes)(const SizedCall&) = nullptr;  // If results after the first differ from it.
};

std::span<const SizeRule> movement_rules();  // Factories, views, copies and indexing.
std::span<const SizeRule> layer_rules();     // Reductions, products, windows and norms.

Size element_count_of(const Shape& shape);
Shape broadcast_shape(Shape a, Shape b);
inline Shape first_operand_sizes(const SizedCall& call) { return call.shape(); }

/// The shape to which all tensors among the arguments broadcast.
Shape elementwise_sizes(const SizedCall& call);

/// A shape of no dimensions stays as it is.
Shape replaced(Shape shape, size_t dim, const Size& size);
Shape followed_by(Shape front, const Shape& back);
Shape without_last(Shape shape, size_t count);

/// Whether the argument at `index` names that dimension of the first operand.
bool is_listed_dim(const SizedCall& call, size_t index, size_t dim);

template <class Predicate>
Shape without_dims(const Shape& shape, Predicate is_dropped) {
  Shape kept;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (!is_dropped(dim)) kept.push_back(shape[dim]);
  }
  return kept;
}

}  // namespace etlens::compiler::size_rules
