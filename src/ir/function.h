// A method while passes rewrite it. Each call makes new tensors, even a reshape, and no tensor has
// a place in memory yet.
#pragma once

#include <deque>
#include <map>

#include <etlens/core/name_map.h>
#include <etlens/graph/graph.h>
#include <etlens/ir/op.h>
#include <etlens/ir/state.h>
#include <etlens/ir/symbols.h>
#include <etlens/trace/trace.h>

namespace etlens::ir {

struct ValueInfo {
  Type type;
  std::string name;  // Unique in its function, or empty.
  std::optional<Tensor> constant;
  const StateBuffer* state = nullptr;  // If it is what a buffer holds as the call starts.
  PortRole role;                       // Of an input, a weight or a state buffer.
  /// The weight in the user's model that it is, or was computed from: "fc.weight".
  std::string weight_path;

  // Only a function that was read from a program has these.
  ValueId program_value = -1;
  bool is_pinned = false;  // It is used where passes cannot see, so it must stay as it is laid out.
  bool is_mutable = false;  // It changes, so each read must stay where it is. It is pinned too.

  // The function keeps these up to date.
  Op* producer = nullptr;
  std::vector<Op*> users;  // One entry for each use.

  /// What a file stores for a constant or for state.
  const Tensor& stored() const {
    return state != nullptr ? state->initial_value : constant.value();
  }
};

class Function {
 public:
  std::string name;
  std::vector<Argument> inputs;        // With the weights and the state. An input may be a literal.
  std::vector<PortRole> output_roles;  // One for each output of the body.
  Symbols symbols;
  std::map<int32_t, Fate> fates;   // Why operations were removed, by their `instruction`.
  bool shares_weights = false;     // Other methods of the program may have the same ones.
  Workspace* workspace = nullptr;  // For `evaluate`. Null for one thread.

  Region& body() { return *body_; }
  const Region& body() const { return *body_; }

  /// References to values stay valid when more are added.
  ValueInfo& operator[](Id id) { return values_[static_cast<size_t>(id)]; }
  const ValueInfo& operator[](Id id) const { return values_[static_cast<size_t>(id)]; }
  const Type& type(Id id) const { return (*this)[id].type; }
  std::vector<Id> ids() const;

  // These give null, nothing or false for an argument of another kind.

  const Type* tensor_type(const Argument& argument) const;
  bool is_float32(const Argument& argument) const;
  const Tensor* constant(const Argument& argument) const;
  /// A literal number, or the element of a constant of no dimensions.
  std::optional<double> known_number(const Argument& argument) const;
  /// The call that makes the value, unless the value or an argument of that call is mutable.
  Op* producer(const Argument& argument) const;

  /// Whether every value in the argument is a constant.
  bool is_known(const Argument& argument) const;
  /// Whether it is a constant, or pure calls compute it from constants alone.
  bool is_weight(const Argument& argument) const;
  /// Whether any value in the argument is mutable.
  bool is_mutable(const Argument& argument) const;
  bool is_used(Id id) const { return !(*this)[id].users.empty() || (*this)[id].is_pinned; }
  bool has_used_result(const Op& op) const;
  /// Null unless the value is used just once, and is not pinned.
  Op* only_user(Id id) const;

  /// A constant itself; any other tensor as its type's layout; any number as 1.
  Value stand_in(Id id) const;

  /// The value is called `stem` or, if that name is taken, something like it.
  Id add_value(Type type, std::string_view stem = {});
  Id add_constant(const Tensor& tensor, std::string_view stem = {}, std::string weight_path = {});

  /// Makes the operation the producer of its results, and adds it at the end of `region`.
  Op& append(Region& region, Op op);
  /// As `append`, but before another operation.
  Op& insert(Op& before, Op op) { return link(*before.parent, before.position, std::move(op)); }
  void add_result(Op& op, Id id) { (*this)[op.results.emplace_back(id)].producer = &op; }

  /// Adds a call of a built-in operator before another operation, and gives it the same origin.
  Op& insert(Op& before, std::string_view op, std::vector<Argument> arguments,
             std::vector<Id> results);

  /// As `insert`, with one new result.
  Id insert_value(Op& before, std::string_view op, std::vector<Argument> arguments, Type type);

  // After each of these, the calls whose results are no longer used are removed too, with the same
  // fate, and unused constants are freed.

  /// Makes it a call of another built-in operator, with the same results.
  void set_call(Op& op, std::string_view name, std::vector<Argument> arguments);
  void set_arguments(Op& op, std::vector<Argument> arguments, Fate fate = {Fate::Kind::View});
  void replace_operand(Op& op, Id id, Id replacement);
  void remove(Op& op, Fate fate = {Fate::Kind::View});
  /// Removes a call whose first result equals `source`. If that result is pinned, a copy stays.
  void bypass(Op& op, Id source, Fate fate = {Fate::Kind::View});

  void replace_uses(Id id, Id replacement);

  /// Removed operations are only marked, so that a pass can remove them as it walks.
  void erase_removed();

  /// Values keep their ids, and constants share their elements.
  Function clone() const;

  /// Runs an operator now.
  std::vector<Value> evaluate(const Operator& op, const std::vector<Operand>& operands,
                              std::vector<ResultRequest> results = {}) const;
  Tensor evaluate(std::string_view op, const std::vector<Operand>& operands) const;

 private:
  Op& link(Region& region, std::list<Op>::iterator position, Op op);
  void copy_region(const Region& from, Region& to);
  void add_uses(Op& op);
  void drop_uses(Op& op, const std::vector<Argument>& arguments, std::vector<Op*>& unused);
  void remove_all(std::vector<Op*> pending, Fate fate);

  std::unique_ptr<Region> body_ = std::make_unique<Region>();  // Its operations point to it.
  std::deque<ValueInfo> values_;
  NameMap<size_t> names_;  // Each name that is taken, with the last suffix that it was given.
};

/// A program's methods, and the state that they keep.
struct Module {
  std::deque<Function> methods;
  std::vector<StateBuffer> state;

  Module clone() const;
};

}  // namespace etlens::ir
