#include <cmath>

#include <etlens/ops/views.h>
#include <etlens/passes/softmax_guard.h>

namespace etlens::ir {

Op* find_softmax_guard(const Function& function, const Op& softmax) {
  const Id scores = softmax.operand(0);
  const auto next = [&](const Op* op, std::string_view name) {
    Op* user = op != nullptr ? function.only_user(op->result()) : nullptr;
    return user != nullptr && user->is(name) && user->arguments[0] == op->result() ? user : nullptr;
  };
  const auto dim_of = [&](const Op& op) -> std::optional<size_t> {
    const auto* dim = op.arguments[1].get_if<int64_t>();
    if (dim == nullptr) return std::nullopt;
    return wrap_dim(*dim, function.type(scores).rank());
  };
  for (const Op* test : function[scores].users) {
    if (!test->is("aten::eq.Scalar_out") ||
        function.known_number(test->arguments[1]) != -INFINITY) {
      continue;
    }
    const Op* any = next(next(test, "aten::logical_not.out"), "aten::any.out");
    Op* where = next(next(any, "aten::logical_not.out"), "aten::where.self_out");
    if (where == nullptr || where->arguments[2] != softmax.result() || !dim_of(softmax) ||
        dim_of(*any) != dim_of(softmax) || function.known_number(any->arguments[2]) != 1) {
      continue;
    }
    const Op* zeros = function.producer(where->arguments[1]);
    if (zeros != nullptr && (zeros->is("aten::full_like.out") || zeros->is("aten::full.out")) &&
        function.type(zeros->result()).sizes == function.type(scores).sizes &&
        function.known_number(zeros->arguments[1]) == 0) {
      return where;
    }
  }
  return nullptr;
}

}  // namespace etlens::ir
