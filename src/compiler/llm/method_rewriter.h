// What each rewrite of a language model's method works with.
#pragma once

#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/llm/positions.h>

namespace etlens::compiler::llm {

constexpr std::string_view kUpdateCache = "llama::update_cache.out";
constexpr std::string_view kFusedAttention = "llama::custom_sdpa.out";

struct MethodRewriter {
  /// Makes the method fail a call whose tokens do not fit into the context.
  MethodRewriter(ir::Function& method, const Target& target, int64_t context_length);

  Term term(const ir::Argument& argument) { return {&lowering, argument}; }

  /// For calls that are added before `op`.
  Site site_before(ir::Op& op);

  /// The numbers of a `Step`, as the method computes them.
  Term start(const Site& at);
  Term count() { return term(positions.tokens()).size(1); }

  /// Replaces the call's first result, which has the type of `replacement`.
  void replace(ir::Op& op, const Term& replacement);

  ir::Function& function;
  Lowering lowering;
  Positions positions;
  int64_t context;

 private:
  SizeExpression start_symbol_;
};

/// The value of which `id` is a reshape, or else `id`.
ir::Id before_reshapes(const ir::Function& function, ir::Id id);

/// The rows from `first` on, along one dimension. Unlike a slice, its size is just `length`.
Term narrowed_to(const Site& at, const Term& tensor, int64_t dim, const Term& first,
                 const Term& length);

/// bool[count, before + count]: which keys each token sees, if it sees `window` of them.
Term visible_keys(const Site& at, const Term& before, const Term& count, const Term& key_count,
                  std::optional<int64_t> window);

/// Replaces the work on positions, such as a rotation's sines, with a look-up in a table.
void tabulate_positions(MethodRewriter& method);

/// Spells the LLM library's kernels with those that every app has. Throws for one that has no such
/// form.
void spell_without_llm_kernels(ir::Function& function, const Target& target);

}  // namespace etlens::compiler::llm
