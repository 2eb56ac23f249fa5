#pragma once

#include <span>

#include <etlens/analysis/undelegated.h>
#include <etlens/core/json_writer.h>
#include <etlens/views/table.h>

namespace etlens {

/// Under each reason, a row for each module. Modules whose paths differ only in their numbers share
/// a row. Empty if `operators` is.
std::string undelegated_text(std::string_view method,
                             std::span<const UndelegatedOperator> operators,
                             const Terminal& terminal);

void write_undelegated_fields(JsonWriter& json, const UndelegatedOperator& op);

}  // namespace etlens
