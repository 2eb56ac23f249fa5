// The options that move a command's calls from etlens's executor to ExecuTorch's own runtime.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace etlens {

class JsonWriter;

namespace devices {
class Device;
struct DeviceOptions;
}  // namespace devices

namespace commands {

struct OnDevice {
  std::optional<std::string> on;
  std::optional<std::string> runner;  // Alone, it runs on this machine.
  std::optional<size_t> threads;

  bool is_on_device() const { return on || runner; }
};

devices::DeviceOptions device_options(const OnDevice& request);

/// Throws if the request has an option that only etlens's executor has.
void require_no_mode(const std::string& mode, bool has_max_steps);

/// What made some calls.
struct RanOn {
  std::string runtime;
  std::string device;
  std::optional<uint64_t> peak_memory_bytes;  // On ExecuTorch, if the runner can tell.
  uint64_t sent_bytes = 0;                    // Of the files that the device did not have yet.
};

RanOn ran_here();
RanOn ran_on(devices::Device& device);

/// "It ran with executorch 1.6.0 on Pixel 8.", with the memory and the bytes sent.
std::string describe(const RanOn& ran);
void write_fields(JsonWriter& json, const RanOn& ran);

}  // namespace commands
}  // namespace etlens
