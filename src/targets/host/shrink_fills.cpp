#include <etlens/ops/elements.h>
#include <etlens/targets/host/host.h>

namespace etlens::ir {

void shrink_fills(Function& function) {
  walk(function.body(), [&](Op& op) {
    if (!op.is("aten::where.self_out")) return;
    for (const size_t position : {1, 2}) {
      const Op* fill = function.producer(op.arguments[position]);
      if (fill == nullptr || !(fill->is("aten::full_like.out") || fill->is("aten::full.out")))
        continue;
      const std::optional<double> number = function.known_number(fill->arguments[1]);
      const Type& filled = function.type(fill->result());
      const Type& other = function.type(op.operand(3 - position));
      if (!number || !is_floating(filled.dtype) || filled.dtype != other.dtype ||
          filled.sizes != other.sizes) {
        continue;
      }
      const Tensor scalar = Tensor::zeros(filled.dtype, {});
      store(scalar, 0, *number);
      std::vector<Argument> arguments = op.arguments;
      arguments[position] = function.add_constant(scalar);
      function.set_arguments(op, std::move(arguments), {Fate::Kind::Fused, op.instruction});
    }
  });
}

}  // namespace etlens::ir
