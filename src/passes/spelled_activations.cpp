#include <cmath>
#include <numbers>

#include <etlens/passes/spelled_activations.h>

namespace etlens::ir {
namespace {

// Follows calls of which each is the only user of the one before. After a step that does not match,
// none does.
class Chain {
 public:
  Chain(const Function& function, Id start, Op* first)
      : function_(function), value_(start), next_(first) {}

  Op* last() const { return last_; }

  Chain& apply(std::string_view op) { return step(is_next(op)); }
  Chain& times(double number) { return step(is_next("aten::mul.out") && is_near(other(), number)); }
  Chain& times_value(Id id) { return step(is_next("aten::mul.out") && other() == id); }
  Chain& plus(double number) { return step(is_sum() && is_near(other(), number)); }
  Chain& plus_value(Id id) { return step(is_sum() && other() == id); }

  // For an operator whose argument `index` is a number, and whose others are absent.
  Chain& apply(std::string_view op, size_t index, double number) {
    bool matches = is_next(op) && next_->arguments[0] == value_;
    for (size_t i = 1; matches && i < next_->arguments.size(); ++i) {
      const Argument& argument = next_->arguments[i];
      matches = i == index ? is_near(argument, number) : argument.is_none();
    }
    return step(matches);
  }

 private:
  bool is_next(std::string_view op) const {
    return next_ != nullptr && next_->is(op) && function_.is_float32(next_->result());
  }
  bool is_sum() const {
    return is_next("aten::add.out") && function_.known_number(next_->arguments[2]) == 1;
  }
  const Argument& other() const { return next_->arguments[next_->arguments[0] == value_ ? 1 : 0]; }

  // Constants have been rounded to float32.
  bool is_near(const Argument& argument, double number) const {
    return std::abs(function_.known_number(argument).value_or(NAN) - number) <= 1e-7 * number;
  }

  Chain& step(bool matches) {
    last_ = matches ? next_ : nullptr;
    if (matches) value_ = last_->result();
    next_ = matches ? function_.only_user(value_) : nullptr;
    return *this;
  }

  const Function& function_;
  Id value_;
  Op* next_;
  Op* last_ = nullptr;
};

// x * sigmoid(x)
Op* silu_from(const Function& function, Id x, Op* first) {
  return Chain(function, x, first).apply("aten::sigmoid.out").times_value(x).last();
}

// x * min(max(x + 3, 0), 6) / 6
Op* hardswish_from(const Function& function, Id x, Op* first) {
  Chain chain(function, x, first);
  chain.plus(3).apply("aten::clamp.out", 1, 0).apply("aten::clamp.out", 2, 6);
  return chain.times_value(x).apply("aten::div.out", 1, 6).last();
}

// (0.5 * x) * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))
Op* gelu_tanh_from(const Function& function, Id x, Op* first) {
  for (Op* user : function[x].users) {
    const Op* half = Chain(function, x, user).times(0.5).last();
    if (half == nullptr || function.only_user(half->result()) == nullptr) continue;
    Chain chain(function, x, first);
    chain.apply("aten::pow.Tensor_Scalar_out", 1, 3).times(0.044715).plus_value(x);
    chain.times(std::sqrt(2 / std::numbers::pi)).apply("aten::tanh.out").plus(1);
    return chain.times_value(half->result()).last();
  }
  return nullptr;
}

struct Spelling {
  Activation activation;
  size_t reads;  // Of x.
  Op* (*last_from)(const Function& function, Id x, Op* first);
};

constexpr Spelling kSpellings[] = {{Activation::Silu, 2, silu_from},
                                   {Activation::Hardswish, 2, hardswish_from},
                                   {Activation::GeluTanh, 3, gelu_tanh_from}};

}  // namespace

std::optional<SpelledActivation> find_spelled_activation(const Function& function, Id x) {
  if (function[x].is_pinned) return std::nullopt;
  for (const Spelling& spelling : kSpellings) {
    if (function[x].users.size() != spelling.reads) continue;
    for (Op* first : function[x].users) {
      if (Op* last = spelling.last_from(function, x, first)) return {{spelling.activation, last}};
    }
  }
  return std::nullopt;
}

}  // namespace etlens::ir
