#include <cstring>

#include <etlens/core/os/signals.h>
#include <etlens/core/os/windows/win32.h>

namespace etlens::os {
namespace {

SignalHandlers installed_handlers;

// The next handler, Windows's own, then ends the process.
BOOL WINAPI on_console_event(DWORD /*event*/) {
  installed_handlers.clean_up();
  return FALSE;
}

LONG WINAPI on_exception(EXCEPTION_POINTERS* pointers) {
  const EXCEPTION_RECORD& record = *pointers->ExceptionRecord;
  if (record.ExceptionCode == EXCEPTION_IN_PAGE_ERROR) {
    installed_handlers.on_lost_page(reinterpret_cast<const void*>(record.ExceptionInformation[1]));
  }
  return EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

void handle_signals(SignalHandlers handlers) {
  installed_handlers = handlers;
  SetConsoleCtrlHandler(on_console_event, TRUE);
  AddVectoredExceptionHandler(0, on_exception);
}

void exit_from_handler(const char* message, int status) {
  DWORD written = 0;
  WriteFile(GetStdHandle(STD_ERROR_HANDLE), message, std::strlen(message), &written, nullptr);
  _exit(status);
}

// A console's handler gets a thread of its own, so there is nothing to block.
BlockedSignals::BlockedSignals() = default;
BlockedSignals::~BlockedSignals() = default;

}  // namespace etlens::os
