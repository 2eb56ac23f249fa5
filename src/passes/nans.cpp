#include <cmath>
#include <unordered_set>

#include <etlens/passes/nans.h>

namespace etlens::ir {
namespace {

constexpr std::string_view kMaxPoolOp = "aten::max_pool2d_with_indices.out";

// Whether each element of its result is one of its first argument's, but for rounding.
bool passes_elements_on(const Op& op) {
  using enum Family;
  return op.op->traits.is(Copy, Reshape, Transpose, Permute, Expand, Slice, Cast) ||
         op.is("aten::cat.out") || op.is(kMaxPoolOp);
}

// Whether `holds` for a value from which the tensor's elements may come.
template <class Predicate>
bool has_source(const Function& function, Id tensor, const Predicate& holds) {
  std::vector<Id> pending = {tensor};
  std::unordered_set<Id> seen;
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    const Op* op = function.producer(id);
    if (op != nullptr && is_floating(function.type(id).dtype) && passes_elements_on(*op)) {
      op->arguments[0].for_each_id([&](Id source) { pending.push_back(source); });
    } else if (holds(id, op)) {
      return true;
    }
  }
  return false;
}

void keep_nans(Function& function, Op& pool) {
  const Id x = pool.operand(0);
  const Id maxima = pool.result();
  const auto like = [&](Id id, DType dtype) {
    Type type = function.type(id);
    type.dtype = dtype;
    return type;
  };
  const auto cast = [&](Id id, DType dtype) {
    return function.insert_value(pool, "aten::_to_copy.out", {id, false, None()}, like(id, dtype));
  };
  const auto pooled = [&](Id id, Id indices) {
    std::vector<Argument> arguments = pool.arguments;
    arguments[0] = id;
    const Id values = function.insert_value(pool, kMaxPoolOp, std::move(arguments),
                                            like(maxima, function.type(id).dtype));
    function.add_result(*function[values].producer, indices);
    return values;
  };
  const auto new_indices = [&] {
    return function.add_value(like(maxima, DType::Int64), "indices");
  };
  const Id nans = function.insert_value(pool, "aten::isnan.out", {x}, like(x, DType::Bool));
  const Id mask = cast(pooled(cast(nans, DType::UInt8), new_indices()), DType::Bool);
  const Id indices = new_indices();
  const Id values = pooled(x, indices);
  const Id filled = function.insert_value(pool, "aten::masked_fill.Scalar_out",
                                          {values, mask, double{NAN}}, function.type(maxima));
  function.replace_uses(maxima, filled);
  function.replace_uses(pool.results[1], indices);
  function.remove(pool);
}

}  // namespace

bool may_hold_nan(const Function& function, Id tensor) {
  return has_source(function, tensor, [&](Id id, const Op* op) {
    return is_floating(function.type(id).dtype) &&
           (op == nullptr || !op->op->traits.is(Family::Dequantize));
  });
}

bool may_be_negative(const Function& function, Id tensor) {
  return has_source(function, tensor, [&](Id /*id*/, const Op* op) {
    if (op == nullptr) return true;
    if (!op->is("aten::clamp.out") && !op->is("aten::hardtanh.out"))
      return !op->is("aten::relu.out");
    const auto is_not_negative = [&](const Argument& bound) {
      return function.known_number(bound) >= 0;
    };
    return !is_not_negative(op->arguments[1]) ||
           !(op->arguments[2].is_none() || is_not_negative(op->arguments[2]));
  });
}

void keep_nans_in_max_pools(Function& function) {
  walk(function.body(), [&](Op& op) {
    if (op.is(kMaxPoolOp) && !op.is_delegated() && function.is_used(op.result()) &&
        may_hold_nan(function, op.operand(0))) {
      keep_nans(function, op);
    }
  });
}

}  // namespace etlens::ir
