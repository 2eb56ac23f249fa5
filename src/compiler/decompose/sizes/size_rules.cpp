#include <algorithm>
#include <numeric>

#include <etlens/compiler/decompose/sizes/size_rules.h>

namespace etlens::compiler::size_rules {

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
  if (!shape.empty()) item_of(shape, dim) = size;
  return shape;
}

Shape followed_by(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape without_last(Shape shape, size_t count) {
  require(count <= shape.size(), "an argument has too few dimensions");
  shape.resize(shape.size() - count);
  return shape;
}

bool is_listed_dim(const SizedCall& call, size_t index, size_t dim) {
  return std::ranges::any_of(call[index].integers(), [&](int64_t listed) {
    return static_cast<size_t>(call[0].wrap(listed)) == dim;
  });
}

}  // namespace etlens::compiler::size_rules
