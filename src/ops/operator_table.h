#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include <etlens/ops/operator.h>

namespace etlens {

/// Operators by name. To add one of your own, or to replace one, copy the built-in table.
class OperatorTable {
 public:
  using Entries = std::map<std::string, Operator, std::less<>>;

  static const OperatorTable& built_in();

  /// Replaces any operator of the same name. Its signature must outlive the table.
  void add(Operator op);
  void add(std::initializer_list<Operator> ops);

  /// Adds operators that have the same traits: `table.group(traits).add({...})`.
  struct Group {
    OperatorTable& table;
    Traits traits;

    void add(Operator op) const;
    void add(std::initializer_list<Operator> ops) const;
  };
  Group group(const Traits& traits) { return {*this, traits}; }

  /// Gives an operator that is in the table a tuned kernel.
  void tune(std::string_view name, TunedKernel kernel);

  /// Gives an operator that is in the table a kernel that computes as the stock runtime does.
  void mimic_stock(std::string_view name, TunedKernel kernel);

  /// Gives an operator that is in the table a kernel for complex numbers.
  void add_complex(std::string_view name, Kernel kernel) { entry(name).complex = kernel; }

  /// By its name in a program, exactly. Null if there is none.
  const Operator* find(std::string_view name) const;

  /// Throws if there is none.
  const Operator& at(std::string_view name) const;

  /// By its name in a program, a graph or a trace. Null if the table lacks that overload.
  const Operator* resolve(std::string_view name) const;

  /// For `traits` and `is_random`, of any operator in any spelling. Where `resolve` finds nothing,
  /// this is another overload, a composite, or else an entry of `Family::Unknown`.
  const Operator& describe(std::string_view name) const;

  const Entries& entries() const { return entries_; }

 private:
  Operator& entry(std::string_view name);
  const Operator* find_overload(const OpName& name, bool accepts_any) const;

  Entries entries_;
};

/// What the built-in table's `describe` gives.
const Traits& traits_of(std::string_view name);

}  // namespace etlens
