#include <etlens/compiler/to_graph.h>
#include <etlens/quantizer/float_model.h>

namespace etlens::quantizer {

const Value& SeenCall::value(ir::Id id) const {
  const auto result = std::ranges::find(op.results, id);
  if (result != op.results.end()) return evaluated.results[result - op.results.begin()];
  std::vector<ir::Id> operands;
  op.for_each_operand([&](ir::Id each) { operands.push_back(each); });
  return evaluated.operands[std::ranges::find(operands, id) - operands.begin()];
}

FloatModel::FloatModel(const compiler::Draft& draft, Evaluator& evaluator) : evaluator_(evaluator) {
  for (size_t i = 0; i < draft.models.size(); ++i) {
    const ir::Function& function = draft.module.methods[i];
    Method& method =
        methods_.emplace_back(Method{compiler::to_graph(function, draft.models[i]), {nullptr}});
    ir::walk(function.body(), [&](const ir::Op& op) {
      if (op.kind != ir::Op::Kind::Yield) method.ops.push_back(&op);
    });
    method.model.exported.graph.for_each_node([&](const Node& node, const Graph& graph) {
      const ir::Op& op = *method.ops.at(node.origin.debug_handle);
      if (!op.results.empty()) method.nodes[op.result()] = {&node, &graph};
    });
    for (const ir::Id id : function.ids()) {
      if (const ir::StateBuffer* buffer = function[id].state) method.state[buffer->name] = buffer;
    }
  }
}

Observer FloatModel::adapted(size_t method, const CallObserver& observe) {
  return [this, method, &observe](const EvaluatedNode& evaluated) {
    work_ += evaluated.work();
    if (!observe) return;
    const ir::Op& op = *methods_[method].ops[evaluated.node.origin.debug_handle];
    observe({{method, op.result()}, op, evaluated});
  };
}

void FloatModel::enter_state_after(std::span<const SampleCall> calls) {
  if (calls.data() != calls_made_.data() || calls.size() < calls_made_.size()) {
    calls_made_ = calls.first(0);
    state_.clear();
    next_state_.reset();
  }
  for (size_t made = calls_made_.size(); made < calls.size(); calls_made_ = calls.first(++made)) {
    if (!next_state_) run(calls[made]);
    state_ = std::exchange(next_state_, std::nullopt).value();
  }
}

std::vector<Value> FloatModel::run(const SampleCall& sample, const CallObserver& observe,
                                   std::span<const CallTrial> trials) {
  enter_state_after(sample.earlier);
  Method& method = methods_[sample.method];
  for (const auto& [target, buffer] : method.state) {
    const auto changed = state_.find(buffer);
    method.model.weights[target] =
        changed != state_.end() ? changed->second : buffer->initial_value;
  }
  const std::vector<PortRole>& roles = method.model.exported.output_roles;
  const auto returned_first = [&](const std::vector<Value>& outputs) {
    std::vector<Value> ordered;
    for (const bool is_returned : {true, false}) {
      for (size_t i = 0; i < outputs.size(); ++i) {
        const auto state = method.state.find(roles[i].target);
        const bool is_cache = state != method.state.end() && state->second->is_cache;
        if (roles[i].is_returned() == is_returned && !is_cache) ordered.push_back(outputs[i]);
      }
    }
    return ordered;
  };
  std::vector<Trial> on_graph;
  for (const CallTrial& trial : trials) {
    on_graph.push_back(
        {method.nodes.at(trial.first.id).node, adapted(sample.method, trial.change),
         [&](const std::vector<Value>& all) { trial.take_outputs(returned_first(all)); }});
  }
  const std::vector<Value> inputs = sample.read();
  const Observer observer = adapted(sample.method, observe);
  const std::vector<Value> outputs = in_file(sample.name, kSampleRemedy, [&] {
    return evaluator_.run(method.model, inputs, {&observer, 1}, on_graph);
  });
  next_state_ = state_;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (roles[i].kind != PortRole::Kind::BufferMutation) continue;
    (*next_state_)[method.state.at(roles[i].target)] = std::get<Tensor>(outputs[i]);
  }
  return returned_first(outputs);
}

Tensor FloatModel::evaluate(Place call, std::span<const Value> operands) const {
  return std::get<Tensor>(evaluator_(methods_[call.method].nodes.at(call.id), operands).at(0));
}

}  // namespace etlens::quantizer
