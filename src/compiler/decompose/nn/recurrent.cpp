// Recurrent layers. A short sequence is unrolled, and any other is a loop.
#include <algorithm>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

// A cell takes the input's share of its gates, the hidden state's share, and the state, of which
// the hidden state comes first. It gives the next state.
using Cell = List (*)(const Term& from_input, const Term& from_hidden, const List& state);

Term gate(const Term& gates, int64_t index, int64_t count) {
  const int64_t width = gates.size(-1).integer() / count;
  return gates.slice(-1, index * width, (index + 1) * width);
}

List lstm_cell(const Term& from_input, const Term& from_hidden, const List& state) {
  const Term gates = from_input + from_hidden;
  const auto opening = [&](int64_t index) { return gate(gates, index, 4).op("sigmoid"); };
  require(state.size() == 2, "an LSTM has 2 states, but was given {}", state.size());
  const Term kept = opening(1) * state[1];
  const Term candidate = gate(gates, 2, 4).op("tanh");
  const Term memory = kept + opening(0) * candidate;
  const Term squashed = memory.op("tanh");
  return {opening(3) * squashed, memory};
}

List gru_cell(const Term& from_input, const Term& from_hidden, const List& state) {
  const Term gates = from_input + from_hidden;
  const Term reset = gate(gates, 0, 3).op("sigmoid");
  const Term update = gate(gates, 1, 3).op("sigmoid");
  const Term recalled = reset * gate(from_hidden, 2, 3);
  const Term candidate = (gate(from_input, 2, 3) + recalled).op("tanh");
  return {candidate + update * (state[0] - candidate)};
}

List tanh_cell(const Term& from_input, const Term& from_hidden, const List& /*state*/) {
  return {(from_input + from_hidden).op("tanh")};
}

List relu_cell(const Term& from_input, const Term& from_hidden, const List& /*state*/) {
  return {(from_input + from_hidden).op("relu")};
}

List given_states(const Site& at) {
  List states = at[1].items();
  require(!states.empty(), "it has no hidden state");
  return states;
}

Term run_cell(const Site& at, Cell cell) {
  const List state = given_states(at);
  const Term from_input = at[0].op("linear", {at[2], at[4]});
  const List next = cell(from_input, state[0].op("linear", {at[3], at[5]}), state);
  return next.size() == 1 ? next[0] : Term(next);
}

// One direction of one layer.
struct Sweep {
  Cell cell;
  List weights;  // For the input and the hidden state, then any biases, then any projection.
  bool has_biases;
  bool is_backward;

  // Takes [time, batch, features], and leaves the last state in `state`.
  Term run(const Site& at, const Term& input, List& state) const {
    const Term from_inputs = input.op("linear", {weights[0], has_biases ? weights[2] : Term()});
    const Term recurrence = weights[1].transpose(0, 1);
    const Term projection = weights.size() % 2 == 1 ? weights.back().transpose(0, 1) : Term();
    const auto advance = [&](const List& before, const Term& from_input) {
      const Term from_hidden = has_biases ? weights[3].op("addmm", {before[0], recurrence})
                                          : before[0].op("mm", {recurrence});
      List after = cell(from_input, from_hidden, before);
      if (!projection.is_none()) after[0] = after[0].op("mm", {projection});
      return after;
    };

    constexpr int64_t kMostUnrolled = 16;
    if (const int64_t steps = input.size(0).known_integer().value_or(INT64_MAX);
        steps <= kMostUnrolled) {
      List outputs(steps);
      for (int64_t step = 0; step < steps; ++step) {
        const int64_t time = is_backward ? steps - 1 - step : step;
        state = advance(state, from_inputs.op("select.int", {0, time}));
        outputs[time] = state[0];
      }
      return at.call("stack", {outputs, 0});
    }
    const auto in_turn = [&](const Term& x) {
      return is_backward ? x.op("flip", {Term(List{0})}) : x;
    };
    state = at.scan(state, {in_turn(from_inputs)}, [&](const List& given) {
      const List after = advance(List(given.begin(), given.end() - 1), given.back());
      return joined(after, {after[0]});
    });
    const Term outputs = state.back();
    state.pop_back();
    return in_turn(outputs);
  }
};

Term run_layers(const Site& at, Cell cell) {
  require(!at[6].flag() || at[5].real() == 0,
          "it has dropout in training mode; call eval() on the model before exporting it");
  const List first_states = given_states(at);
  const List weights = at[2].items();
  const int64_t directions = at[7].flag() ? 2 : 1;
  const int64_t sweeps = at[4].integer() * directions;
  require(sweeps > 0 && std::ssize(weights) >= sweeps * (at[3].flag() ? 4 : 2),
          "it has {} weights, too few for {} layers", weights.size(), at[4].integer());
  const int64_t share = std::ssize(weights) / sweeps;
  const auto time_first = [&](const Term& x) { return at[8].flag() ? x.transpose(0, 1) : x; };

  Term sequence = time_first(at[0]);
  if (sequence.may_have_size(0, 0)) {
    at.require_that(call_prim("gt", {sequence.size(0), 0}),
                    "a recurrent layer's sequence must not be empty");
  }
  std::vector<List> last_states(first_states.size());
  List outputs;
  for (int64_t index = 0; index < sweeps; ++index) {
    const auto own = weights.begin() + index * share;
    const Sweep sweep{cell, List(own, own + share), at[3].flag(), index % directions == 1};
    List state;
    for (const Term& all : first_states) state.push_back(all.op("select.int", {0, index}));
    outputs.push_back(sweep.run(at, sequence, state));
    for (size_t i = 0; i < state.size(); ++i) last_states[i].push_back(state[i]);
    if (std::ssize(outputs) == directions) {
      sequence = directions == 1 ? outputs[0] : concatenate(at, outputs, 2);
      outputs.clear();
    }
  }
  List results = {time_first(sequence)};
  for (const List& states : last_states) results.push_back(at.call("stack", {states, 0}));
  return results;
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  constexpr std::string_view kLayers =
      "input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first";
  constexpr std::string_view kCell = "input, hx, w_ih, w_hh, b_ih=None, b_hh=None";
  rules.add({
      {"lstm.input", kLayers, bind_back(run_layers, lstm_cell)},
      {"gru.input", kLayers, bind_back(run_layers, gru_cell)},
      {"rnn_tanh.input", kLayers, bind_back(run_layers, tanh_cell)},
      {"rnn_relu.input", kLayers, bind_back(run_layers, relu_cell)},
      {"lstm_cell", kCell, bind_back(run_cell, lstm_cell)},
      {"gru_cell", kCell, bind_back(run_cell, gru_cell)},
      {"rnn_tanh_cell", kCell, bind_back(run_cell, tanh_cell)},
      {"rnn_relu_cell", kCell, bind_back(run_cell, relu_cell)},
  });
}

}  // namespace etlens::compiler::decompositions
