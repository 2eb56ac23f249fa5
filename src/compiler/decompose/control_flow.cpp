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
      return lower_scan({}, arguments_[0].items(), arguments_[1].items());
    }
    require(kind == "scan" && bodies_.size() == 1 && arguments_.size() >= 3,
            "only cond, map, scan and while_loop can be compiled");
    return lower_scan(arguments_[0].items(), arguments_[1].items(), arguments_[2].items());
  }

 private:
  struct Body {
    Argument graph;
    Term::List outputs;
  };

  // `own` become the body's inputs, and it reads `outer` by name.
  Body build(const Graph& source, const Term::List& own, const Term::List& outer) {
    Graph body;
    for (const Term& input : own) body.inputs.push_back(input.argument());
    struct Redirection {
      Lowering& lowering;
      Graph* before;
      ~Redirection() { lowering.redirect(before); }
    } const redirection{lowering_, lowering_.redirect(&body)};
    Term::List outputs = lower_body_(source, joined(own, outer));
    lowering_.set_source(node_);
    for (const Term& output : outputs) body.outputs.push_back(output.argument());
    return {{std::make_shared<const Graph>(std::move(body))}, std::move(outputs)};
  }

  Term::List add_node(const std::vector<Argument>& arguments, const Term::List& results) {
    std::vector<Node::Input> inputs;
    inputs.reserve(arguments.size());
    for (const Argument& argument : arguments) inputs.push_back({"", argument});
    lowering_.add_node(node_.op, std::move(inputs), results);
    return results;
  }

  // A value like `model`, that differs from turn to turn.
  Term variable_like(const Term& model, const std::string& stem) {
    ValueFacts facts = lowering_.facts_or_literal(model);
    facts.constant.reset();
    if (!facts.is_tensor()) facts = lowering_.symbols().unknown_number(facts.dtype);
    return lowering_.define(stem, std::move(facts));
  }

  Term::List variables_like(const Term::List& models, const std::string& stem) {
    Term::List variables;
    for (const Term& model : models) variables.push_back(variable_like(model, stem));
    return variables;
  }

  Term either(const Term& a, const Term& b) {
    ValueFacts facts = lowering_.facts_or_literal(a);
    const ValueFacts other = lowering_.facts_or_literal(b);
    require(other.is_tensor() == facts.is_tensor() && other.sizes.size() == facts.sizes.size() &&
                other.dtype == facts.dtype,
            "its branches give results of different types");
    facts.constant.reset();
    const SizeExpression taken = lowering_.symbols().unknown({0, 1});
    if (facts.number) facts.number = choice_of(taken, *facts.number, other.number.value_or(0));
    for (size_t dim = 0; dim < facts.sizes.size(); ++dim) {
      facts.sizes[dim] = choice_of(taken, facts.sizes[dim], other.sizes[dim]);
    }
    return lowering_.define("cond", std::move(facts));
  }

  Term::List lower_cond() {
    Term test = arguments_[0];
    const Term::List operands = arguments_[1].items();
    if (!test.is_value()) {
      return lower_body_(*bodies_[test.flag() ? 0 : 1], operands);
    }
    if (test.is_tensor()) test = test.to(DType::Bool);
    const Body yes = build(*bodies_[0], {}, operands);
    const Body no = build(*bodies_[1], {}, operands);
    require(yes.outputs.size() == no.outputs.size(),
            "its branches give different numbers of results");
    Term::List results;
    for (size_t i = 0; i < yes.outputs.size(); ++i)
      results.push_back(either(yes.outputs[i], no.outputs[i]));
    return add_node({test.argument(), yes.graph, no.graph, {Argument::List()}}, results);
  }

  Term::List lower_while() {
    const Term::List carried = arguments_[0].items();
    const Term::List extras = arguments_[1].items();
    const Body test = build(*bodies_[0], variables_like(carried, "carried"), extras);
    const Body step = build(*bodies_[1], variables_like(carried, "carried"), extras);
    require(test.outputs.size() == 1 && step.outputs.size() == carried.size(),
            "its bodies give the wrong number of results");
    return add_node({test.graph, step.graph, Term(carried).argument(), {Argument::List()}},
                    variables_like(carried, "while_loop"));
  }

  Term slice_of(const Term& stack) {
    require(stack.rank() > 0, "it loops over a tensor of no dimensions");
    ValueFacts facts = lowering_.facts(stack);
    facts.constant.reset();
    facts.sizes.erase(facts.sizes.begin());
    return lowering_.define("slice", std::move(facts));
  }

  Term stack_of(const Term& slice, const Term& like) {
    require(slice.is_tensor(), "its body gives something else than tensors");
    ValueFacts facts = lowering_.facts(slice);
    facts.constant.reset();
    facts.sizes.insert(facts.sizes.begin(), lowering_.facts(like).sizes[0]);
    return lowering_.define("stack", std::move(facts));
  }

  // A map is a scan that carries nothing.
  Term::List lower_scan(const Term::List& carried, const Term::List& stacks,
                        const Term::List& extras) {
    require(!stacks.empty(), "it loops over nothing");
    Term::List own = variables_like(carried, "carried");
    for (const Term& stack : stacks) own.push_back(slice_of(stack));
    const Body step = build(*bodies_[0], own, extras);
    require(step.outputs.size() >= carried.size(), "its body gives too few results");
    Term::List results = variables_like(carried, "scan");
    for (size_t i = carried.size(); i < step.outputs.size(); ++i) {
      results.push_back(stack_of(step.outputs[i], stacks.front()));
    }
    std::vector<Argument> inputs = {step.graph, Term(stacks).argument(), {Argument::List()}};
    if (OpName(node_.op).base == "scan")
      inputs.insert(inputs.begin() + 1, Term(carried).argument());
    return add_node(inputs, results);
  }

  Lowering& lowering_;
  const Node& node_;
  const Term::List& arguments_;
  const LowerBody& lower_body_;
  std::vector<const Graph*> bodies_;
};

}  // namespace

Term::List lower_control_flow(Lowering& lowering, const Node& node, const Term::List& arguments,
                              const LowerBody& lower_body) {
  return ControlFlowLowering(lowering, node, arguments, lower_body).run();
}

}  // namespace etlens::compiler
