// What a runtime recorded while it ran: a list of runs, each a list of events.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <etlens/core/file.h>
#include <etlens/core/value.h>
#include <etlens/trace/time_unit.h>

namespace etlens {

/// The names that ExecuTorch's runtime gives to its runs and events.
namespace event_names {
constexpr std::string_view kLoadRun = "Default";
constexpr std::string_view kExecuteRun = "Execute";
constexpr std::string_view kExecute = "Method::execute";
constexpr std::string_view kStep = "Method::step";
constexpr std::string_view kLoadMethod = "Program::load_method";
constexpr std::string_view kInit = "Method::init";
constexpr std::string_view kOperatorCall = "OPERATOR_CALL";
constexpr std::string_view kKernelPrefix = "native_call_";
constexpr std::string_view kDelegateCall = "DELEGATE_CALL";
constexpr std::string_view kJump = "JF_CALL";
constexpr std::string_view kMove = "MOVE_CALL";
constexpr std::string_view kFree = "FREE_CALL";
}  // namespace event_names

/// The remedy for an empty trace.
constexpr std::string_view kHowToEnableTracing =
    "Build ExecuTorch with tracing on (-DEXECUTORCH_ENABLE_EVENT_TRACER=ON, which defines "
    "ET_EVENT_TRACER_ENABLED), pass the tracer when loading the method, and run it before saving";

/// An index into Trace::names, where each text appears once. Zero is the empty text.
enum class NameId : uint32_t { None = 0 };

/// Where an event happened.
struct Site {
  int32_t chain = -1;  // Negative outside any instruction, where `instruction` means nothing.
  int32_t instruction = -1;
  int32_t delegate_number = -1;  // A backend labels an event of its own with a number or a name.
  NameId delegate_name = NameId::None;

  bool in_instruction() const { return chain >= 0 && instruction >= 0; }
  bool in_delegate() const { return delegate_number != -1 || delegate_name != NameId::None; }
  friend bool operator==(const Site&, const Site&) = default;
};

/// A timed span, in the device's ticks. It is stored when it ends, so children precede parents.
struct Span {
  uint64_t start = 0;
  uint64_t end = 0;
  std::string_view metadata;  // A backend's opaque bytes.
};

/// A logged value, as a range of Trace::logged. Only a tensor list has other than one item.
struct Logged {
  uint32_t first = 0;
  uint32_t count = 0;
  bool is_output = false;  // Of the method, not of an instruction.
};

struct Event {
  Site site;
  NameId name = NameId::None;
  std::variant<Span, Logged> content;
};

struct Allocation {
  std::string allocator;
  uint64_t bytes = 0;
};

struct Run {
  std::string name;
  int32_t bundled_input_index = -1;  // Negative when unknown.
  std::vector<Event> events;
  std::vector<Allocation> allocations;

  // Only etlens's tracer records these.
  std::string method;
  std::vector<size_t> inputs;  // Indices into Trace::logged.
  /// The tensors among its inputs, without data. They may be known where `inputs` are not.
  std::vector<Tensor> input_types;
  bool is_truncated = false;  // Some of its events were dropped.
};

/// What etlens's tracer could not keep.
struct TraceLosses {
  uint64_t events = 0;
  uint64_t runs = 0;
  uint64_t values = 0;
  uint64_t misuses = 0;
  uint64_t evicted_runs = 0;  // By a ring, as it is meant to.
  uint64_t buffer_bytes_needed = 0;
  uint64_t sink_bytes_needed = 0;
  uint64_t sinks_used = 0;
};

/// A sentence for each kind of loss, with its remedy.
std::vector<std::string> describe(const TraceLosses& losses);

/// A logged tensor: its layout, and where its elements are in the debug buffer.
struct LoggedTensor {
  DType dtype = DType::Float32;
  uint8_t rank = 0;
  uint32_t layout = 0;  // Where its sizes, and then its strides, start in Trace::layouts.
  int64_t offset = -1;  // Negative when no elements were saved.
};

/// What etlens's tuned mode did with an instruction, whose own event then takes next to no time.
struct Fate {
  enum class Kind { Hoisted, Fused, View };

  Kind kind = Kind::Hoisted;
  int32_t into = -1;  // For Fused, the instruction that does its work.
};

/// "hoisted", "fused into 4" or "made a view".
std::string describe(const Fate& fate);

using LoggedItem = std::variant<None, bool, int64_t, double, LoggedTensor>;

/// Where a trace comes from, such as {"device": "Pixel 8"}.
using Labels = std::map<std::string, std::string>;

struct Trace {
  File file;
  std::optional<File> debug_buffer;
  std::vector<Run> runs;
  std::vector<std::string_view> names = {""};
  std::vector<LoggedItem> logged;
  std::vector<int64_t> layouts;
  std::optional<TimeUnit> unit;  // Upstream's traces do not say.
  TraceLosses losses;
  std::map<std::string, std::map<int32_t, Fate>> fates;  // By method and instruction.
  std::vector<uint32_t> fingerprints;  // Of some of its tensors. Upstream's traces have none.
  bool is_emulated = false;            // etlens's executor ran the program, not ExecuTorch.
  std::string emulation;  // How it did, if that is recorded: "the tuned mode on 2 threads".
  Labels labels;

  bool logs_tensors() const;

  /// Appends to `logged`.
  void add_tensor(DType dtype, const Dims& sizes, const Dims& strides, int64_t offset);

  std::string_view text(NameId id) const { return names[static_cast<size_t>(id)]; }

  /// The logged item at `index`. Without a debug buffer, a tensor has its shape but no data.
  Value value(size_t index) const;

  /// Makes the tensors' elements available. Throws, changing nothing, if one lies outside `buffer`,
  /// or if that is another run's.
  void attach_debug_buffer(File buffer);
};

/// `end - start`, allowing for one wrap of a 32-bit counter. Nothing if time ran backwards.
std::optional<uint64_t> duration_in_ticks(const Span& span);

}  // namespace etlens
