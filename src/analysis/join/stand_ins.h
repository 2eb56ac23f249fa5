// Runs a delegate call that etlens cannot, by computing the operators that it replaced. That checks
// everything around the call, and nothing of its blob.
#pragma once

#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/runtime/run_options.h>

namespace etlens {

/// What such a call logs in a trace.
constexpr std::string_view kStandInEvent = "computed from the record";

/// Gives each such call of `program` a backend in `options`, which must have the built-in ones.
/// Returns a clause that names the calls and why they cannot run, or nothing if there are none.
/// Throws if the record is of another export. Without a record, it does nothing.
std::string add_stand_ins(Program& program, const Record* record, RunOptions& options);

/// For a check that found nothing wrong. `calls` is such a clause.
[[noreturn]] void refuse_to_pass(const std::string& calls, const std::string& file);

}  // namespace etlens
