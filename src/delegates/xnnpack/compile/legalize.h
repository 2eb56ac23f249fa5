// The rewrites of `legalize`, by the operator that they spell out.
#pragma once

#include <map>

#include <etlens/compiler/decompose/rewrite.h>
#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::xnnpack {

using compiler::CallSite;
using compiler::Term;

/// By names in a program. Each is offered only calls that give float32 or float16.
using Spellings = std::multimap<std::string_view, compiler::Rewrite>;

void add_arithmetic_spellings(Spellings& spellings);
void add_masking_spellings(Spellings& spellings);
void add_movement_spellings(Spellings& spellings);

struct InputDimension {
  ir::Id input;
  size_t dim = 0;
};

/// The first that has just this size.
std::optional<InputDimension> input_dimension(const ir::Function& function,
                                              const SizeExpression& size);

/// None if it takes more than products, sums and quotients of the inputs' sizes.
Term size_from_inputs(const CallSite& at, const SizeExpression& size);

/// The call on float32 in place of float16, and its result in float32.
Term in_float32(const CallSite& at);

/// A float32 square root that is right for the largest numbers and infinity too.
Term careful_root(const Term& x);

/// GELU's tanh form, for a runtime that has no node for it.
Term spelled_tanh_gelu(const Term& x);

}  // namespace etlens::xnnpack
