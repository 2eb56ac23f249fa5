#include <etlens/cli/command_line.h>
#include <etlens/cli/signals.h>
#include <etlens/core/files_in_use.h>
#include <etlens/core/os/signals.h>
#include <etlens/core/text.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

void end_if_input_is_at(const void* address) {
  const char* file = file_mapped_at(address);
  if (file == nullptr) return;
  // This thread was reading an input, so it is not inside malloc.
  const std::string message = format(
      "error: {}: it was cut short, or its disk failed, while it was being read. Wait until "
      "nothing is writing to it, and try again.\n",
      printable(file));
  remove_all_unfinished();
  os::exit_from_handler(message.c_str(), static_cast<int>(ExitStatus::Failed));
}

}  // namespace

void handle_signals() { os::handle_signals({remove_all_unfinished, end_if_input_is_at}); }

}  // namespace etlens::cli
