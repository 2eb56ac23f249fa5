#pragma once

#include <stdint.h>

namespace etlens::tracer {

#if defined(__x86_64__)
inline uint64_t time_stamp_counter() { return __builtin_ia32_rdtsc(); }
#endif

/// A counter that goes up at a steady rate.
struct Clock {
  uint64_t (*read)() = nullptr;
  /// If this is zero, the dump holds raw ticks and calls them cycles. Otherwise it is in ns.
  uint64_t ticks_per_second = 0;
  /// A narrower counter may wrap, as long as it is read at least once per lap.
  uint8_t bits = 64;
  /// The reading that is time zero in the dump.
  uint64_t origin = 0;

  /// A number of ticks in the dump's unit.
  uint64_t to_dump_unit(uint64_t ticks) const;
};

/// The CPU's counter where its rate is invariant (x86-64, AArch64), or else the C++ library's
/// steady clock. On x86-64 the first call takes a millisecond, to measure that rate. Bare metal has
/// neither, so there `read` is null: give the tracer a clock, or every time will be zero.
Clock default_clock();

#if defined(__ARM_ARCH_7M__) || defined(__ARM_ARCH_7EM__) || defined(__ARM_ARCH_8M_MAIN__)
/// Starts the DWT cycle counter of a Cortex-M3, M4, M7, M33 or M55.
Clock cortex_m_clock(uint32_t core_hertz);
#endif

}  // namespace etlens::tracer
