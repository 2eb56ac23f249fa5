#include <sys/ioctl.h>
#include <unistd.h>

#include <etlens/core/os/terminal.h>

namespace etlens::os {

void prepare_standard_streams() {}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

std::optional<size_t> terminal_width(std::FILE* stream) {
  winsize size{};
  if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

bool is_in_background(std::FILE* stream) {
  const pid_t foreground = tcgetpgrp(fileno(stream));
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace etlens::os
