// Says what to fix in a model, and what that would be worth. docs/doctor.md has the thresholds.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/annotate/model_overview.h>
#include <etlens/analysis/release_needs.h>
#include <etlens/analysis/undelegated.h>

namespace etlens {

struct Advice {
  /// Findings are ranked by this, and then by their share or their bytes. Capacity is for
  /// memory that few devices have.
  enum class Concern { Correctness, Capacity, Time, Space, Setup, Trust };

  Concern concern = Concern::Time;
  std::string kind;      // "slow_operator".
  std::string title;     // A few words.
  std::string evidence;  // Whole sentences, as is the remedy.
  std::string remedy;
  std::optional<double> share;    // Of the call's time, from 0 to 1.
  std::optional<uint64_t> bytes;  // That could be saved, or else that are at stake.
  bool is_saving = true;

  std::string method;
  std::optional<size_t> node_index;  // In that method's overview. The rest are of that node.
  std::string node;
  std::string op;
  std::string module;
  std::string source;  // "model.py:12".
};

/// What a device must provide.
struct Requirements {
  struct Memory {
    std::string part;
    uint64_t bytes = 0;
  };

  std::vector<Memory> ram;
  uint64_t constant_bytes = 0;  // They can stay in flash, or in a mapped file.
  std::vector<std::string> operators;
  std::vector<std::string> backends;
  ReleaseNeeds runtime;
};

struct Diagnosis {
  std::vector<Advice> findings;              // The worst first.
  std::optional<Requirements> requirements;  // With a program.
  /// By method, with our compiler's record. Most are harmless, so they are not findings.
  std::map<std::string, std::vector<UndelegatedOperator>> undelegated;
};

/// `overview` is of the files in `build`, of which any may be missing, and perhaps of `exported`.
Diagnosis diagnose(const ModelOverview& overview, const Build& build,
                   const Model* exported = nullptr);

}  // namespace etlens
