#include <csignal>
#include <cstring>
#include <unistd.h>

#include <etlens/core/os/signals.h>

namespace etlens::os {
namespace {

SignalHandlers installed_handlers;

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
  installed_handlers.clean_up();
  std::signal(signal, SIG_DFL);
  unblock(signal);
  std::raise(signal);
  _exit(128 + signal);  // The first process of a container outlives its own signal.
}

void end_for_lost_page(int signal, siginfo_t* info, void* context) {
  if (info->si_code == BUS_ADRERR) installed_handlers.on_lost_page(info->si_addr);
  end_by_signal(signal, info, context);
}

}  // namespace

void handle_signals(SignalHandlers handlers) {
  installed_handlers = handlers;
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

void exit_from_handler(const char* message, int status) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message, std::strlen(message));
  _exit(status);
}

BlockedSignals::BlockedSignals() {
  static_assert(sizeof(sigset_t) <= sizeof earlier_mask_);
  sigset_t all;
  sigset_t earlier;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &earlier);
  std::memcpy(earlier_mask_.data(), &earlier, sizeof earlier);
}

BlockedSignals::~BlockedSignals() {
  sigset_t earlier;
  std::memcpy(&earlier, earlier_mask_.data(), sizeof earlier);
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

}  // namespace etlens::os
