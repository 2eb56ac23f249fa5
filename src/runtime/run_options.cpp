#include <etlens/core/error.h>
#include <etlens/runtime/run_options.h>

namespace etlens {

RunOptions run_options_for(std::string_view mode, size_t threads) {
  constexpr size_t kMaxThreads = 1024;
  require(mode == "tuned" || mode == "faithful" || mode == "plain",
          "the mode is tuned, faithful or plain, and not {}", mode);
  require(threads <= kMaxThreads, "there can be at most {} threads", kMaxThreads);
  return {.mode = mode == "tuned" ? Mode::Tuned : Mode::Faithful,
          .kernels = mode == "plain" ? Kernels::Plain : Kernels::Tuned,
          .threads = threads};
}

}  // namespace etlens
