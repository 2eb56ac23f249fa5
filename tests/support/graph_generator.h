#pragma once

#include <random>

#include "support/graph_builder.h"
#include "support/testing.h"

namespace etlens {

/// Makes graphs as PyTorch exports them. The values that steps pass on are all 4 by 4 matrices, so
/// that any step can follow any other.
class GraphGenerator {
 public:
  explicit GraphGenerator(uint32_t seed) : random_(seed) {}

  Tensor random_tensor(const Dims& sizes, float least = -1) {
    std::vector<float> elements(element_count(sizes));
    for (float& element : elements) element = least + static_cast<float>(below(2001)) / 1000;
    return floats(sizes, elements);
  }

  Model model() {
    Scope top;
    top.builder.weight("vector", random_tensor({4}, 0.5), PortRole::Kind::Parameter);
    for (const char* name : {"w0", "w1"}) {
      top.builder.weight(name, random_tensor({4, 4}), PortRole::Kind::Parameter);
    }
    top.builder.weight("state", random_tensor({4, 4}), PortRole::Kind::Buffer);
    for (const char* name : {"x0", "x1"}) top.builder.input(name, matrix_);
    top.vector = "vector";
    top.matrices = {"w0", "w1", "x0", "x1"};
    top.matrices.push_back(unary(top, "clone.default", "state"));

    grow(top, 8 + below(16));
    if (below(2) == 0) add(top, "copy_.default", {{"self", "state"}, {"src", pick(top)}});
    return top.builder.model({top.matrices.back(), pick(top), pick(top)});
  }

 private:
  using Inputs = GraphBuilder::Inputs;

  struct Scope {
    GraphBuilder builder;
    std::vector<Arg> matrices;
    Arg vector;  // Positive, so that it can be a variance.
    size_t depth = 0;
  };

  size_t below(size_t count) { return random_() % count; }
  std::string new_name() { return format("v{}", names_++); }

  // Recent values are likelier, which makes for long chains.
  Arg pick(const Scope& scope) {
    const size_t count = scope.matrices.size();
    return scope.matrices[below(2) == 0 ? count - 1 : below(count)];
  }

  Arg add(Scope& scope, const std::string& op, const Inputs& inputs, const TensorType& type) {
    const std::string name = new_name();
    scope.builder.node(name, type, "aten." + op, inputs);
    return ValueName{name};
  }
  Arg add(Scope& scope, const std::string& op, const Inputs& inputs) {
    return add(scope, op, inputs, matrix_);
  }
  Arg unary(Scope& scope, const std::string& op, const Arg& x) {
    return add(scope, op, {{"self", x}});
  }

  void grow(Scope& scope, size_t steps) {
    for (size_t i = 0; i < steps; ++i) {
      if (scope.depth < 3 && below(6) == 0) {
        add_control_flow(scope);
      } else {
        scope.matrices.push_back(below(2) == 0 ? rearranged(scope) : calculated(scope));
      }
    }
  }

  Arg rearranged(Scope& scope) {
    const Arg x = pick(scope);
    switch (below(6)) {
      case 0:
        return unary(scope, "clone.default", x);
      case 1:
        return unary(scope, "t.default", x);
      case 2:
        return add(scope, "permute.default", {{"self", x}, {"dims", list_of({-1, 0})}});
      case 3: {
        const Arg flat =
            add(scope, "reshape.default", {{"self", x}, {"shape", list_of({2, 8})}}, f32({2, 8}));
        return add(scope, "reshape.default", {{"self", flat}, {"shape", list_of({4, -1})}});
      }
      case 4:
        return spread(scope, row_of(scope, x));
      default: {
        const auto half = [&](const Arg& whole) {
          return add(scope, "slice.Tensor", {{"self", whole}, {"dim", 1}, {"start", 1}, {"end", 3}},
                     f32({4, 2}));
        };
        return add(scope, "cat.default",
                   {{"tensors", list_of({half(x), half(pick(scope))})}, {"dim", 1}});
      }
    }
  }

  // A tanh follows whatever could make the numbers grow quickly.
  Arg calculated(Scope& scope) {
    const Arg x = pick(scope);
    const Arg y = pick(scope);
    const Arg& v = scope.vector;
    const auto bounded = [&](const std::string& op, const Inputs& inputs) {
      return unary(scope, "tanh.default", add(scope, op, inputs));
    };
    switch (below(8)) {
      case 0:
        return add(scope, "sub.Tensor", {{"self", x}, {"other", y}});
      case 1:
        return add(scope, "mul.Tensor", {{"self", x}, {"other", 0.5}});
      case 2:
        return unary(scope, "relu.default", x);
      case 3:
        return bounded("pow.Tensor_Scalar", {{"self", x}, {"exponent", 2}});
      case 4:
        return bounded("linear.default", {{"input", x}, {"weight", y}, {"bias", v}});
      case 5:
        return bounded("addmm.default",
                       {{"self", v}, {"mat1", x}, {"mat2", y}, {"beta", 0.5}, {"alpha", 0.25}});
      case 6:
        return add(scope, "full.default", {{"size", list_of({4, 4})}, {"fill_value", 0.25}});
      default:
        return bounded("batch_norm.default",
                       {{"input", add(scope, "mm.default", {{"self", x}, {"mat2", y}})},
                        {"weight", v},
                        {"bias", Arg()},
                        {"running_mean", v},
                        {"running_var", v},
                        {"training", false},
                        {"momentum", 0.1},
                        {"eps", 1e-5},
                        {"cudnn_enabled", false}});
    }
  }

