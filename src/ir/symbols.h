// The symbols in the sizes of a function.
#pragma once

#include <map>
#include <string>

#include <etlens/ir/type.h>

namespace etlens::ir {

class Symbols {
 public:
  /// A new symbol, for a number that depends on data.
  SizeExpression unknown(Interval range = {}, bool is_float = false);
  Type unknown_number(DType dtype);

  /// Records that a symbol lies in `range`, which also bounds the expressions that already have it.
  void narrow(const SizeExpression::Atom& symbol, Interval range);

  /// Records a symbol's value on the export's example inputs.
  void set_example(const SizeExpression::Atom& symbol, int64_t value);
  bool has_example(const SizeExpression::Atom& symbol) const;

  /// The value on the example inputs. A symbol that has none takes the value nearest to `guess`,
  /// and with `guesses_all` so does every other.
  double example_of(const SizeExpression& x, double guess, bool guesses_all) const;

  /// Nothing if it has none that a program could hold.
  std::optional<int64_t> upper_bound(const SizeExpression& x) const;

 private:
  Interval range_of(const SizeExpression::Atom& symbol) const;

  std::map<std::string, Interval, std::less<>> narrowed_;
  std::map<std::string, int64_t, std::less<>> examples_;
  mutable std::map<std::string, int64_t, std::less<>> bounds_;  // By an expression's text.
  size_t unknown_count_ = 0;
};

}  // namespace etlens::ir
