// What a trace says of itself, under "extra" in its summary.
#pragma once

#include <string>

#include <etlens/core/json_writer.h>
#include <etlens/trace/labels.h>

namespace etlens {

constexpr std::string_view kOwnRuntime = "etlens";

/// Of the program it keeps only the file's name, since traces are passed on.
Labels labels_of(std::string_view runtime, std::string device, const std::string& program_path);

/// The field "labels".
void write_labels(JsonWriter& json, const Labels& labels);

/// For the tracer's `set_extra_json`, where there is nothing else to say.
std::string labels_json(const Labels& labels);

}  // namespace etlens