  Arg row_of(Scope& scope, const Arg& matrix) {
    return add(scope, "select.int",
               {{"self", matrix}, {"dim", 0}, {"index", static_cast<int>(below(4))}}, f32({4}));
  }

  Arg spread(Scope& scope, const Arg& row) {
    return add(scope, "expand.default", {{"self", row}, {"size", list_of({4, 4})}});
  }

  // A body whose inputs are those of `leading` types, and then a matrix and the vector.
  Scope body_in(const Scope& outer, const std::vector<TensorType>& leading) {
    Scope body{.vector = "vector", .depth = outer.depth + 1};
    for (size_t i = 0; i < leading.size(); ++i) {
      const std::string name = format("arg{}", i);
      body.builder.input(name, leading[i]);
      if (leading[i].sizes.size() == 2) body.matrices.emplace_back(name.c_str());
      if (leading[i].sizes.size() == 1) body.matrices.push_back(spread(body, name.c_str()));
    }
    body.builder.input("extra", matrix_);
    body.builder.input("vector", f32({4}));
    body.matrices.insert(body.matrices.begin(), "extra");
    grow(body, below(5));
    return body;
  }

  // The last two results become matrices of the scope.
  void add_loop_or_cond(Scope& scope, const std::string& op, std::vector<Arg> arguments,
                        GraphBuilder::Results results = {}) {
    arguments.push_back(list_of({pick(scope), scope.vector}));
    Inputs inputs;
    for (const Arg& argument : arguments) inputs.emplace_back("", argument);
    for (int i = 0; i < 2; ++i) {
      results.emplace_back(new_name(), matrix_);
      scope.matrices.emplace_back(results.back().first.c_str());
    }
    scope.builder.node(results, "higher_order." + op, inputs);
  }

  void add_control_flow(Scope& scope) {
    switch (below(4)) {
      case 0:
        return add_cond(scope);
      case 1:
        return add_map(scope);
      case 2:
        return add_scan(scope);
      default:
        return add_while_loop(scope);
    }
  }

  void add_cond(Scope& scope) {
    const Arg sum = add(scope, "sum.default", {{"self", pick(scope)}}, f32({}));
    const Arg test = add(scope, "gt.Scalar", {{"self", sum}, {"other", 0.1234}}, flag_);
    const auto branch = [&] {
      const Scope body = body_in(scope, {});
      return body.builder.body({pick(body), pick(body)});
    };
    add_loop_or_cond(scope, "cond", {test, branch(), branch()});
  }

  void add_map(Scope& scope) {
    Scope body = body_in(scope, {f32({4})});
    const std::vector<Arg> rows = {row_of(body, pick(body)), row_of(body, pick(body))};
    add_loop_or_cond(scope, "map_impl", {body.builder.body(rows), list_of({pick(scope)})});
  }

  void add_scan(Scope& scope) {
    Scope body = body_in(scope, {matrix_, f32({4})});
    const std::vector<Arg> outputs = {pick(body), row_of(body, pick(body))};
    add_loop_or_cond(scope, "scan",
                     {body.builder.body(outputs), list_of({pick(scope)}), list_of({pick(scope)})});
  }

  void add_while_loop(Scope& scope) {
    const std::vector<TensorType> carried = {i64({}), matrix_, matrix_};
    Scope test = body_in(scope, carried);
    const Arg goes_on =
        add(test, "lt.Scalar", {{"self", "arg0"}, {"other", static_cast<int>(below(4))}}, flag_);
    Scope body = body_in(scope, carried);
    const Arg next = add(body, "add.Tensor", {{"self", "arg0"}, {"other", 1}}, i64({}));
    const Arg zero =
        add(scope, "full.default",
            {{"size", list_of({})}, {"fill_value", 0}, {"dtype", DType::Int64}}, i64({}));
    add_loop_or_cond(
        scope, "while_loop",
        {test.builder.body({goes_on}), body.builder.body({next, pick(body), pick(body)}),
         list_of({zero, pick(scope), pick(scope)})},
        {{new_name(), i64({})}});
  }

  const TensorType matrix_ = f32({4, 4});
  const TensorType flag_ = typed(DType::Bool, {});
  std::mt19937 random_;
  size_t names_ = 0;
};

}  // namespace etlens
