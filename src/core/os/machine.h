// The processor and its memory.
#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <string>

namespace etlens::os {

std::string host_name();

/// Since some fixed moment. MinGW's steady_clock may be the wall clock, in whole microseconds.
std::chrono::nanoseconds steady_time();

/// Those that this process may run on, and at least one.
size_t usable_cores();

/// Whether an AArch64 processor has the instructions for dot products of bytes.
bool has_arm_dot_product();

/// For fresh memory that is about to be filled, which then takes far fewer page faults.
void prefer_huge_pages(std::span<std::byte> memory);

}  // namespace etlens::os
