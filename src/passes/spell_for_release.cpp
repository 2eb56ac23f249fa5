// Older runtimes lack a few of the operators that our own decompositions choose.
#include <etlens/ops/stock_runtime.h>
#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

Id as_scalar_tensor(Function& function, Op& before, const Argument& number, DType dtype) {
  return function.insert_value(before, "aten::scalar_tensor.out", {number}, Type::of(dtype, {}));
}

// No older prim op fails on a condition, but a kernel's integer division by zero does.
void spell_guard(Function& function, Op& guard) {
  const Id holds = as_scalar_tensor(function, guard, guard.arguments[0], DType::Int64);
  function.insert_value(guard, kDivisionGuard, {holds, holds}, Type::of(DType::Int64, {}));
  function.remove(guard);
}

void spell_choice(Function& function, Op& op) {
  const DType dtype = function.type(op.result()).dtype;
  const Id chosen =
      function.insert_value(op, "aten::where.self_out",
                            {as_scalar_tensor(function, op, op.arguments[0], DType::Bool),
                             as_scalar_tensor(function, op, op.arguments[1], dtype),
                             as_scalar_tensor(function, op, op.arguments[2], dtype)},
                            Type::of(dtype, {}));
  function.set_call(op, "aten::_local_scalar_dense", {chosen});
}

// Where the output's sizes divide the input's, all windows are of one size and do not overlap.
void spell_adaptive_pool(Function& function, Op& op) {
  const Shape& input = function.type(op.operand(0)).sizes;
  const Shape& output = function.type(op.result()).sizes;
  Dims window;
  for (size_t dim = input.size() - 2; dim < input.size(); ++dim) {
    const int64_t from = input[dim].constant().value_or(0);
    const int64_t to = output[dim].constant().value_or(0);
    if (from <= 0 || to <= 0 || from % to != 0) return;
    window.push_back(from / to);
  }
  function.set_call(op, "aten::avg_pool2d.out",
                    {op.operand(0), window, window, Dims{0, 0}, false, true, None()});
}

void spell_otherwise(Function& function, Op& op) {
  if (op.is_guard()) {
    spell_guard(function, op);
  } else if (op.is("executorch_prim::sym_ite.Scalar")) {
    spell_choice(function, op);
  } else if (op.is("executorch_prim::sym_not.Scalar")) {
    function.set_call(op, "executorch_prim::eq.Scalar", {op.arguments[0], false});
  } else if (op.is("aten::_adaptive_avg_pool2d.out")) {
    spell_adaptive_pool(function, op);
  }
}

}  // namespace

void spell_for_release(Function& function, Release release) {
  const auto is_too_new = [&](const Op& op) {
    return op.op != nullptr && !op.is_removed && !op.is_delegated() &&
           first_release_with(op.op->name) > release;
  };
  std::vector<std::string> lacking;
  Release needed = release;
  walk(function.body(), [&](Op& op) {
    if (is_too_new(op)) spell_otherwise(function, op);
    if (!is_too_new(op)) return;
    needed = std::max(needed, first_release_with(op.op->name));
    const std::string place = op.origin ? op.origin->source().location() : "";
    std::string call = format("{}{}", op.op->name, place.empty() ? "" : " at " + place);
    if (std::ranges::count(lacking, call) == 0) lacking.push_back(std::move(call));
  });
  function.erase_removed();
  if (lacking.empty()) return;
  throw Error(format("ExecuTorch {} has no kernel for {}", to_string(release), join(lacking)),
              format("Write {} in other operators, or give --runtime-version {}",
                     lacking.size() == 1 ? "that line" : "those lines", to_string(needed)),
              {}, Error::Kind::Unsupported);
}

}  // namespace etlens::ir
