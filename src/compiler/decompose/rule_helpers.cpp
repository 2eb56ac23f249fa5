#include <numeric>

#include <etlens/compiler/decompose/rule_helpers.h>
#include <etlens/ops/views.h>

namespace etlens::compiler::decompositions {
namespace {

// Unlike Term::wrap, this allows the place after the last dimension.
int64_t boundary(const Term& x, int64_t dim) { return dim < 0 ? dim + x.rank() : dim; }

}  // namespace

Rule::Decompose same_as(std::string_view op, const List& extra) {
  return [=](const Site& at) { return at.call(op, joined(at.arguments(), extra)); };
}

Rule::Decompose emitted_as(std::string_view op) {
  return [=](const Site& at) { return at.emit(op, at.arguments()); };
}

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

Term in_dtype(const Term& x, const Term& dtype) {
  return dtype.is_none() ? x : x.to(dtype.as_dtype());
}

Term as_summand(const Term& x, const Term& dtype) {
  return dtype.is_none() && !is_floating(x.dtype()) ? x.to(DType::Int64) : in_dtype(x, dtype);
}

Axes first_axes(int64_t count) {
  Axes axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Term dims_except(const Term& x, int64_t dim) {
  Axes dims = first_axes(x.rank());
  std::erase(dims, dim);
  return dims;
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

List sizes_before(const Term& x, int64_t dim) {
  List sizes;
  for (int64_t i = 0; i < boundary(x, dim); ++i) sizes.push_back(x.size(i));
  return sizes;
}

List sizes_from(const Term& x, int64_t dim) {
  List sizes;
  for (int64_t i = boundary(x, dim); i < x.rank(); ++i) sizes.push_back(x.size(i));
  return sizes;
}

Term reshape_before(const Term& x, int64_t dim, const List& sizes) {
  return x.reshape(joined(sizes, sizes_from(x, dim)));
}

Term reshape_from(const Term& x, int64_t dim, const List& sizes) {
  return x.reshape(joined(sizes_before(x, dim), sizes));
}

Term unflatten(const Term& x, int64_t dim, const List& sizes) {
  return reshape_from(x, dim, joined(sizes, sizes_from(x, x.wrap(dim) + 1)));
}

List per_dimension(const Term& setting, int64_t count) {
  require(count >= 0, "a tensor has too few dimensions");
  List items = setting.items();
  if (items.size() == 1) return List(count, items[0]);
  require(std::ssize(items) == count, "a setting has {} numbers, but 1 or {} are expected",
          items.size(), count);
  return items;
}

Term last_dims(const Term& x, int64_t count) {
  std::vector<int64_t> dims;
  for (int64_t dim = x.rank() - count; dim < x.rank(); ++dim) dims.push_back(dim);
  return dims;
}

Term per_channel(const Term& vector, const Term& x) {
  if (vector.is_none()) return vector;
  List sizes(x.rank(), Term(1));
  if (x.rank() > 1) sizes[1] = vector.numel();
  return vector.reshape(sizes);
}

Term scale_and_shift(const Term& x, const Term& weight, const Term& bias) {
  const Term scaled = weight.is_none() ? x : x * weight;
  return bias.is_none() ? scaled : scaled + bias;
}

int64_t dims_after(const Term& x, int64_t dim) {
  return x.rank() - 1 - static_cast<int64_t>(existing_dim(dim, x.rank()));
}

Term pick_any(const Term& x, int64_t dim, const Term& positions) {
  return x.op("index.Tensor", {Term(joined(List(x.wrap(dim)), {positions}))});
}

Term pad_dimension(const Term& x, int64_t dim, const Term& before, const Term& after) {
  const List untouched(2 * dims_after(x, dim), Term(0));
  return x.op("constant_pad_nd", {Term(joined(untouched, {before, after})), 0});
}

List repeated(const Site& at, const Term& count, List carried,
              const std::function<List(const Term& k, const List& carried)>& step) {
  constexpr int64_t kMostUnrolled = 4;
  if (count.known_integer().value_or(INT64_MAX) <= kMostUnrolled) {
    for (int64_t k = 0; k < count.integer(); ++k)
      carried = step(at.full({}, k, DType::Int64), carried);
    return carried;
  }
  carried.push_back(at.full({}, 0, DType::Int64));
  List last = at.loop(
      carried, [&](const List& state) { return List{state.back().op("lt.Tensor", {count})}; },
      [&](const List& state) {
        const List next = step(state.back(), List(state.begin(), state.end() - 1));
        return joined(next, {state.back() + 1});
      });
  last.pop_back();
  return last;
}

Term pick(const Term& x, int64_t dim, const Term& positions) {
  const Term picked = x.op("index_select", {x.wrap(dim), flattened(positions)});
  return unflatten(picked, dim, positions.sizes());
}

}  // namespace etlens::compiler::decompositions
