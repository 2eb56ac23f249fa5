#include <etlens/compiler/decompose/rewrite.h>
#include <etlens/compiler/llm/method_rewriter.h>
#include <etlens/ops/stock_runtime.h>

namespace etlens::compiler::llm {
namespace {

// The emitter does it in place.
Term cache_update(const CallSite& at) {
  const Term rows = Term::List{Term(), at.arange(at[0].size(1)) + at[2]};
  return Term::List{Term(), at.emit("aten.index_put.default", {at[1], rows, at[0], false})};
}

Term attention_over_used_keys(const CallSite& at) {
  const Term& start = at[3];
  const Term count = at[0].size(1);
  Term keys = at[1];
  Term values = at[2];
  Term mask = at[4];
  if (mask.is_none()) {
    const Term length = at.call("torch.sym_min", {start + count, keys.size(1)});
    keys = narrowed_to(at, keys, 1, 0, length);
    values = narrowed_to(at, values, 1, 0, length);
    if (at[6].flag() && count.known_integer() != 1)
      mask = visible_keys(at, start, count, length, std::nullopt);
  }
  return at[0]
      .transpose(1, 2)
      .op("scaled_dot_product_attention",
          {keys.transpose(1, 2), values.transpose(1, 2), mask, 0.0, false, at[7], true})
      .transpose(1, 2);
}

}  // namespace

void spell_without_llm_kernels(ir::Function& function, const Target& target) {
  rewrite_calls(function, target, [](const CallSite& at) {
    if (at.op.is(kUpdateCache)) return cache_update(at);
    return at.op.is(kFusedAttention) ? attention_over_used_keys(at) : Term();
  });
  ir::walk(function.body(), [](const ir::Op& op) {
    if (op.op == nullptr || kernel_library_of(op.op->name) != KernelLibrary::Llm) return;
    throw Error(format("it calls {}, which only the LLM kernels have", op.op->name),
                "Export it without that operator, or leave out --no-llm-kernels", {},
                Error::Kind::Unsupported);
  });
}

}  // namespace etlens::compiler::llm
