// Tells from a runtime's log what went wrong, and what to do about it.
#pragma once

#include <optional>
#include <string>

#include <etlens/core/error.h>

namespace etlens::devices {

/// `cause`, followed by the log, or by the two ends of a long one.
std::string with_log(std::string cause, std::string_view log);

/// For a request that the runtime on `device` refused. `doing` is like "load forward".
Error runtime_failure(std::string_view device, std::string_view doing, std::string_view log);

/// For a runner that has ended with `status`, as a shell gives it.
Error runner_failure(std::string_view device, int64_t status, std::string_view log);

/// The instruction at which a call failed, if the log says.
std::optional<int32_t> failed_instruction(std::string_view log);

/// The rest of each line that has `marker` in it.
std::vector<std::string_view> texts_after(std::string_view marker, std::string_view log);

}  // namespace etlens::devices
