#include <etlens/api/load.h>
#include <etlens/commands/on_device.h>
#include <etlens/core/json_writer.h>
#include <etlens/core/os/machine.h>
#include <etlens/devices/device.h>

namespace etlens::commands {

devices::DeviceOptions device_options(const OnDevice& request) {
  require(request.threads.value_or(0) <= kMostThreads, "there can be at most {} threads",
          kMostThreads);
  require(request.runner != "", "--runner names no file");
  return {request.on.value_or(std::string(devices::kThisMachine)), request.runner.value_or(""),
          request.threads.value_or(0)};
}

void require_no_mode(const std::string& mode, bool has_max_steps) {
  if (mode == "tuned" && !has_max_steps) return;
  throw Error(format("{} is for etlens's own executor, which --on does not use",
                     has_max_steps ? "--max-steps" : "--mode"),
              "Leave out one of the two");
}

RanOn ran_here() { return {std::string(kOwnRuntime), os::host_name()}; }

RanOn ran_on(devices::Device& device) {
  return {device.runtime(), device.name(), device.peak_bytes(), device.sent_bytes()};
}

std::string describe(const RanOn& ran) {
  std::string text = format("It ran with {} on {}", ran.runtime, ran.device);
  if (ran.peak_memory_bytes)
    text += format(", and took at most {} of memory", byte_size(*ran.peak_memory_bytes));
  if (ran.sent_bytes > 0) text += format("; {} had to be sent", byte_size(ran.sent_bytes));
  return text + ".";
}

void write_fields(JsonWriter& json, const RanOn& ran) {
  json.field("runtime", ran.runtime);
  json.field("device", ran.device);
  json.field("peak_memory_bytes", ran.peak_memory_bytes);
  json.field("sent_bytes", ran.sent_bytes);
}

}  // namespace etlens::commands
