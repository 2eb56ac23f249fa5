// Some nodes reject an empty tensor, and those that slide a window give it arbitrary sizes.
#include <etlens/delegates/xnnpack/compile/legalize.h>
#include <etlens/delegates/xnnpack/compile/passes.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>

namespace etlens::xnnpack {
namespace {

// A batch may be empty, unless the other operand is broadcast to it.
ir::Shape vital_sizes_of_product(const ir::Shape& left, const ir::Shape& right) {
  ir::Shape vital = {left[left.size() - 2], left.back(), right.back()};
  const auto from_end = [](const ir::Shape& sizes, size_t place) {
    return place <= sizes.size() ? sizes[sizes.size() - place] : SizeExpression(1);
  };
  for (size_t place = 3; place <= std::max(left.size(), right.size()); ++place) {
    if (from_end(left, place) == from_end(right, place)) continue;
    vital.insert(vital.end(), {from_end(left, place), from_end(right, place)});
  }
  return vital;
}

// The sizes that must not be zero for a delegated call.
ir::Shape vital_sizes(const ir::Function& function, const ir::Op& op) {
  const ir::Type* input = function.tensor_type(op.arguments[0]);
  if (input == nullptr || input->rank() == 0) return {};
  const ir::Shape& sizes = input->sizes;
  const auto wrapped = [&](int64_t dim) { return wrap_dim(dim, sizes.size()); };
  switch (kind_for(op).value_or(Kind())) {
    case Kind::Convolution:
      return {sizes[0]};
    case Kind::MaxPooling:
    case Kind::AveragePooling:
      return {sizes.begin(), sizes.end() - 2};
    case Kind::Softmax:
      return {sizes[wrapped(*op.arguments[1].get_if<int64_t>())]};
    case Kind::BatchMatrixMultiply:
      return vital_sizes_of_product(sizes, function.type(op.operand(1)).sizes);
    case Kind::GlobalAveragePooling: {  // The means of rows are written as a product.
      const Dims dims = op.arguments[1].integers().value();
      const bool is_of_rows = dims.size() == 1 && wrapped(dims[0]) == sizes.size() - 1 &&
                              sizes.back().constant() > 1 && input->dtype == DType::Float32;
      return is_of_rows ? sizes : ir::Shape();
    }
    default:
      return {};
  }
}

std::string name_of_size(const ir::Function& function, const SizeExpression& size) {
  const std::optional<InputDimension> found = input_dimension(function, size);
  if (!found) return format("the size {}", size.text());
  return format("dimension {} of the input {}", found->dim, function[found->input].name);
}

// `guarded` holds the sizes that were checked on the way to the region.
void guard_region(ir::Function& function, ir::Region& region, ir::Shape guarded) {
  ir::Op* call = nullptr;  // The first operation of the latest delegate call.
  for (ir::Op& op : region.ops) {
    if (op.is_removed) continue;
    for (ir::Region& inner : op.regions) guard_region(function, inner, guarded);
    if (!op.is_delegated()) continue;
    if (call == nullptr || call->partition != op.partition) call = &op;
    for (const SizeExpression& size : vital_sizes(function, op)) {
      if (size.range().least > 0 || std::ranges::count(guarded, size) > 0) continue;
      guarded.push_back(size);
      compiler::Lowering lowering(function);
      lowering.insert_before(*call);
      const CallSite at(lowering, *call);
      const Term value = size_from_inputs(at, size);
      if (value.is_none()) continue;
      const std::string rule = format("{} must not be 0, which XNNPACK's {} does not take",
                                      name_of_size(function, size), OpName(op.op->name).base);
      at.require_that(compiler::call_prim("gt", {value, 0}), rule.c_str());
    }
  }
}

}  // namespace

void guard_empty_tensors(ir::Function& function) {
  // With dynamic sizes, a method has none only if the user left them out.
  const auto is_guard = [](const ir::Op& op) { return op.is_guard(); };
  if (std::ranges::any_of(function.body().ops, is_guard))
    guard_region(function, function.body(), {});
}

}  // namespace etlens::xnnpack
