#include <cmath>

#include <etlens/compiler/llm/cache_axes.h>
#include <etlens/compiler/llm/method_rewriter.h>
#include <etlens/passes/reshapes.h>

namespace etlens::compiler::llm {
namespace {

using Dimensions = std::optional<std::vector<Axes>>;

Axes axes_of(Axis::Kind kind, int64_t size) { return size == 1 ? Axes() : Axes{{kind, size}}; }

// Nothing if it would cut an axis in two.
Dimensions regrouped(const std::vector<Axes>& dims, const Dims& sizes) {
  Axes all;
  for (const Axes& axes : dims) all.insert(all.end(), axes.begin(), axes.end());
  std::vector<Axes> result;
  auto next = all.begin();
  for (const int64_t size : sizes) {
    Axes& axes = result.emplace_back();
    int64_t taken = 1;
    for (; taken < size && next != all.end(); ++next) taken *= axes.emplace_back(*next).size;
    if (taken != size) return std::nullopt;
  }
  return result;
}

Dimensions dims_after(const ir::Function& function, const ir::Op& op, std::vector<Axes> dims) {
  const Dims& sizes = function.type(op.result()).bounds;
  if (op.op->traits.is(Family::Reshape)) return regrouped(dims, sizes);
  if (op.op->traits.is(Family::Expand)) {
    dims.insert(dims.begin(), sizes.size() - dims.size(), Axes());
    for (size_t i = 0; i < dims.size(); ++i) {
      if (dims[i].empty()) dims[i] = axes_of(Axis::Kind::Repeat, sizes[i]);
    }
    return dims;
  }
  const std::optional<Dims> order = ir::permutation_of(function, op);
  if (!order) return std::nullopt;
  std::vector<Axes> permuted;
  for (const int64_t dim : *order) permuted.push_back(dims[dim]);
  return permuted;
}

}  // namespace

std::optional<double> factor_of(const ir::Function& function, const ir::Op& op) {
  const ir::Type* input = op.arguments.empty() ? nullptr : function.tensor_type(op.arguments[0]);
  if (input == nullptr || !is_floating(input->dtype) ||
      !is_floating(function.type(op.result()).dtype)) {
    return std::nullopt;
  }
  if (op.op->traits.is(Family::Cast)) return 1;
  const bool divides = op.is("aten::div.out") || op.is("aten::div.Scalar_out");
  if (!divides && !op.is("aten::mul.out") && !op.is("aten::mul.Scalar_out")) return std::nullopt;
  const double number = function.known_number(op.arguments[1]).value_or(0);
  if (!std::isnormal(number) || number < 0) return std::nullopt;
  return divides ? 1 / number : number;
}

std::optional<CacheView> cache_view_of(const ir::Function& function, ir::Id id) {
  using enum Axis::Kind;
  const ir::Op* op = function.producer(id);
  const ir::Type& type = function.type(id);
  if (op == nullptr || !type.is_static()) return std::nullopt;
  if (op->is(kUpdateCache)) {
    if (id != op->results.back() || type.bounds[0] != 1) return std::nullopt;
    const Dims& sizes = type.bounds;
    return CacheView{
        id, {{}, axes_of(Position, sizes[1]), axes_of(Head, sizes[2]), axes_of(Feature, sizes[3])}};
  }
  const std::optional<double> factor = factor_of(function, *op);
  const bool rearranges =
      op->op->traits.is(Family::Reshape, Family::Expand, Family::Permute, Family::Transpose);
  std::optional<CacheView> view;
  if (factor || rearranges) view = cache_view_of(function, op->operand(0));
  if (!view) return std::nullopt;
  const Dimensions dims = factor ? view->dims : dims_after(function, *op, view->dims);
  if (!dims) return std::nullopt;
  return CacheView{view->cache, *dims, view->factor * factor.value_or(1)};
}

}  // namespace etlens::compiler::llm
