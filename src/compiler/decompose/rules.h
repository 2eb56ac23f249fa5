// The table of decompositions.
//
// An operator of the stock runtime needs no rule. Its arguments are matched by name, those that its
// `out` form lacks (dtype, device and so on) are dropped, and a number in a tensor's place becomes
// a constant. A rule for such an operator takes precedence, and reaches it through `Site::emit`.
#pragma once

#include <initializer_list>
#include <map>
#include <string>

#include <etlens/compiler/decompose/term.h>

namespace etlens::compiler {

struct Rule {
  struct Parameter {
    std::string_view name;
    std::string_view default_text;
  };

  /// As in a graph, or in Term::op's short form. Several, with spaces between, share the rule.
  std::string_view ops;
  /// PyTorch's names, in its order, with defaults in Python but without spaces:
  /// "input, weight, bias=None, stride=[1,1]". Arguments of other names are ignored.
  std::string_view parameters;
  /// Gives the result, or a list of them. The caller converts each to its declared dtype. To refuse
  /// a case, `fail` with the reason.
  Term (*decompose)(const Site&) = nullptr;
  bool computes_in_float32 = false;

  std::vector<Parameter> parsed_parameters() const;
};

class Rules {
 public:
  using Entries = std::map<std::string, Rule, std::less<>>;

  static const Rules& built_in();

  void add(std::initializer_list<Rule> rules);

  /// For rules of several arithmetic steps, which could overflow or round each step in half
  /// precision. They are given float32 in its place.
  void add_in_float32(std::initializer_list<Rule> rules);

  /// Null if there is none.
  const Rule* find(std::string_view op) const;

  const Entries& entries() const { return rules_; }

 private:
  Entries rules_;
};

void add_scalar_rules(Rules& rules);  // scalar_rules.cpp: sizes, assertions and edge operators.
void add_tensor_rules(Rules& rules);  // tensor/: views, copies, factories, indexing and math.
void add_nn_rules(Rules& rules);      // nn/: what torch.nn's layers call.

}  // namespace etlens::compiler
