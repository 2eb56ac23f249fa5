// Instructions that fail a call whose inputs break the export's size rules. The stock runtime
// checks only that a dynamic input fits into its planned bytes.
#pragma once

#include <etlens/compiler/decompose/declared_types.h>
#include <etlens/compiler/decompose/lowering.h>

namespace etlens::compiler {

class Guards {
 public:
  /// Both must outlive it.
  Guards(Lowering& lowering, const DeclaredTypes& declared)
      : lowering_(lowering), declared_(declared) {}

  /// Checks the sizes of the next of the user's inputs, if any of them is dynamic.
  void check_input(const std::string& name, const Term& input);

  /// Checks one of ExportedGraph::guards, once all inputs have been checked.
  void check_guard(const std::string& code);

  /// Leaves out the assertions that start so, as in "u0 <= ".
  void ignore(std::string start) { ignored_.push_back(std::move(start)); }

  /// Export takes a dynamic size to be other than 1, so that `squeeze` keeps it. Checks that for a
  /// node of that operator, unless the result's rank makes no difference to any number.
  void check_squeeze(const Node& node, const Graph& graph, const Term& source);

  /// Checks the condition of an assertion, which is a number or a tensor.
  void check_assertion(const Term& holds, std::string_view message);

 private:
  // The dimension that defines a symbol.
  struct Source {
    Term value;         // Of the symbol.
    std::string place;  // Such as "dimension 0 of the input x".
    SizeExpression size;
  };

  void check_size(const Term& found, const SizeExpression& size, const std::string& place);
  void require_that(const Term& holds, const std::string& rule);
  Term term_of(const SizeExpression& x);
  Term term_of(const SizeExpression::Atom& atom);
  std::string with_sources(std::string_view rule) const;
  SizeExpression value_at(std::string_view path, std::string& rule) const;

  Lowering& lowering_;
  const DeclaredTypes& declared_;
  std::vector<std::pair<std::string, Term>> inputs_;
  std::vector<std::string> ignored_;  // How the conditions start that are left out.
  std::map<std::string, Source, std::less<>> sources_;  // By symbol.
};

}  // namespace etlens::compiler
