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

/// A float32 square root that is right for infinity too.
Term careful_root(const Term& x);

/// GELU's tanh form, for a runtime that has no node for it.
Term spelled_tanh_gelu(const Term& x);

}  // namespace etlens::xnnpack
