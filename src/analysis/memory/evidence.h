// What a record and the delegates' blobs tell about a method that its instructions do not.
#pragma once

#include <etlens/analysis/inspect/attribution.h>
#include <etlens/api/input_files.h>
#include <etlens/program/accesses.h>
#include <etlens/program/structure.h>

namespace etlens {

struct MethodEvidence {
  MethodAttribution attribution;
  AccessHints hints;
  std::vector<Problem> wrong_operands;  // Those that are not what the graph's edges say.
};

/// `record` may be null. The method must be well formed.
MethodEvidence gather_evidence(const Program& program, const Method& method, const Record* record);

/// For each method in turn.
std::vector<MethodEvidence> gather_evidence(const Program& program, const Record* record);

/// "value 9 (aten_cos_default, in body.fc0)", with as much as is known.
std::string describe_value(const Method& method, const MethodEvidence& evidence,
                           const Accesses& accesses, ValueId id);

}  // namespace etlens
