// Builds functions of the IR, for the tests of the passes:
//
//     IrBuilder b;
//     b.returns({b.call("y", "neg", {b.input("x", {2, 3})})});
//     EXPECT_EQ(b.after(simplify), "y: f32[2, 3] = aten::neg.out(x)\nyield(y)\n");
#pragma once

#include <etlens/compiler/decompose/lowering.h>
#include <etlens/ir/print.h>
#include <etlens/ir/verify.h>
#include <etlens/passes/passes.h>

#include "support/testing.h"

namespace etlens::ir {

using compiler::Term;
using Terms = Term::List;

inline Term ints(const std::vector<int64_t>& integers) { return integers; }

class IrBuilder {
 public:
  Function function;

  static SizeExpression symbol(const std::string& name, double most) {
    return SizeExpression::symbol(name, {0, most});
  }

  Term input(const std::string& name, const Shape& sizes, DType dtype = DType::Float32) {
    Term term = lowering_.define(name, {dtype, sizes});
    function.inputs.push_back(term.argument());
    return term;
  }

  Term weight(const std::string& name, const Tensor& tensor,
              PortRole::Kind kind = PortRole::Kind::Constant) {
    Term term = input(name, shape_of(tensor.sizes), tensor.dtype);
    info(term).constant = tensor;
    info(term).role = {kind, name};
    info(term).weight_path = name;
    return term;
  }

  /// `op` is as for Site::emit. The first result is called `name`.
  Term call(const std::string& name, std::string_view op, const Terms& arguments,
            const std::vector<DType>& dtypes = {}) {
    Term results = lowering_.emit(OpName(op).in_graph(), arguments, dtypes);
    info(results.items().front()).name = name;
    return results;
  }

  /// Each branch adds its calls, and gives its outputs.
  Terms cond(const Term& test, const std::function<Terms()>& yes,
             const std::function<Terms()>& no) {
    Op& op = lowering_.add(Op::Kind::Cond, Terms(1, test));
    op.regions.resize(2);
    Terms outputs;
    for (size_t i = 0; i < 2; ++i) {
      Region* const outer = lowering_.redirect(&op.regions[i]);
      outputs = i == 0 ? yes() : no();
      lowering_.add(Op::Kind::Yield, outputs);
      lowering_.redirect(outer);
    }
    for (Term& output : outputs) {
      output = lowering_.define("chosen", lowering_.type(output));
      function.add_result(op, compiler::id_of(output));
    }
    return outputs;
  }

  void returns(const Terms& outputs) {
    lowering_.add(Op::Kind::Yield, outputs);
    function.output_roles.resize(outputs.size());
    lowering_.finish();
    verify(function, "building");
  }

  /// Runs the passes, verifies the function after each, and prints it.
  template <class... Passes>
  std::string after(Passes... passes) {
    ((Pass{"a pass", passes}.run(function), verify(function, "a pass")), ...);
    return to_string(function);
  }

  /// The same, but gives only the calls' operators, as in "mm add".
  template <class... Passes>
  std::string ops_after(Passes... passes) {
    after(passes...);
    std::vector<std::string_view> names;
    walk(function.body(), [&](const Op& op) {
      if (op.op != nullptr) names.push_back(OpName(op.op->name).base);
    });
    return join(names, " ");
  }

  ValueInfo& info(const Term& term) { return function[compiler::id_of(term)]; }

  /// The elements of a constant.
  std::vector<double> numbers(const Argument& constant) const {
    return function[std::get<Id>(constant.content)].constant.value().to_doubles();
  }

  Op& first_op() { return function.body().ops.front(); }

 private:
  compiler::Lowering lowering_{function};
};

}  // namespace etlens::ir
