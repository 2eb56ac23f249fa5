#include <csignal>
#include <unistd.h>

#include <etlens/cli/command_line.h>
#include <etlens/cli/signals.h>
#include <etlens/core/files_in_use.h>
#include <etlens/core/text.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

void set_handler(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO;
  sigfillset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
}

void unblock(int signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

// By the signal itself, which is how a shell knows to stop its loop and to say nothing.
void end_by_signal(int signal, siginfo_t* /*info*/, void* /*context*/) {
  remove_all_unfinished();
  std::signal(signal, SIG_DFL);
  unblock(signal);
  std::raise(signal);
  _exit(128 + signal);  // The first process of a container outlives its own signal.
}

void end_for_lost_page(int signal, siginfo_t* info, void* context) {
  const char* file = info->si_code == BUS_ADRERR ? file_mapped_at(info->si_addr) : nullptr;
  if (file == nullptr) return end_by_signal(signal, info, context);
  // This thread was reading an input, so it is not inside malloc. It may be inside stdio.
  const std::string message = format(
      "error: {}: it was cut short, or its disk failed, while it was being read. Wait until "
      "nothing is writing to it, and try again.\n",
      printable(file));
  remove_all_unfinished();
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  _exit(static_cast<int>(ExitStatus::Failed));
}

}  // namespace

void handle_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU}) {
    struct sigaction inherited {};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) set_handler(signal, end_by_signal);  // As under nohup.
  }
  // Whatever the parent chose for itself: a reader that has seen enough is no error.
  set_handler(SIGPIPE, end_by_signal);
  unblock(SIGPIPE);
  set_handler(SIGXFSZ, [](int, siginfo_t*, void*) {});  // A browser would inherit SIG_IGN.
  set_handler(SIGBUS, end_for_lost_page);
}

}  // namespace etlens::cli
