// The compiler's passes, in the order in which they run. Each rewrites a model in place.
//
// Up to `decompose`, a graph is as PyTorch exported it. From then on it is *lowered*:
//
//  - Every node but cond, map, scan and while_loop is in the operator table (see `operator_for`),
//    has one input for each parameter of its signature, in order, and a flat list of named outputs.
//    No node changes its arguments. Tensors are contiguous, so "aten.view_copy.default" is free.
//  - Names are unique across all bodies, and a body uses the values around it by name. So a cond's
//    bodies have no inputs, a loop's only the carried and sliced ones, and the lists of operands
//    and extras are empty.
//  - The top graph holds the types of all values, and of the scalars that prim ops make. Each size
//    has a `value`; for a dynamic one that is its upper bound.
//  - A constant is an input of the top graph with the role Constant.
#pragma once

#include <etlens/graph/model.h>

namespace etlens::compiler {

/// Replaces wrap_with_set_grad_enabled and wrap_with_autocast with their bodies.
void inline_wrappers(Model& model);

/// Removes in-place operators. The last value of each buffer or input that changed becomes an
/// output with the role BufferMutation or InputMutation, before the user's outputs. Buffers that
/// share storage become views of one buffer.
void functionalize(Model& model);

/// Lowers the graph. Throws one error that lists every operator that it cannot lower. With
/// `keeps_guards`, the export's size rules and assertions become guards.
void decompose(Model& model, bool keeps_guards = true);

void fold_constants(Model& model);
void fold_batch_norms(Model& model);

/// Drops copies and casts that change nothing, and joins reshapes and permutes in a row.
void simplify(Model& model);

void merge_duplicates(Model& model);

/// Also drops the weights that nothing reads.
void remove_dead_code(Model& model);

/// Picks, among equivalent forms, those that the stock runtime runs fast.
void choose_fast_forms(Model& model);

/// Reorders nodes so that fewer bytes are alive at once.
void schedule(Model& model);

}  // namespace etlens::compiler
