// Rewrites calls of a finished function, in the language of the decompositions.
#pragma once

#include <etlens/compiler/decompose/lowering.h>

namespace etlens::compiler {

/// A call of the IR as a site. Its arguments are those of its operator's signature.
class CallSite : public Site {
 public:
  CallSite(Lowering& lowering, const ir::Op& its_op);

  Term term(const ir::Argument& argument) const { return {&lowering_, argument}; }
  const ir::Type& type(const Term& term) const { return lowering_.type(term); }
  const ir::Type& result_type() const { return function.type(op.result()); }

  /// The call that makes the term, if it is of that operator. Otherwise null.
  const ir::Op* producer(const Term& term, std::string_view name) const;

  /// The call by its built-in rule.
  Term decomposed() const;

  const ir::Function& function;
  const ir::Op& op;

 private:
  Lowering& lowering_;
};

/// Gives the call's new result, or a list of them. None leaves the call as it is.
using Rewrite = std::function<Term(const CallSite&)>;

/// Offers each call to `rewrite`, and then the calls that replace it. A call also stays if the
/// rewrite throws an `Error`, or gives a result of another type.
void rewrite_calls(ir::Function& function, const Target& target, const Rewrite& rewrite);

}  // namespace etlens::compiler
