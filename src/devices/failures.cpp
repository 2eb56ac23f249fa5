#include <algorithm>
#include <set>

#include <etlens/devices/failures.h>
#include <etlens/ops/stock_runtime.h>
#include <etlens/program/structure.h>

namespace etlens::devices {
namespace {

bool mentions(std::string_view log, std::string_view text) {
  return log.find(text) != std::string_view::npos;
}

// The lines read "Missing operator: [0] aten::add.out" and "Backend X is not registered".
std::optional<Error> missing_parts(std::string_view device, std::string_view log) {
  std::set<std::string_view> kernels;
  for (const std::string_view text : texts_after("Missing operator: ", log)) {
    kernels.insert(split(text, ' ').back());
  }
  if (!kernels.empty()) {
    return Error(
        with_log(format("the runtime on {} has no kernel for {}", device, join(kernels)), log),
        kernel_library_of(*kernels.begin()) == KernelLibrary::Llm
            ? "Compile with --no-llm-kernels, or use a runner that has the LLM kernels, as the "
              "executorch package does beside torch"
            : "Use a runner that links such kernels, or compile without those operators");
  }
  for (const std::string_view text : texts_after("Backend ", log)) {
    if (!mentions(text, " is not registered") && !mentions(text, " is not available")) continue;
    return Error(
        with_log(format("the runtime on {} lacks the backend {}", device, split(text, ' ')[0]),
                 log),
        "Pass a --runner that links it, or compile for another target");
  }
  return std::nullopt;
}

// Empty if the log shows no cause that is known here.
std::string remedy_for(std::string_view log) {
  constexpr std::pair<std::string_view, std::string_view> kRemedies[] = {
      {"No module named 'executorch",
       "Install it there with `pip install --no-deps executorch`, or pass a --runner"},
      {"is older than 1.6", "Upgrade it, or pass a --runner"},
      {"libcudart", "That build of the package also needs `pip install nvidia-cuda-runtime`"},
      {"No module named 'torch",
       "The package's llama:: kernels need torch. Install it there, or compile with "
       "--no-llm-kernels"},
      {"external_data_map is null", kPassTheWeights},
      {"constant data for key", kPassTheWeights},
      {"No space left", "Make room on the device"},
      {"Failed to write", "Make room on the device"},
      {"not yet supported for logging",
       "The package cannot log such a value. Pass etlens's --runner"},
      {"Ran out of space to store",
       "The package has a fixed room for values. Trace fewer calls, or pass etlens's --runner"},
  };
  for (const auto& [sign, remedy] : kRemedies) {
    if (mentions(log, sign)) return std::string(remedy);
  }
  return {};
}

// A shell's statuses for a file that it cannot execute, and for one that it cannot find.
bool has_not_started(int64_t status) { return status == 126 || status == 127; }

// Besides its lines of the level Info, the runtime describes the processor, and each argument of a
// kernel that fails or that it lacks.
bool is_noise(std::string_view line) {
  return trimmed(line).empty() || line.starts_with("etlens: ") || line.starts_with("I 00:") ||
         mentions(line, "cpuinfo_utils") || mentions(line, " with type id ") ||
         mentions(line, "operator_registry.cpp");
}

std::string how_it_ended(int64_t status) {
  constexpr int64_t kFirstSignal = 128;
  constexpr int64_t kKilled = kFirstSignal + 9;
  if (has_not_started(status)) return "could not be started";
  if (status == kKilled) return "was killed, perhaps for lack of memory";
  if (status > kFirstSignal) return format("crashed with signal {}", status - kFirstSignal);
  return format("ended with status {}", status);
}

}  // namespace

std::vector<std::string_view> texts_after(std::string_view marker, std::string_view log) {
  std::vector<std::string_view> texts;
  for (const std::string_view line : split(log, '\n')) {
    const size_t at = line.find(marker);
    if (at != std::string_view::npos) texts.push_back(line.substr(at + marker.size()));
  }
  return texts;
}

std::string with_log(std::string cause, std::string_view log) {
  constexpr size_t kLinesAtEachEnd = 4;
  constexpr size_t kMostCharacters = 300;
  std::vector<std::string_view> lines;
  for (std::string_view line : split(log, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    line = trimmed(line).substr(0, kMostCharacters);
    if (!is_noise(line) && std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  if (lines.empty()) return cause;
  // The first lines tend to have the cause, and the last its consequence.
  if (lines.size() > 2 * kLinesAtEachEnd + 1) {
    *lines.erase(lines.begin() + kLinesAtEachEnd, lines.end() - kLinesAtEachEnd - 1) = "...";
  }
  return format("{} (its log: {})", cause, join(lines, " | "));
}

Error runtime_failure(std::string_view device, std::string_view doing, std::string_view log) {
  if (std::optional<Error> missing = missing_parts(device, log)) return std::move(*missing);
  return Error(with_log(format("ExecuTorch on {} could not {}", device, doing), log),
               remedy_for(log));
}

Error runner_failure(std::string_view device, int64_t status, std::string_view log) {
  if (std::optional<Error> missing = missing_parts(device, log)) return std::move(*missing);
  return Error(with_log(format("the runner on {} {}", device, how_it_ended(status)), log),
               remedy_for(log))
      .completed("", has_not_started(status)
                         ? "It needs python3 with the executorch package, or a --runner that was "
                           "built for it, with its libraries"
                         : "`etlens verify` and `etlens run` show whether the program or its "
                           "inputs are at fault");
}

// Kernels fail "at instruction 0:12 in operator", after their chain, and delegates "at instruction
// 12: 0x1".
std::optional<int32_t> failed_instruction(std::string_view log) {
  const std::vector<std::string_view> texts = texts_after("failed at instruction ", log);
  if (texts.empty()) return std::nullopt;
  std::string_view place = split(texts.back(), ' ')[0];
  if (place.ends_with(':')) place.remove_suffix(1);
  return parse_integer(split(place, ':').back());
}

}  // namespace etlens::devices
