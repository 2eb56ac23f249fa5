// The operations of the IR, and the regions that hold them.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <etlens/graph/origin.h>
#include <etlens/ops/evaluate.h>
#include <etlens/program/program.h>

namespace etlens::ir {

/// A value of a function: a tensor, or a number that is known only at run time.
enum class Id : int32_t {};

/// A value, a literal, or a list of either.
struct Argument {
  using List = std::vector<Argument>;

  std::variant<None, bool, int64_t, double, std::string, DType, Id, List> content;

  Argument() = default;
  Argument(Id id) : content(id) {}
  Argument(bool flag) : content(flag) {}
  Argument(int integer) : content(int64_t{integer}) {}
  Argument(int64_t integer) : content(integer) {}
  Argument(double real) : content(real) {}
  Argument(std::string text) : content(std::move(text)) {}
  Argument(DType dtype) : content(dtype) {}
  Argument(List items) : content(std::move(items)) {}
  Argument(const Dims& integers) : content(List(integers.begin(), integers.end())) {}
  Argument(None /*none*/) {}

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&content);
  }
  bool is_none() const { return get_if<None>() != nullptr; }
  bool operator==(Id id) const { return get_if<Id>() != nullptr && *get_if<Id>() == id; }

  /// Nothing unless it is a list of literal integers.
  std::optional<Dims> integers() const;

  /// Calls `visit` for each value in it.
  template <class Visit>
  void for_each_id(const Visit& visit) const {
    if (const Id* id = get_if<Id>()) visit(*id);
    if (const List* items = get_if<List>()) {
      for (const Argument& item : *items) item.for_each_id(visit);
    }
  }
};

using ValueLookup = std::function<Value(Id)>;

/// For an argument that is no list.
Value to_value(const Argument& argument, const ValueLookup& value_of);

/// Whether operators take a list of this type as reals.
inline bool lists_reals(std::string_view type) {
  return type.starts_with("float") || type == "bool[]";
}
/// For a parameter of that type, as a `Signature` spells it.
Operand to_operand(const Argument& argument, std::string_view type, const ValueLookup& value_of);

struct Op;

/// Operations in the order in which they run, of which the last is a `Yield`. They may use the
/// values of the regions around them.
struct Region {
  std::vector<Id> parameters;
  std::list<Op> ops;

  const std::vector<Argument>& outputs() const;
};

struct Op {
  enum class Kind {
    Call,   ///< Of `op`, with an argument for each parameter of its signature.
    Cond,   ///< (test). Runs its first region if the test holds, and otherwise its second.
    While,  ///< ([carried]). The first region gives the test, and the second the next carried.
    Scan,   ///< ([carried], [stacks]). Its region takes the carried and a slice of each stack.
    Map,    ///< A scan that carries nothing.
    Yield,  ///< Ends a region. Its arguments are the region's outputs.
    Opaque  ///< An instruction that stays as it was. Its arguments are all the values it names.
  };

  Kind kind = Kind::Call;
  const Operator* op = nullptr;
  std::vector<Argument> arguments;
  /// A call leaves its arguments as they are. Where its operator updates one, the new value follows
  /// the other results.
  std::vector<Id> results;
  std::vector<Region> regions;
  std::shared_ptr<const Origin> origin;  // In the user's model, if that is known.
  int32_t instruction = -1;  // In a function that was read from a program, the one it is part of.
  int32_t partition = -1;    // Neighbours with the same number are one call of a delegate.
  bool is_view = false;      // The result is the first argument's memory, and not a copy.
  bool is_removed = false;

  // Set by the function that holds it.
  Region* parent = nullptr;
  std::list<Op>::iterator position;

  bool is(std::string_view name) const { return op != nullptr && op->name == name; }
  bool is_delegated() const { return partition >= 0; }
  Id result() const { return results.at(0); }

  /// An argument that is known to be a value.
  Id operand(size_t index) const { return std::get<Id>(arguments.at(index).content); }

  template <class Visit>
  void for_each_operand(const Visit& visit) const {
    for (const Argument& argument : arguments) argument.for_each_id(visit);
  }

  /// A call's arguments, as its operator takes them.
  std::vector<Operand> operands(const ValueLookup& value_of) const;

  /// Whether it is a call that only gives results, and always the same for the same arguments.
  bool is_pure() const;

  /// A guard is `sym_ite(holds, 0, "its rule")`, and choosing the string fails the call. For a
  /// runtime without `sym_ite`, it is the integer division of `holds` by itself.
  bool is_guard() const;
};

inline const std::vector<Argument>& Region::outputs() const { return ops.back().arguments; }

constexpr std::string_view kReshape = "aten::view_copy.out";
constexpr std::string_view kGuard = "executorch_prim::sym_ite.Scalar";
constexpr std::string_view kDivisionGuard = "aten::floor_divide.out";
constexpr std::string_view kAlias = "executorch_prim::et_view.default";

/// Calls `visit` for each operation that is not removed, and then for those in its regions.
/// `visit` may insert and remove operations.
template <class RegionType, class Visit>
void walk(RegionType& region, const Visit& visit) {
  for (auto& op : region.ops) {
    if (op.is_removed) continue;
    visit(op);
    for (auto& inner : op.regions) walk(inner, visit);
  }
}

}  // namespace etlens::ir
