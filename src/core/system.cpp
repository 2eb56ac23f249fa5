#include <algorithm>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <thread>

#if defined(__linux__)
#include <sched.h>
#include <sys/auxv.h>
#endif

#include <etlens/core/bytes.h>
#include <etlens/core/system.h>

namespace etlens {
namespace {

// Without the flag, a child that another thread starts just then may still inherit a socket.
#if defined(SOCK_CLOEXEC)
constexpr int kStreamSocket = SOCK_STREAM | SOCK_CLOEXEC;
#else
constexpr int kStreamSocket = SOCK_STREAM;
#endif

}  // namespace

size_t usable_cores() {
#if defined(__linux__)
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

bool has_arm_dot_product() {
#if defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;
#else
  return false;
#endif
}

void prefer_huge_pages([[maybe_unused]] std::span<std::byte> memory) {
#if defined(MADV_HUGEPAGE)
  constexpr uintptr_t kHugePage = 2 << 20;
  const auto start = reinterpret_cast<uintptr_t>(memory.data());
  const size_t skipped = align_up(start, kHugePage) - start;
  if (memory.size() < skipped + kHugePage) return;
  madvise(memory.data() + skipped, (memory.size() - skipped) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
#endif
}

// glibc ignores POSIX's form of this advice.
void discard_pages(const std::byte* start, size_t size) {
  madvise(const_cast<std::byte*>(start), size, MADV_DONTNEED);
}

int open_stream_socket(int family) {
  const int descriptor = socket(family, kStreamSocket, 0);
  if (descriptor >= 0) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  return descriptor;
}

int open_socket_pair(std::span<int, 2> ends) {
  if (socketpair(AF_UNIX, kStreamSocket, 0, ends.data()) != 0) return -1;
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return 0;
}

}  // namespace etlens
