// Values and their statistics, as JSON and as text.
#pragma once

#include <string>

#include <etlens/core/json_writer.h>
#include <etlens/core/statistics.h>
#include <etlens/core/value.h>

namespace etlens {

/// For a field that is null when the whole is missing.
template <class Struct, class Field>
std::optional<Field> member_of(const std::optional<Struct>& whole, Field Struct::*member) {
  return whole ? std::optional((*whole).*member) : std::nullopt;
}

/// dtype, shape, min, max, sum, nan_count and inf_count. The last five are null without data.
void write_value_fields(JsonWriter& json, const Value& value);

void write_distribution_fields(JsonWriter& json, const std::optional<Distribution>& distribution);

/// "f32[2, 3] in [-1.5, 2], 1 NaN".
std::string value_summary(const Value& value);

}  // namespace etlens
