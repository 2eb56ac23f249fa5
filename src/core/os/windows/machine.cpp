#include <algorithm>
#include <array>
#include <thread>

#include <etlens/core/os/machine.h>
#include <etlens/core/os/windows/win32.h>

namespace etlens::os {

std::string host_name() {
  std::array<wchar_t, 256> name{};
  DWORD size = name.size();
  GetComputerNameExW(ComputerNameDnsHostname, name.data(), &size);
  return std::filesystem::path(name.data()).string();
}

std::chrono::nanoseconds steady_time() {
  LARGE_INTEGER ticks;
  LARGE_INTEGER rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return std::chrono::seconds(ticks.QuadPart / rate.QuadPart) +
         std::chrono::nanoseconds(ticks.QuadPart % rate.QuadPart * std::nano::den / rate.QuadPart);
}

size_t usable_cores() { return std::max(1U, std::thread::hardware_concurrency()); }

bool has_arm_dot_product() {
  constexpr DWORD kDotProductFeature = 43;  // PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE
  return IsProcessorFeaturePresent(kDotProductFeature) != 0;
}

// Large pages take a privilege that users lack.
void prefer_huge_pages(std::span<std::byte> /*memory*/) {}

}  // namespace etlens::os
