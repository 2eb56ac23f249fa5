#pragma once

#include <etlens/program/program.h>

namespace etlens {

/// Writes small methods by hand, in one arena.
class MethodBuilder {
 public:
  MethodBuilder() {
    method.name = "forward";
    method.arena_sizes = {0, 1024};
  }

  ValueId add(ValueSpec value) {
    method.values.push_back(std::move(value));
    return static_cast<ValueId>(method.values.size()) - 1;
  }

  /// A float tensor at `offset`.
  ValueId tensor(uint64_t offset, const Dims& sizes = {4}) {
    return add(TensorSpec{DType::Float32, sizes, identity_order(sizes.size()), Dynamism::Static,
                          Placement{1, offset}});
  }

  ValueId input(uint64_t offset) { return method.inputs.emplace_back(tensor(offset)); }

  /// Calls an operator whose last argument is its result, and returns that.
  ValueId call(const std::string& name, std::vector<ValueId> args, const char* overload = "out") {
    method.operators.push_back({name, overload});
    if (!name.starts_with("executorch_prim")) args.push_back(args.back());
    emit(KernelCall{static_cast<int32_t>(method.operators.size()) - 1, args});
    return args.back();
  }

  ValueId sin(ValueId x, uint64_t offset) { return call("aten::sin", {x, tensor(offset)}); }
  ValueId mul(ValueId a, ValueId b, uint64_t offset) {
    return call("aten::mul", {a, b, tensor(offset)});
  }

  void copy_into(ValueId self, ValueId source) {
    method.operators.push_back({"aten::copy_", ""});
    emit(KernelCall{static_cast<int32_t>(method.operators.size()) - 1,
                    {self, source, add(false), self}});
  }

  void emit(Instruction instruction) { method.instructions.push_back(std::move(instruction)); }

  Method returning(ValueId output) {
    method.outputs = {output};
    return method;
  }

  Method method;
};

}  // namespace etlens
