// Times two builds on one device, in turns.
#pragma once

#include <array>

#include <etlens/analysis/diff/diff.h>
#include <etlens/devices/device.h>

namespace etlens {

struct TimedCall {
  std::string method;
  std::vector<Value> inputs;
};

/// What to call in the old build, which is the device's first program, and in the new one.
using CallPair = std::array<TimedCall, 2>;

/// Goes on until the ratio decides the latency budget, or until that has taken too long.
TurnTimes time_in_turns(devices::Device& device, const CallPair& calls,
                        const std::optional<std::string>& max_latency);

/// A trace of each build, for the times of its layers. `times` is what each pair gave above.
std::array<File, 2> trace_in_turns(devices::Device& device, std::span<const CallPair> pairs,
                                   std::span<const TurnTimes> times);

}  // namespace etlens
