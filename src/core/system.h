// What only some systems can do or tell. Everywhere else, etlens calls nothing but POSIX.
#pragma once

#include <cstddef>
#include <span>

namespace etlens {

/// Those that this process may run on, and at least one.
size_t usable_cores();

/// Whether an AArch64 processor has the instructions for dot products of bytes.
bool has_arm_dot_product();

/// For fresh memory that is about to be filled, which then takes far fewer page faults.
void prefer_huge_pages(std::span<std::byte> memory);

/// Hands back the pages of a read-only mapping. `start` must be that of a page.
void discard_pages(const std::byte* start, size_t size);

/// These two return what `socket` and `socketpair` do. No child inherits the sockets.
int open_stream_socket(int family);
int open_socket_pair(std::span<int, 2> ends);

}  // namespace etlens
