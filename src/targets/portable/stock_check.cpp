#include <etlens/ops/stock_runtime.h>
#include <etlens/targets/portable/portable.h>

namespace etlens::ir {
namespace {

// Stock accepts for a number only the value that the program stores.
void require_tensor_input(const ValueInfo& input) {
  if (input.type.is_tensor()) return;
  throw Error(format("the input {} is a dynamic number, and the stock runtime lets only tensors "
                     "change from call to call",
                     input.name),
              "Pass it as a tensor, and read that with item()", {}, Error::Kind::Unsupported);
}

void require_right_call(const Function& function, const Op& op) {
  std::vector<Tensor> results;
  for (const Id id : op.results) {
    if (function.type(id).is_tensor()) results.push_back(function.type(id).layout());
  }
  const std::optional<StockFault> fault =
      stock_fault(*op.op, op.operands([&](Id id) { return function.stand_in(id); }), results);
  if (!fault) return;
  const std::string place = op.origin ? op.origin->source().location() : "";
  throw Error(format("the stock runtime would {} {}{}: {}",
                     fault->kind == StockFault::Kind::Rejected ? "reject" : "miscompute",
                     op.op->name, place.empty() ? "" : " at " + place, fault->cause),
              "Rewrite that line, perhaps with another dtype", {}, Error::Kind::Unsupported);
}

}  // namespace

void require_right_on_stock(const Function& function) {
  for (const Id id : function.ids()) {
    if (function.type(id).dtype != DType::Float8E8M0FNU) continue;
    if (!function.is_used(id) && (function[id].constant || function[id].producer != nullptr))
      continue;
    throw Error(format("{} is of float8_e8m0fnu, which a program cannot hold", function[id].name),
                "Keep it as a weight, and convert that to float32 before any other use", {},
                Error::Kind::Unsupported);
  }
  for (const Argument& input : function.inputs) {
    input.for_each_id([&](Id id) { require_tensor_input(function[id]); });
  }
  walk(function.body(), [&](const Op& op) {
    if (op.op != nullptr && !op.is_delegated()) require_right_call(function, op);
  });
}

}  // namespace etlens::ir
