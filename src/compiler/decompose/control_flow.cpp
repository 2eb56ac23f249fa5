#include <etlens/compiler/decompose/control_flow.h>
#include <etlens/compiler/decompose/lowering.h>

namespace etlens::compiler {
namespace {

// One operation that holds regions.
class RegionBuilder {
 public:
  RegionBuilder(Lowering& lowering, ir::Op::Kind kind, const Term::List& arguments, size_t regions)
      : lowering_(lowering), op_(lowering.add(kind, arguments)) {
    op_.regions.resize(regions);
  }

  // Returns the region's outputs.
  Term::List build(size_t index, const Term::List& parameters, const Body& body) {
    ir::Region& region = op_.regions[index];
    for (const Term& input : parameters) region.parameters.push_back(id_of(input));
    struct Redirection {
      Lowering& lowering;
      ir::Region* before;
      ~Redirection() { lowering.redirect(before); }
    } const redirection{lowering_, lowering_.redirect(&region)};
    Term::List outputs = body(parameters);
    lowering_.add(ir::Op::Kind::Yield, outputs);
    return outputs;
  }

  Term::List finish(const Term::List& results) {
    for (const Term& result : results) lowering_.function().add_result(op_, id_of(result));
    return results;
  }

 private:
  Lowering& lowering_;
  ir::Op& op_;
};

// Values like `models`, that differ from turn to turn.
Term::List variables_like(Lowering& lowering, const Term::List& models, std::string_view stem) {
  Term::List variables;
  for (const Term& model : models) {
    ir::Type type = lowering.type_or_literal(model);
    if (!type.is_tensor()) type = lowering.symbols().unknown_number(type.dtype);
    variables.push_back(lowering.define(stem, std::move(type)));
  }
  return variables;
}

Term either_result(Lowering& lowering, const Term& a, const Term& b) {
  ir::Type type = lowering.type_or_literal(a);
  const ir::Type other = lowering.type_or_literal(b);
  require(other.is_tensor() == type.is_tensor() && other.sizes.size() == type.sizes.size() &&
              other.dtype == type.dtype,
          "its branches give results of different types");
  const SizeExpression taken = lowering.symbols().unknown({0, 1});
  if (type.number) type.number = choice_of(taken, *type.number, other.number.value_or(0));
  for (size_t dim = 0; dim < type.sizes.size(); ++dim) {
    type.sizes[dim] = choice_of(taken, type.sizes[dim], other.sizes[dim]);
  }
  return lowering.define("cond", std::move(type));
}

Term::List lower_cond(Lowering& lowering, Term test, const Body& if_true, const Body& if_false) {
  if (!test.is_value()) return (test.flag() ? if_true : if_false)({});
  if (test.is_tensor()) test = test.to(DType::Bool);
  RegionBuilder cond(lowering, ir::Op::Kind::Cond, Term::List(1, test), 2);
  const Term::List yes = cond.build(0, {}, if_true);
  const Term::List no = cond.build(1, {}, if_false);
  require(yes.size() == no.size(), "its branches give different numbers of results");
  Term::List results;
  for (size_t i = 0; i < yes.size(); ++i) results.push_back(either_result(lowering, yes[i], no[i]));
  return cond.finish(results);
}

Term slice_of_stack(Lowering& lowering, const Term& stack) {
  require(stack.rank() > 0, "it loops over a tensor of no dimensions");
  ir::Type type = lowering.type(stack);
  type.sizes.erase(type.sizes.begin());
  return lowering.define("slice", std::move(type));
}

Term stack_of_slices(Lowering& lowering, const Term& slice, const Term& like) {
  require(slice.is_tensor(), "its body gives something else than tensors");
  ir::Type type = lowering.type(slice);
  type.sizes.insert(type.sizes.begin(), lowering.type(like).sizes[0]);
  return lowering.define("stack", std::move(type));
}

}  // namespace

Term::List lower_while(Lowering& lowering, const Term::List& carried, const Body& test,
                       const Body& step) {
  RegionBuilder loop(lowering, ir::Op::Kind::While, Term::List(1, carried), 2);
  const Term::List holds = loop.build(0, variables_like(lowering, carried, "carried"), test);
  const Term::List next = loop.build(1, variables_like(lowering, carried, "carried"), step);
  require(holds.size() == 1 && next.size() == carried.size(),
          "its bodies give the wrong number of results");
  return loop.finish(variables_like(lowering, carried, "while_loop"));
}

// A map is a scan that carries nothing.
Term::List lower_scan(Lowering& lowering, ir::Op::Kind kind, const Term::List& carried,
                      const Term::List& stacks, const Body& step) {
  require(!stacks.empty(), "it loops over nothing");
  Term::List parameters = variables_like(lowering, carried, "carried");
  for (const Term& stack : stacks) parameters.push_back(slice_of_stack(lowering, stack));
  RegionBuilder scan(lowering, kind, {Term(carried), Term(stacks)}, 1);
  const Term::List next = scan.build(0, parameters, step);
  require(next.size() >= carried.size(), "its body gives too few results");
  Term::List results = variables_like(lowering, carried, "scan");
  for (size_t i = carried.size(); i < next.size(); ++i) {
    results.push_back(stack_of_slices(lowering, next[i], stacks.front()));
  }
  return scan.finish(results);
}

Term::List lower_control_flow(Lowering& lowering, const Node& node, const Term::List& arguments,
                              const LowerBody& lower_body) {
  const std::vector<const Graph*> bodies = node.bodies();
  // The last argument lists the outer values that the bodies use.
  const auto body = [&](size_t index, size_t outer) -> Body {
    return [&, index, outer](const Term::List& parameters) {
      Term::List outputs = lower_body(*bodies[index], joined(parameters, arguments[outer].items()));
      lowering.set_source(node);
      return outputs;
    };
  };
  const std::string_view kind = OpName(node.op).base;
  if (kind == "cond" && bodies.size() == 2 && arguments.size() >= 2) {
    return lower_cond(lowering, arguments[0], body(0, 1), body(1, 1));
  }
  if (kind == "while_loop" && bodies.size() == 2 && arguments.size() >= 2) {
    return lower_while(lowering, arguments[0].items(), body(0, 1), body(1, 1));
  }
  if (kind == "map_impl" && bodies.size() == 1 && arguments.size() >= 2) {
    return lower_scan(lowering, ir::Op::Kind::Map, {}, arguments[0].items(), body(0, 1));
  }
  require(kind == "scan" && bodies.size() == 1 && arguments.size() >= 3,
          "only cond, map, scan and while_loop can be compiled");
  return lower_scan(lowering, ir::Op::Kind::Scan, arguments[0].items(), arguments[1].items(),
                    body(0, 2));
}

}  // namespace etlens::compiler
