// What ends a process from outside: signals, or on Windows the console's events.
#pragma once

#include <array>
#include <cstddef>

namespace etlens::os {

struct SignalHandlers {
  /// Runs before a signal ends the process. It may interrupt any code, even malloc.
  void (*clean_up)();
  /// Runs when a mapped file no longer has the page at `address`. If it returns, that is a crash.
  void (*on_lost_page)(const void* address);
};

/// Also makes a limit on file size an ordinary failure to write.
void handle_signals(SignalHandlers handlers);

/// Writes to standard error without stdio, whose lock the interrupted code may hold.
[[noreturn]] void exit_from_handler(const char* message, int status);

/// While it lives, no handler runs on this thread. Threads that start meanwhile stay so for good.
class BlockedSignals {
 public:
  BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

 private:
  [[maybe_unused]] std::array<std::byte, 128> earlier_mask_{};  // Room for any sigset_t.
};

}  // namespace etlens::os
