// Checks a finished program without running it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include <etlens/analysis/memory/evidence.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/program/lifetimes.h>
#include <etlens/program/structure.h>

namespace etlens {

struct Finding {
  Problem problem;
  std::optional<Collision> collision;  // For the kind "overlap".
};

struct Verification {
  std::vector<Finding> problems;  // It will fail to load, or give wrong results.
  std::vector<Finding> warnings;
  size_t methods = 0;
  size_t instructions = 0;
};

/// `record` may be null, and the program need not be well formed. All methods, if `method` is
/// empty.
Verification verify(const Program& program, const Record* record, std::string_view method = {});

/// The same, with each method's evidence at hand.
Verification verify(const Program& program, std::span<const MethodEvidence> evidence,
                    std::string_view method = {});

/// For what our compiler made: throws if it has a problem.
void require_sound_compilation(const Program& program);

}  // namespace etlens
