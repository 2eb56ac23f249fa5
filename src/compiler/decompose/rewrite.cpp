#include <etlens/compiler/decompose/rewrite.h>

namespace etlens::compiler {
namespace {

Term::List terms_of(Lowering& lowering, const ir::Op& op) {
  Term::List terms;
  terms.reserve(op.arguments.size());
  for (const ir::Argument& argument : op.arguments) terms.emplace_back(&lowering, argument);
  return terms;
}

class CallRewriter {
 public:
  CallRewriter(ir::Function& function, const Target& target, const Rewrite& rewrite)
      : function_(function),
        lowering_(function, OperatorTable::built_in(), &target),
        rewrite_(rewrite) {}

  void visit(ir::Op& op) {
    if (op.is_removed || op.kind != ir::Op::Kind::Call || op.results.empty()) return;
    std::list<ir::Op>& ops = op.parent->ops;
    const auto previous = op.position == ops.begin() ? ops.end() : std::prev(op.position);
    const Term::List results = results_for(op);
    std::vector<ir::Op*> added;
    for (auto each = previous == ops.end() ? ops.begin() : std::next(previous); each != op.position;
         ++each) {
      added.push_back(&*each);
      for (const ir::Id id : each->results) lowering_.set_bounds(id);
    }
    if (can_replace(op, results)) {
      for (size_t i = 0; i < op.results.size(); ++i) {
        if (function_.is_used(op.results[i]))
          function_.replace_uses(op.results[i], id_of(results[i]));
      }
      function_.remove(op);
    }
    for (auto each = added.rbegin(); each != added.rend(); ++each) {
      if (!function_.has_used_result(**each)) function_.remove(**each);
    }
    for (ir::Op* each : added) visit(*each);
  }

 private:
  Term::List results_for(ir::Op& op) {
    lowering_.insert_before(op);
    try {
      return rewrite_(CallSite(lowering_, op)).items();
    } catch (const Error&) {
      return {};  // The call is sound as it is.
    }
  }

  bool can_replace(const ir::Op& op, const Term::List& results) {
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (!function_.is_used(op.results[i])) continue;
      if (i >= results.size() || !results[i].is_value()) return false;
      const ir::Type& before = function_.type(op.results[i]);
      const ir::Type& after = lowering_.type(results[i]);
      if (after.dtype != before.dtype || after.bounds != before.bounds) return false;
    }
    return !results.empty();
  }

  ir::Function& function_;
  Lowering lowering_;
  const Rewrite& rewrite_;
};

}  // namespace

CallSite::CallSite(Lowering& lowering, const ir::Op& its_op)
    : Site(lowering, terms_of(lowering, its_op), nullptr),
      function(lowering.function()),
      op(its_op),
      lowering_(lowering) {}

const ir::Op* CallSite::producer(const Term& term, std::string_view name) const {
  const ir::Op* found = function.producer(term.argument());
  return found != nullptr && found->is(name) ? found : nullptr;
}

Term CallSite::decomposed() const {
  std::vector<std::string_view> names;
  for (const auto& parameter : Signature(op.op->signature).parameters) {
    names.push_back(parameter.name);
  }
  Term::List results = lowering_.call(op.op->graph_name(), arguments(), names).items();
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = results[i].to(function.type(op.results.at(i)).dtype);
  }
  return results;
}

void rewrite_calls(ir::Function& function, const Target& target, const Rewrite& rewrite) {
  CallRewriter rewriter(function, target, rewrite);
  ir::walk(function.body(), [&](ir::Op& op) { rewriter.visit(op); });
}

}  // namespace etlens::compiler
