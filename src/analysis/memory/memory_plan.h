// A program's arenas: what they take, what they could, and what fills them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <etlens/analysis/memory/evidence.h>
#include <etlens/compiler/replan.h>

namespace etlens {

struct PeakTensor {
  ValueId value = -1;  // -1 for a delegate's scratch, or one of its inner values.
  uint64_t bytes = 0;
  std::string type;
  std::string role;  // "input", "state", "scratch", or the operator that makes it.
  std::optional<std::string> module;
  std::string source;
};

struct ArenaReport {
  ArenaPlan plan;
  std::vector<PeakTensor> tensors;  // Alive at the peak, the largest first.
};

/// What a delegate call takes for itself, outside the arenas, as far as its blob tells.
struct WorkspaceReport {
  int32_t instruction = 0;
  std::string backend;  // Its name for messages.
  uint64_t bytes = 0;   // Alive at the peak.
  size_t peak_layer = 0;
  std::vector<PeakTensor> tensors;  // The largest first.
};

struct MethodPlan {
  std::string name;
  bool was_sound = true;
  std::vector<ArenaReport> arenas;
  std::vector<WorkspaceReport> workspaces;  // Of the calls that need one, the largest first.

  /// The sum over the arenas of one of ArenaPlan's sizes.
  uint64_t total(uint64_t ArenaPlan::*size) const;
};

PeakTensor describe_lifetime(const Method& method, const MethodEvidence& evidence,
                             const Lifetime& lifetime);

/// Gives `program` its new plan. `record` may be null.
std::vector<MethodPlan> plan_memory(Program& program, const Record* record, ReplanOptions options);

/// The same, with each method's evidence at hand.
std::vector<MethodPlan> plan_memory(Program& program, std::span<const MethodEvidence> evidence,
                                    ReplanOptions options);

}  // namespace etlens
