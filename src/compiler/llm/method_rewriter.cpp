#include <etlens/compiler/llm/method_rewriter.h>

namespace etlens::compiler::llm {

MethodRewriter::MethodRewriter(ir::Function& method, const Target& target, int64_t context_length)
    : function(method),
      lowering(method, OperatorTable::built_in(), &target),
      positions(method),
      context(context_length),
      start_symbol_(method.symbols.unknown({0, static_cast<double>(context - 1)})) {
  // The stock update_cache would write before its cache, and a table's look-up fail obscurely.
  const Site at = site_before(function.body().ops.front());
  const Term first = start(at);
  const std::string full = format("the text must fit into the context of {} tokens", context);
  at.emit(std::string(ir::kGuard),
          {call_prim("ge", {first, 0}), 0, "a position must not be negative"});
  at.emit(std::string(ir::kGuard), {call_prim("le", {first, context - count()}), 0, full.c_str()});
}

Site MethodRewriter::site_before(ir::Op& op) {
  lowering.insert_before(op);
  return {lowering, {}, nullptr};
}

// Each use computes it anew, and `merge_duplicates` leaves one.
Term MethodRewriter::start(const Site& at) {
  Term first = narrowed_to(at, term(positions.positions().value()), 0, 0, 1).op("item");
  lowering.type(first).number = start_symbol_;
  return first;
}

void MethodRewriter::replace(ir::Op& op, const Term& replacement) {
  function.replace_uses(op.result(), id_of(replacement));
  function.remove(op);
}

ir::Id before_reshapes(const ir::Function& function, ir::Id id) {
  const ir::Op* op = function.producer(id);
  return op != nullptr && op->is(ir::kReshape) ? before_reshapes(function, op->operand(0)) : id;
}

Term narrowed_to(const Site& at, const Term& tensor, int64_t dim, const Term& first,
                 const Term& length) {
  return at.emit("aten.narrow_copy.default", {tensor, dim, first, length});
}

Term visible_keys(const Site& at, const Term& before, const Term& count, const Term& key_count,
                  std::optional<int64_t> window) {
  const Term own_keys = (at.arange(count) + before).unsqueeze(1);
  const Term keys = at.arange(key_count);
  const Term earlier = keys.op("le.Tensor", {own_keys});
  return window ? earlier.op("logical_and", {keys.op("gt.Tensor", {own_keys - *window})}) : earlier;
}

}  // namespace etlens::compiler::llm
