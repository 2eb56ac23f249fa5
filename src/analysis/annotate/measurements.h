// Puts what was measured on a sketch.
#pragma once

#include <etlens/analysis/annotate/sketch.h>
#include <etlens/analysis/memory/evidence.h>
#include <etlens/analysis/memory/memory_plan.h>

namespace etlens {

/// The blocks of one method's calls.
using MethodBlocks = std::vector<const InspectedBlock*>;

void add_timings(Sketch& sketch, const MethodBlocks& blocks);

/// Of the first call in which each node ran.
void add_value_summaries(Sketch& sketch, const MethodBlocks& blocks);

void add_errors(Sketch& sketch, const std::vector<ComparedRow>& rows);

void add_arenas(Sketch& sketch, const Method& method, const MethodEvidence& evidence,
                const MemoryUse& use, const MethodPlan& plan);

/// For want of a program: the bytes of the values that the graph still needs at each instruction.
void estimate_live_bytes(Sketch& sketch);

}  // namespace etlens
