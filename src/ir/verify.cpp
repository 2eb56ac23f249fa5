#include <etlens/ir/print.h>
#include <etlens/ir/verify.h>

namespace etlens::ir {
namespace {

class Verifier {
 public:
  Verifier(const Function& function, std::string_view after)
      : function_(function), after_(after), states_(function.ids().size()) {}

  void run() {
    for (const Argument& input : function_.inputs) input.for_each_id([&](Id id) { define(id); });
    check_region(function_.body());
    check(function_.body().outputs().size() == function_.output_roles.size(),
          "each output needs a role");
    op_ = nullptr;
    for (const Id id : function_.ids()) {
      check(state_of(id).uses == function_[id].users.size(), "a use list has a stale entry");
    }
  }

 private:
  struct State {
    bool is_defined = false;
    bool is_in_reach = false;
    size_t uses = 0;
  };

  State& state_of(Id id) { return states_.at(static_cast<size_t>(id)); }

  void check(bool holds, std::string_view rule) const {
    if (holds) return;
    check_invariant(false, "after {}, in {}: {}{}", after_, function_.name, rule,
                    op_ != nullptr ? ", at " + to_string(function_, *op_) : "");
  }

  void check_type(const ValueInfo& value) const {
    const Type& type = value.type;
    check(type.bounds.size() == type.rank(), "each size needs a bound");
    for (size_t dim = 0; dim < type.rank(); ++dim) {
      check(std::max<int64_t>(type.sizes[dim].constant().value_or(type.bounds[dim]), 0) ==
                type.bounds[dim],
            "a static size must be its own bound");
    }
    check(!type.quantization || !is_floating(type.dtype), "only integers can be quantized");
    check(!value.constant ||
              (value.constant->dtype == type.dtype && value.constant->sizes == type.bounds),
          "a constant must be of its type");
    check(value.state == nullptr || (!value.constant && value.stored().sizes == type.bounds),
          "state must be of its buffer's type, and no constant");
  }

  void define(Id id) {
    check(!state_of(id).is_defined || function_[id].is_mutable, "a value is defined twice");
    state_of(id).is_defined = state_of(id).is_in_reach = true;
    check_type(function_[id]);
  }

  void use(Id id) {
    const ValueInfo& value = function_[id];
    if (state_of(id).uses++ == 0) check_type(value);
    check(state_of(id).is_in_reach || value.constant || value.is_pinned,
          "a value is used where it is not defined");
    // A weight may have a great many users, so only the counts are compared for those.
    constexpr size_t kLongestSearched = 16;
    check(value.users.size() > kLongestSearched || std::ranges::count(value.users, op_) > 0,
          "a use is not in the value's use list");
  }

  void check_form(const Op& op) const {
    const auto has = [&](size_t arguments, size_t regions) {
      return op.arguments.size() == arguments && op.regions.size() == regions &&
             op.regions.back().outputs().size() == op.results.size();
    };
    using enum Op::Kind;
    check((op.kind == Call) == (op.op != nullptr), "only a call has an operator");
    check((op.kind == Yield) == (&op == &op.parent->ops.back()), "a yield must end each region");
    check(op.kind != Call || op.arguments.size() == Signature(op.op->signature).parameters.size(),
          "a call needs an argument for each parameter");
    check(op.kind == Cond || op.kind == While ? has(1, 2)
          : op.kind == Scan || op.kind == Map ? has(2, 1)
                                              : op.regions.empty(),
          "its regions do not fit its kind and its results");
  }

  void check_region(const Region& region) {
    check(!region.ops.empty(), "a yield must end each region");
    std::vector<Id> defined = region.parameters;
    for (const Id id : defined) define(id);
    for (const Op& op : region.ops) {
      for (const Region& inner : op.regions) check_region(inner);
      op_ = &op;
      check(!op.is_removed && op.parent == &region, "it is not where it says");
      check_form(op);
      op.for_each_operand([&](Id id) { use(id); });
      for (const Id id : op.results) {
        check(function_[id].producer == &op || function_[id].is_mutable,
              "a result has another producer");
        define(defined.emplace_back(id));
      }
    }
    for (const Id id : defined) state_of(id).is_in_reach = false;
  }

  const Function& function_;
  std::string_view after_;
  std::vector<State> states_;  // By value.
  const Op* op_ = nullptr;
};

}  // namespace

void verify(const Function& function, std::string_view after) { Verifier(function, after).run(); }

}  // namespace etlens::ir
