#include <cmath>
#include <numbers>

#include <etlens/runtime/tuning/spelled_activations.h>

namespace etlens::tuning {
namespace {

// Follows tasks of which each is the only user of the one before. After a step that does not match,
// none does.
class Trail {
 public:
  Trail(Draft& draft, ValueId start, Task* first) : draft_(draft), value_(start), next_(first) {}

  Task* last() const { return last_; }

  Trail& apply(std::string_view op) { return step(is_next(op)); }
  Trail& times(double number) { return step(is_next("aten::mul.out") && is_near(other(), number)); }
  Trail& times_value(ValueId id) { return step(is_next("aten::mul.out") && other() == id); }
  Trail& plus(double number) { return step(is_sum() && is_near(other(), number)); }
  Trail& plus_value(ValueId id) { return step(is_sum() && other() == id); }

  // For an operator whose argument `index` is a number, and whose others are absent.
  Trail& apply(std::string_view op, size_t index, double number) {
    bool matches = is_next(op) && next_->arguments[0] == value_;
    for (size_t i = 1; matches && i < next_->arguments.size(); ++i) {
      const ValueId id = next_->arguments[i];
      matches = i == index ? is_near(id, number) : draft_.is_absent(id);
    }
    return step(matches);
  }

 private:
  bool is_next(std::string_view op) const {
    return next_ != nullptr && next_->is(op) && draft_.is_float32(next_->result()) &&
           draft_.sizes(next_->result()) == draft_.sizes(value_);
  }
  bool is_sum() const {
    return is_next("aten::add.out") && draft_.known_number(next_->arguments[2]) == 1;
  }
  ValueId other() const { return next_->arguments[next_->arguments[0] == value_ ? 1 : 0]; }

  // Constants have been rounded to float32.
  bool is_near(ValueId id, double number) const {
    return std::abs(draft_.known_number(id).value_or(NAN) - number) <= 1e-7 * number;
  }

  Trail& step(bool matches) {
    last_ = matches ? next_ : nullptr;
    if (matches) value_ = last_->result();
    next_ = matches ? draft_.only_user(value_) : nullptr;
    return *this;
  }

  Draft& draft_;
  ValueId value_;
  Task* next_;
  Task* last_ = nullptr;
};

// x * sigmoid(x)
Task* silu_from(Draft& draft, ValueId x, Task* first) {
  return Trail(draft, x, first).apply("aten::sigmoid.out").times_value(x).last();
}

// x * min(max(x + 3, 0), 6) / 6
Task* hardswish_from(Draft& draft, ValueId x, Task* first) {
  Trail trail(draft, x, first);
  trail.plus(3).apply("aten::clamp.out", 1, 0).apply("aten::clamp.out", 2, 6);
  return trail.times_value(x).apply("aten::div.out", 1, 6).last();
}

// (0.5 * x) * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))
Task* gelu_tanh_from(Draft& draft, ValueId x, Task* first) {
  for (Task* user : draft.users(x)) {
    const Task* half = Trail(draft, x, user).times(0.5).last();
    if (half == nullptr || draft.only_user(half->result()) == nullptr) continue;
    Trail trail(draft, x, first);
    trail.apply("aten::pow.Tensor_Scalar_out", 1, 3).times(0.044715).plus_value(x);
    trail.times(std::sqrt(2 / std::numbers::pi)).apply("aten::tanh.out").plus(1);
    return trail.times_value(half->result()).last();
  }
  return nullptr;
}

struct Spelling {
  Activation activation;
  size_t reads;  // Of x.
  Task* (*last_from)(Draft& draft, ValueId x, Task* first);
};

constexpr Spelling kSpellings[] = {{Activation::Silu, 2, silu_from},
                                   {Activation::Hardswish, 2, hardswish_from},
                                   {Activation::GeluTanh, 3, gelu_tanh_from}};

}  // namespace

std::optional<SpelledActivation> find_spelled_activation(Draft& draft, ValueId x) {
  if (draft.is_pinned(x)) return std::nullopt;
  for (const Spelling& spelling : kSpellings) {
    if (draft.users(x).size() != spelling.reads) continue;
    for (Task* first : draft.users(x)) {
      if (Task* last = spelling.last_from(draft, x, first)) return {{spelling.activation, last}};
    }
  }
  return std::nullopt;
}

}  // namespace etlens::tuning
