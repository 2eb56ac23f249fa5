#include "clock.h"

#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
#define ETLENS_TRACER_HOSTED
#include <chrono>
#endif
#if defined(ETLENS_TRACER_HOSTED) && defined(__x86_64__)
#include <cpuid.h>
#endif

namespace etlens::tracer {
namespace {

constexpr uint64_t kNanosecondsPerSecond = 1'000'000'000;

#if defined(__aarch64__)

Clock best_clock() {
  const auto read = []() -> uint64_t {
    uint64_t ticks = 0;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
  };
  uint64_t hertz = 0;
  __asm__ volatile("mrs %0, cntfrq_el0" : "=r"(hertz));
  return {read, hertz};
}

#elif defined(ETLENS_TRACER_HOSTED)

uint64_t steady_nanoseconds() {
  const auto elapsed = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(elapsed).count();
}

#if defined(__x86_64__)

bool counter_is_invariant() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) != 0 && (edx & (1U << 8)) != 0;
}

struct ClockPair {
  uint64_t ticks;
  uint64_t nanoseconds;
};

// Of several tries the quickest, as an interrupt between the two readings would skew the rate.
ClockPair read_both_clocks() {
  ClockPair best{};
  uint64_t shortest = UINT64_MAX;
  for (int attempt = 0; attempt < 8; ++attempt) {
    const uint64_t before = time_stamp_counter();
    const uint64_t nanoseconds = steady_nanoseconds();
    const uint64_t gap = time_stamp_counter() - before;
    if (gap >= shortest) continue;
    shortest = gap;
    best = {before + gap / 2, nanoseconds};
  }
  return best;
}

// Few processors report the rate, and virtual machines hide it.
uint64_t measure_counter_rate() {
  const ClockPair first = read_both_clocks();
  ClockPair last = first;
  while (last.nanoseconds - first.nanoseconds < 1'000'000) last = read_both_clocks();
  return static_cast<uint64_t>(1e9 * static_cast<double>(last.ticks - first.ticks) /
                               static_cast<double>(last.nanoseconds - first.nanoseconds));
}

#endif

Clock best_clock() {
#if defined(__x86_64__)
  static const uint64_t hertz = counter_is_invariant() ? measure_counter_rate() : 0;
  if (hertz != 0) return {time_stamp_counter, hertz};
#endif
  return {steady_nanoseconds, kNanosecondsPerSecond};
}

#else

Clock best_clock() { return {}; }

#endif

}  // namespace

uint64_t Clock::to_dump_unit(uint64_t ticks) const {
  if (ticks_per_second == 0) return ticks;
  // In two parts, so that it does not overflow for rates up to 18 GHz.
  return ticks / ticks_per_second * kNanosecondsPerSecond +
         ticks % ticks_per_second * kNanosecondsPerSecond / ticks_per_second;
}

Clock default_clock() {
  Clock clock = best_clock();
  if (clock.read != nullptr) clock.origin = clock.read();
  return clock;
}

#if defined(__ARM_ARCH_7M__) || defined(__ARM_ARCH_7EM__) || defined(__ARM_ARCH_8M_MAIN__)

Clock cortex_m_clock(uint32_t core_hertz) {
  using Register = volatile uint32_t*;
  *reinterpret_cast<Register>(0xE000EDFC) |= 1U << 24;   // DEMCR: power the trace unit.
  *reinterpret_cast<Register>(0xE0001FB0) = 0xC5ACCE55;  // DWT_LAR: an M7 starts locked.
  *reinterpret_cast<Register>(0xE0001000) |= 1U;         // DWT_CTRL: count cycles.
  const auto read = []() -> uint64_t { return *reinterpret_cast<Register>(0xE0001004); };
  return {read, core_hertz, 32, read()};
}

#endif

}  // namespace etlens::tracer
