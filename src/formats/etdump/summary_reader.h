#pragma once

#include <optional>
#include <span>
#include <string_view>

#include <etlens/trace/trace.h>

namespace etlens {

/// If `run_name` is the summary that etlens's tracer writes last, adds what it says to `trace`.
/// `run_positions` gives, for each of the dump's runs so far, its index in `trace.runs`.
bool read_summary(std::string_view run_name, std::span<const std::optional<size_t>> run_positions,
                  Trace& trace);

}  // namespace etlens
