#include <algorithm>

#include <etlens/ops/views.h>
#include <etlens/passes/reshapes.h>

namespace etlens::ir {
namespace {

int64_t count_unknown_sizes(const Shape& from, const Shape& to) {
  return std::ranges::count_if(to, [&](const SizeExpression& size) {
    return !size.constant() && std::ranges::count(from, size) == 0;
  });
}

}  // namespace

std::optional<Dims> permutation_of(const Function& function, const Op& op) {
  if (!op.op->traits.is(Family::Permute, Family::Transpose)) return std::nullopt;
  const size_t rank = function.type(op.result()).rank();
  Dims order = identity_order(rank);
  if (rank < 2) return order;
  if (op.arguments.size() == 1) return Dims{1, 0};
  const bool is_listed = op.arguments.size() == 2;
  const std::optional<Dims> dims =
      (is_listed ? op.arguments[1] : Argument::List{op.arguments[1], op.arguments[2]}).integers();
  if (!dims) return std::nullopt;
  if (is_listed) {
    for (size_t i = 0; i < rank; ++i) order[i] = static_cast<int64_t>(wrap_dim((*dims)[i], rank));
  } else {
    std::swap(order[wrap_dim((*dims)[0], rank)], order[wrap_dim((*dims)[1], rank)]);
  }
  return order;
}

Type reshaped_type(const Type& type, Shape sizes, const Dims& bounds) {
  Type reshaped{.dtype = type.dtype, .bounds = bounds};
  reshaped.set_sizes(std::move(sizes));
  return reshaped;
}

bool can_reshape(const Shape& from, const Shape& to) {
  const auto may_be_zero = [](const SizeExpression& size) {
    return size.constant().value_or(0) == 0;
  };
  return count_unknown_sizes(from, to) == 0 || std::ranges::count_if(to, may_be_zero) == 1;
}

void insert_reshape(Function& function, Op& before, Id source, Id result, Id like,
                    const Argument& other) {
  const Shape& known = function.type(like).sizes;
  check_invariant(count_unknown_sizes(known, function.type(result).sizes) <= 1,
                  "a reshape has several unknown sizes");
  Argument::List sizes;
  for (const SizeExpression& size : function.type(result).sizes) {
    const int64_t dim = std::ranges::find(known, size) - known.begin();
    if (size.constant() || dim == std::ssize(known)) {
      sizes.push_back(size.constant() ? Argument(*size.constant()) : other);
    } else {
      sizes.emplace_back(function.insert_value(before, "aten::sym_size.int", {like, dim},
                                               {.dtype = DType::Int64, .number = size}));
    }
  }
  function.insert(before, kReshape, {source, std::move(sizes)}, {result});
}

Id reshape(Function& function, Op& before, Id id, Type type, const Argument& other) {
  Id source = id;
  for (const Op* op = function.producer(id); op != nullptr && op->is(kReshape);
       op = function.producer(source)) {
    source = op->operand(0);
  }
  if (function.type(source).sizes == type.sizes) return source;
  if (function.type(id).sizes == type.sizes) return id;
  const Id like = count_unknown_sizes(function.type(source).sizes, type.sizes) <=
                          count_unknown_sizes(function.type(id).sizes, type.sizes)
                      ? source
                      : id;
  const Id result = function.add_value(std::move(type));
  insert_reshape(function, before, source, result, like, other);
  return result;
}

}  // namespace etlens::ir
