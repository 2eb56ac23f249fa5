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

  /// Gives an operator that is in the table a tuned kernel.
  void tune(std::string_view name, TunedKernel kernel);

  /// Likewise, the kernel that computes as the stock runtime does.
  void mimic_stock(std::string_view name, TunedKernel kernel);

  /// Null if there is none.
  const Operator* find(std::string_view name) const;

  /// Throws if there is none.
  const Operator& at(std::string_view name) const;

  const Entries& entries() const { return entries_; }

 private:
  Operator& entry(std::string_view name);

  Entries entries_;
};

}  // namespace etlens
