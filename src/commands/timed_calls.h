// What the commands that run a program share.
#pragma once

#include <chrono>

#include <etlens/commands/commands.h>
#include <etlens/core/os/machine.h>
#include <etlens/devices/device.h>
#include <etlens/runtime/module.h>

namespace etlens::commands {

template <class Work>
double milliseconds_of(Work work) {
  const auto start = os::steady_time();
  work();
  return std::chrono::duration<double, std::milli>(os::steady_time() - start).count();
}

/// Says why, if the method runs as written although it was to be tuned.
void report_mode(const Executable& loaded, const Messages& messages);

void save_trace(const Module& module, tracer::Tracer& tracer, const std::string& path,
                const Messages& messages);

/// `values_path` is needed only for a trace that logs values.
void save_trace(const devices::TraceFiles& files, const std::string& path,
                const std::string& values_path = {});

}  // namespace etlens::commands
