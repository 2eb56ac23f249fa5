#include <etlens/compiler/decompose/control_flow.h>

namespace etlens::compiler {
namespace {

class ControlFlowLowering {
 public:
  ControlFlowLowering(Lowering& lowering, const Node& node, const Term::List& arguments,
                      const LowerBody& lower_body)
      : lowering_(lowering),
        node_(node),
        arguments_(arguments),
        lower_body_(lower_body),
        bodies_(node.bodies()) {}

  Term::List run() {
    const std::string_view kind = OpName(node_.op).base;
    if (kind == "cond" && bodies_.size() == 2 && arguments_.size() >= 2) return lower_cond();
    if (kind == "while_loop" && bodies_.size() == 2 && arguments_.size() >= 2) return lower_while();
    if (kind == "map_impl" && bodies_.size() == 1 && arguments_.size() >= 2) {
      return lower_scan(ir::Op::Kind::Map, {}, arguments_[0].items(), arguments_[1].items());
    }
    require(kind == "scan" && bodies_.size() == 1 && arguments_.size() >= 3,
            "only cond, map, scan and while_loop can be compiled");
    return lower_scan(ir::Op::Kind::Scan, arguments_[0].items(), arguments_[1].items(),
                      arguments_[2].items());
  }

 private:
  // `own` become the region's parameters, and it uses `outer` directly. Returns its outputs.
  Term::List build(size_t index, const Term::List& own, const Term::List& outer) {
    ir::Region& region = op_->regions[index];
    for (const Term& input : own) region.parameters.push_back(id_of(input));
    struct Redirection {
      Lowering& lowering;
      ir::Region* before;
      ~Redirection() { lowering.redirect(before); }
    } const redirection{lowering_, lowering_.redirect(&region)};
    Term::List outputs = lower_body_(*bodies_[index], joined(own, outer));
    lowering_.set_source(node_);
    lowering_.add(ir::Op::Kind::Yield, outputs);
    return outputs;
  }

  void begin(ir::Op::Kind kind, const Term::List& arguments) {
    op_ = &lowering_.add(kind, arguments);
    op_->regions.resize(bodies_.size());
  }

  Term::List end(const Term::List& results) {
    for (const Term& result : results) lowering_.function().add_result(*op_, id_of(result));
    return results;
  }

  // A value like `model`, that differs from turn to turn.
  Term variable_like(const Term& model, const std::string& stem) {
    ir::Type type = lowering_.type_or_literal(model);
    if (!type.is_tensor()) type = lowering_.symbols().unknown_number(type.dtype);
    return lowering_.define(stem, std::move(type));
  }

  Term::List variables_like(const Term::List& models, const std::string& stem) {
    Term::List variables;
    for (const Term& model : models) variables.push_back(variable_like(model, stem));
    return variables;
  }

  Term either(const Term& a, const Term& b) {
    ir::Type type = lowering_.type_or_literal(a);
    const ir::Type other = lowering_.type_or_literal(b);
    require(other.is_tensor() == type.is_tensor() && other.sizes.size() == type.sizes.size() &&
                other.dtype == type.dtype,
            "its branches give results of different types");
    const SizeExpression taken = lowering_.symbols().unknown({0, 1});
    if (type.number) type.number = choice_of(taken, *type.number, other.number.value_or(0));
    for (size_t dim = 0; dim < type.sizes.size(); ++dim) {
      type.sizes[dim] = choice_of(taken, type.sizes[dim], other.sizes[dim]);
    }
    return lowering_.define("cond", std::move(type));
  }

  Term::List lower_cond() {
    Term test = arguments_[0];
    const Term::List operands = arguments_[1].items();
    if (!test.is_value()) {
      return lower_body_(*bodies_[test.flag() ? 0 : 1], operands);
    }
    if (test.is_tensor()) test = test.to(DType::Bool);
    begin(ir::Op::Kind::Cond, Term::List(1, test));
    const Term::List yes = build(0, {}, operands);
    const Term::List no = build(1, {}, operands);
    require(yes.size() == no.size(), "its branches give different numbers of results");
    Term::List results;
    for (size_t i = 0; i < yes.size(); ++i) results.push_back(either(yes[i], no[i]));
    return end(results);
  }

  Term::List lower_while() {
    const Term::List carried = arguments_[0].items();
    const Term::List extras = arguments_[1].items();
    begin(ir::Op::Kind::While, Term::List(1, carried));
    const Term::List test = build(0, variables_like(carried, "carried"), extras);
    const Term::List step = build(1, variables_like(carried, "carried"), extras);
    require(test.size() == 1 && step.size() == carried.size(),
            "its bodies give the wrong number of results");
    return end(variables_like(carried, "while_loop"));
  }

  Term slice_of(const Term& stack) {
    require(stack.rank() > 0, "it loops over a tensor of no dimensions");
    ir::Type type = lowering_.type(stack);
    type.sizes.erase(type.sizes.begin());
    return lowering_.define("slice", std::move(type));
  }

  Term stack_of(const Term& slice, const Term& like) {
    require(slice.is_tensor(), "its body gives something else than tensors");
    ir::Type type = lowering_.type(slice);
    type.sizes.insert(type.sizes.begin(), lowering_.type(like).sizes[0]);
    return lowering_.define("stack", std::move(type));
  }

  // A map is a scan that carries nothing.
  Term::List lower_scan(ir::Op::Kind kind, const Term::List& carried, const Term::List& stacks,
                        const Term::List& extras) {
    require(!stacks.empty(), "it loops over nothing");
    Term::List own = variables_like(carried, "carried");
    for (const Term& stack : stacks) own.push_back(slice_of(stack));
    begin(kind, {Term(carried), Term(stacks)});
    const Term::List step = build(0, own, extras);
    require(step.size() >= carried.size(), "its body gives too few results");
    Term::List results = variables_like(carried, "scan");
    for (size_t i = carried.size(); i < step.size(); ++i) {
      results.push_back(stack_of(step[i], stacks.front()));
    }
    return end(results);
  }

  Lowering& lowering_;
  const Node& node_;
  const Term::List& arguments_;
  const LowerBody& lower_body_;
  std::vector<const Graph*> bodies_;
  ir::Op* op_ = nullptr;
};

}  // namespace

Term::List lower_control_flow(Lowering& lowering, const Node& node, const Term::List& arguments,
                              const LowerBody& lower_body) {
  return ControlFlowLowering(lowering, node, arguments, lower_body).run();
}

}  // namespace etlens::compiler
