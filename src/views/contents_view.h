// What `show` says of a trace, a file of weights, and a bundle's test cases.
#pragma once

#include <string>

#include <etlens/core/json_writer.h>
#include <etlens/program/bundle.h>
#include <etlens/program/program.h>
#include <etlens/trace/trace.h>
#include <etlens/views/table.h>

namespace etlens {

std::string trace_text(const Trace& trace, const Terminal& terminal);
void write_trace_fields(JsonWriter& json, const Trace& trace);

std::string weights_text(const NamedData& weights, const Terminal& terminal);
void write_weights_fields(JsonWriter& json, const NamedData& weights);

std::string test_cases_text(const Bundle& bundle, const Terminal& terminal);
void write_test_case_fields(JsonWriter& json, const Bundle& bundle);

}  // namespace etlens
