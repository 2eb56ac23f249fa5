#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include <etlens/cli/progress_line.h>
#include <etlens/core/os/signals.h>
#include <etlens/core/os/terminal.h>
#include <etlens/core/text.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

constexpr std::chrono::milliseconds kQuietStart{500};
constexpr std::chrono::milliseconds kRedrawInterval{200};

ProgressLine* active_line = nullptr;

bool can_erase_lines() {
  const char* kind = std::getenv("TERM");
  return os::is_terminal(stderr) && (kind == nullptr || std::string_view(kind) != "dumb");
}

// One short of the width, because a line that wraps cannot be erased.
size_t room_on_line() { return os::terminal_width(stderr).value_or(80) - 1; }

}  // namespace

ProgressLine::ProgressLine() {
  if (!can_erase_lines()) return;
  const os::BlockedSignals blocked;  // So that the thread leaves every signal to the command.
  try {
    drawer_ = std::thread([this] { keep_drawing(); });
    observe_progress(active_line = this);
  } catch (const std::system_error&) {
    // The command can do without.
  }
}

ProgressLine::~ProgressLine() {
  finish();
  observe_progress(active_line = nullptr);
}

std::unique_lock<std::mutex> ProgressLine::make_way() {
  if (active_line == nullptr) return {};
  std::unique_lock lock(active_line->screen_mutex_);
  active_line->erase();
  return lock;
}

void ProgressLine::begin(const Phase& phase) {
  const std::lock_guard lock(phases_mutex_);
  phases_.push_back(&phase);
}

void ProgressLine::end(const Phase& phase) {
  const std::lock_guard lock(phases_mutex_);
  std::erase(phases_, &phase);
}

void ProgressLine::finish() {
  if (!drawer_.joinable()) return;
  {
    const std::lock_guard lock(screen_mutex_);
    is_finished_ = true;
    erase();
  }
  finishing_.notify_one();
  drawer_.join();
}

void ProgressLine::keep_drawing() {
  std::unique_lock lock(screen_mutex_);
  for (auto pause = kQuietStart; !finishing_.wait_for(lock, pause, [&] { return is_finished_; });
       pause = kRedrawInterval) {
    if (os::is_in_background(stderr)) continue;  // It would write over the shell's prompt.
    try {
      std::fputs(format("\r{}\x1b[K", keep_start(text(), room_on_line())).c_str(), stderr);
      is_drawn_ = true;
    } catch (const std::bad_alloc&) {
      return;  // The command is about to say so.
    }
  }
}

std::string ProgressLine::text() {
  const auto seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  const std::lock_guard lock(phases_mutex_);
  const std::string doing = join(phases_, ": ", [](const Phase* phase) { return phase->text(); });
  return format("[{:.0f} s] {}", seconds, doing.empty() ? "working" : printable(doing));
}

void ProgressLine::erase() {
  if (std::exchange(is_drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace etlens::cli
