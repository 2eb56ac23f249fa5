#include <numeric>

#include <etlens/compiler/decompose/tensor/tensor_rules.h>

namespace etlens::compiler {
namespace tensor_rules {

bool equals(const Term& term, double number) {
  const bool is_literal = term.known_integer() || term.argument().get_if<double>() != nullptr;
  return is_literal && term.real() == number;
}

DType common_dtype(const List& operands) {
  Promotion promotion;
  for (const Term& operand : operands) {
    if (operand.is_none()) continue;
    if (operand.is_tensor()) {
      promotion.add(operand.type());
    } else if (!operand.is_flag()) {
      promotion.add(operand.is_real() ? Scalar(0.0) : Scalar(int64_t{0}));
    }
  }
  return promotion.dtype();
}

Term as_tensor(const Site& at, const Term& operand, DType dtype) {
  return operand.is_tensor() ? operand.to(dtype) : at.full({}, operand, dtype);
}

Axes first_axes(int64_t count) {
  Axes axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// An export takes a dynamic size to be other than 1, so two of them are equal.
List broadcast_sizes(const List& a, const List& b) {
  if (a.size() < b.size()) return broadcast_sizes(b, a);
  List sizes = a;
  auto size = sizes.end() - std::ssize(b);
  for (const Term& other : b) {
    if (equals(*size, 1) || (other.known_integer() && !equals(other, 1))) *size = other;
    ++size;
  }
  return sizes;
}

List with_size(const Term& x, int64_t dim, const Term& size) {
  List sizes = x.sizes();
  item_of(sizes, x.wrap(dim)) = size;
  return sizes;
}

Term with_rank(const Term& x, int64_t rank) {
  if (x.rank() >= rank) return x;
  List sizes = x.sizes();
  sizes.insert(sizes.begin(), rank - x.rank(), Term(1));
  return x.reshape(sizes);
}

Term positions(const Site& at, const Term& count, int64_t trailing) {
  List sizes(trailing + 1, Term(1));
  sizes.front() = count;
  return at.arange(count).reshape(sizes);
}

}  // namespace tensor_rules

void add_tensor_rules(Rules& rules) {
  tensor_rules::add_view_rules(rules);
  tensor_rules::add_piece_rules(rules);
  tensor_rules::add_factory_rules(rules);
  tensor_rules::add_indexing_rules(rules);
  tensor_rules::add_arithmetic_rules(rules);
  tensor_rules::add_function_rules(rules);
  tensor_rules::add_reduction_rules(rules);
  tensor_rules::add_running_rules(rules);
  tensor_rules::add_product_rules(rules);
}

}  // namespace etlens::compiler
